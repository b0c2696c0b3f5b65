package finding

import (
	"cmp"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
)

func newCombinations(s *summary.Summary) (found []*Finding) {
	for _, n := range s.NewCombinations {
		prompt := "no system prompt"
		if n.SystemPrompt != "" {
			prompt = "system prompt " + n.SystemPrompt[:min(len(n.SystemPrompt), 6)]
		}
		served := n.Claim()
		e := Evidence{"requests": figure.Exactly(served.N), "first_seen_unix": figure.Exactly(n.FirstSeen.Unix())}
		f := Finding{Severity: Medium, Upstream: n.Upstream, Client: n.Client, Evidence: e, Requests: served}
		found = append(found, f.saying(
			"%s: %s with %s and thinking %s was first seen on %s, and served %s. "+
				"Each part had been seen before, but never together; check that the combination was tested.",
			clientName(n.Client), n.Model, prompt, cmp.Or(n.Thinking, "left to the server"),
			unit.Time(n.FirstSeen, s.Zone), unit.Of(served.N, "request")))
	}
	return found
}
