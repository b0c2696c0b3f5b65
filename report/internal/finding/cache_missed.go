package finding

import (
	"cmp"
	"fmt"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// cacheMissed gives one finding for a machine, as the cause is the server's.
func cacheMissed(s *summary.Summary, m *summary.Machine) *Finding {
	const worthCaching = 0.3
	var repeats summary.Set
	var tokens float64
	var evidence summary.CacheEvidence
	followed := m.Requests.With(record.RepeatKnown).Where(s.Filter.Admits).Without(record.Test | record.Refused)
	for _, client := range followed.GroupBy(summary.Client) {
		own := client.With(record.Repeats)
		if own.Count() < summary.MinTurns-1 || client.RepeatedShare().V < worthCaching {
			continue
		}
		if missed, by := m.MissedShare(own); missed.V >= 0.5 {
			repeats = append(repeats, own...)
			tokens += missed.V * float64(own.Prefixes().Repeated)
			evidence = max(evidence, by)
		}
	}
	if len(repeats) == 0 {
		return nil
	}
	flags := cacheFlagsOf(m.RuntimeOf(repeats))
	f := Finding{
		Severity:      Medium,
		remedy:        missRemedy(m, repeats, evidence, flags),
		withoutMemory: missRemedy(m, repeats, evidence, flags.withoutMemory()),
	}
	if clients := repeats.GroupBy(summary.Client); len(clients) == 1 && clients[0].Name != record.Others {
		f.Client = clients[0].Name
	}
	f.Requests = s.Claim(m.Requests, func(q *record.Query) {
		q.Upstream = m.Name
		q.Client = cmp.Or(f.Client, q.Client)
		q.Production = true
		q.Show = record.ShowRepeats
		if evidence == summary.ByReplies {
			q.Show = record.ShowCacheMissed
		}
	})
	seconds := m.ReadingSeconds(repeats, int64(tokens))
	f.Harm = 1000 * seconds.V / spoilingWaitMS
	f.Evidence = Evidence{
		"requests":      figure.Exactly(f.Requests.N),
		"reread_tokens": figure.Of(tokens),
		"missed_share":  share(tokens, float64(repeats.Prefixes().Repeated)),
		"server_s":      figure.Round(seconds),
	}
	var cost string
	if seconds.Known {
		cost = ", about " + unit.Rough(seconds.V) + " of its time"
	}
	if seconds.V >= noticedSeconds*float64(f.Requests.N) && seconds.Known {
		f.Severity = High
	}
	return f.saying("%s %s repeated earlier prompts, but the server read %s of such repeats again%s: ~%s tokens%s.",
		unit.Of(f.Requests.N, "request"), mostlyFrom(repeats), unit.Percent(f.Evidence["missed_share"]),
		judgedFrom(evidence), unit.Number(f.Evidence["reread_tokens"], ""), cost)
}

func judgedFrom(evidence summary.CacheEvidence) string {
	switch evidence {
	case summary.ByCounters:
		return ", by its counters"
	case summary.ByFirstTokens:
		return ", judging by their first tokens"
	}
	return ""
}

const templateRewrites = "the chat template rewrites earlier turns, as some do with their thoughts, " +
	"or puts the time in the prompt"

// missRemedy goes by the pattern: no hit at all, a short hit every time, or some whole hits among the misses.
func missRemedy(m *summary.Machine, repeats summary.Set, evidence summary.CacheEvidence, flags cacheFlags) string {
	const hardlyAny = 0.02
	hits, _ := m.Requests.CacheHitShare()
	always := 10*repeats.With(record.Missed).Count() >= 9*repeats.Count()
	switch {
	case evidence == summary.ByFirstTokens:
		remedy := fmt.Sprintf("Caching may be off or too small, or %s. %s If that is so already, %s",
			templateRewrites, flags.turnOn, flags.enlarge)
		if m.Runtime == record.VLLM || m.Runtime == record.SGLang {
			remedy += " Counts of cached tokens would tell which. " + m.CacheAdvice()
		}
		return remedy
	case max(hits.V, m.Server.CacheHitShare().V) < hardlyAny:
		return "It served nothing from its cache, so caching is probably off. " + flags.turnOn + flags.costly
	case always:
		return fmt.Sprintf("It does so every time, so perhaps %s. If not, %s", templateRewrites, flags.enlarge)
	}
	return fmt.Sprintf("Its cache probably holds too few conversations (unless %s), so %s",
		templateRewrites, flags.enlarge)
}

// cacheFlags are a runtime's remedies. costly follows turnOn and, like enlarge, takes memory.
type cacheFlags struct{ turnOn, costly, enlarge string }

func (f cacheFlags) withoutMemory() cacheFlags {
	return cacheFlags{
		turnOn:  f.turnOn,
		enlarge: "run fewer conversations at once, as the server has no memory for a larger cache.",
	}
}

func cacheFlagsOf(runtime record.Runtime) cacheFlags {
	switch runtime {
	case record.VLLM:
		return cacheFlags{
			turnOn:  "Start vLLM with --enable-prefix-caching, and send no cache_salt that changes.",
			enlarge: "start vLLM with --kv-cache-dtype fp8, which holds twice the tokens, and check its answers.",
		}
	case record.SGLang:
		return cacheFlags{
			turnOn:  "Start SGLang without --disable-radix-cache.",
			enlarge: "start SGLang with --enable-hierarchical-cache, which keeps more in the host's memory.",
		}
	case record.LlamaCpp:
		return cacheFlags{
			turnOn:  "Start llama-server without --no-cache-prompt, and send no cache_prompt of false.",
			costly:  " A model with a sliding window needs --swa-full.",
			enlarge: "raise llama-server's --cache-ram, which keeps conversations that have lost their slot.",
		}
	case record.Ollama:
		return cacheFlags{
			turnOn:  "Keep the model loaded, with OLLAMA_KEEP_ALIVE=24h: unloading empties the cache.",
			enlarge: "raise OLLAMA_NUM_PARALLEL to the number of conversations, if memory allows: each slot keeps one.",
		}
	}
	return cacheFlags{
		turnOn:  "Turn on the server's prefix cache. Behind a balancer, send each conversation to one replica.",
		enlarge: "give the server's prefix cache more memory, or send each conversation to one replica.",
	}
}
