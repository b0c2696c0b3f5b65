package finding

import (
	"fmt"

	"tacho/internal/interval"
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
	"tacho/store/rollup"
)

// coldShare is the part of a client's time that loading must take.
const coldShare = 0.2

func coldStarts(s *summary.Summary, m *summary.Machine) (found []*Finding) {
	production := m.Requests.Where(s.Filter.Admits).Without(record.Test)
	if !production.Any(record.Loaded) {
		return nil
	}
	for _, client := range production.GroupBy(summary.Client) {
		loading := interval.Seconds(client.Sum(func(c *rollup.Cell) int64 { return c.LoadTime }))
		loads := client.With(record.Loaded).Count()
		if loads < summary.MinCases || loading < coldShare*client.Seconds() || client.Name == record.Others {
			continue
		}
		loaded := claimOf(s, m, client, record.ShowLoaded)
		eachMS := 1000 * loading / float64(loads)
		f := Finding{Severity: Medium, Client: client.Name, Requests: loaded, Span: new(loaded.Set.Starts().Span())}
		f.Harm = float64(loads) * min(eachMS/spoilingWaitMS, 1)
		f.Evidence = Evidence{
			"requests":     figure.Exactly(loaded.N),
			"load_share":   share(loading, client.Seconds()),
			"mean_load_ms": figure.Of(eachMS),
		}
		f.remedy, f.withoutMemory = coldRemedies(m, loaded.Set)
		found = append(found, f.saying(
			"%s: loading the model took %s of its time: %s each for %s of %s, %s.",
			clientName(client.Name), unit.Percent(f.Evidence["load_share"]), unit.Millis(f.Evidence["mean_load_ms"]),
			unit.Count(loaded.N), unit.Of(client.Count(), "request"), between(loaded.Set.Starts(), s.Zone)))
	}
	return found
}

func coldRemedies(m *summary.Machine, loaded summary.Set) (best, withoutMemory string) {
	const oneModel = "Have the clients share one model."
	loadings := m.Loadings
	ollama := m.RuntimeOf(loaded) == record.Ollama
	switch {
	case 2*loadings.Drops > loadings.All && ollama:
		best = "It was loaded again right after use. " +
			"Have the clients send no keep_alive of 0, and all the same num_ctx."
	case 3*loadings.Swaps > loadings.All && loadings.Swaps >= loadings.Drops:
		keep := "put them in one of llama-swap's groups, or raise llama-server's --models-max"
		if ollama {
			keep = fmt.Sprintf("set OLLAMA_MAX_LOADED_MODELS=%d", max(len(m.Models), 2))
		}
		const cause = "Models take turns in memory. "
		return cause + "If they fit together, " + keep + "; if not, have the clients share one.", cause + oneModel
	case ollama:
		best = "Ollama unloads an idle model. Start it with OLLAMA_KEEP_ALIVE=24h, and have clients send no keep_alive."
	default:
		best = "An idle model is unloaded. Remove its ttl in llama-swap, or llama-server's --sleep-idle-seconds."
	}
	return best, best
}
