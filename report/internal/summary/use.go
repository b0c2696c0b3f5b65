package summary

import "tacho/store/record"

// A Use is how much of a machine's capability was used.
type Use struct {
	// Tokens are the completion tokens generated in observed time, and TokS their rate.
	Tokens float64
	TokS   Value
	// Real is Σ over models (tokens ÷ capability) ÷ observed time.
	Real Value
	// RealIsUpperBound is set when a capability may be short of the true peak.
	RealIsUpperBound bool
	// ByPhase is Real plus the time for the uncached prompt tokens that the capability does not allow
	// for. It is an upper bound if prompts that may have been cached are priced in full.
	ByPhase             Value
	ByPhaseIsUpperBound bool
	Estimated           bool
}

// maxUncovered is the share of tokens that may come from models of unknown
// capability before real utilization is unknown too. One stray request to
// another model should not cost the week its headline.
const maxUncovered = 0.01

func (s *Summary) useOf(m *Machine) Use {
	u := Use{Estimated: m.Requests.Any(record.CompletionEstimated)}
	var seconds, uncovered float64
	covered := s.History.ConfiguredCapability(record.Served{Upstream: m.Name}, nil) > 0
	for _, model := range m.Models {
		u.Tokens += model.Tokens
		if !model.TokS.Known {
			uncovered += model.Tokens
			continue
		}
		covered = true
		seconds += model.Tokens / model.TokS.V
		u.RealIsUpperBound = u.RealIsUpperBound || model.LowerBound()
	}
	// Requests whose tokens are all unknown are not an idle machine.
	known := u.Tokens > 0 || m.Requests.Any(record.CompletionKnown) ||
		len(m.Requests.Without(record.Scoring|record.Failed)) == 0
	if known {
		u.TokS = Ratio(u.Tokens, m.Observed.Seconds())
	}
	if known && covered && uncovered <= maxUncovered*u.Tokens {
		u.Real = Ratio(seconds, m.Observed.Seconds())
	}
	u.setByPhase(m)
	return u
}

func (u *Use) setByPhase(m *Machine) {
	var seconds, uncovered float64
	var inDoubt bool
	for _, model := range m.Models {
		c := model.Calibration
		if c == nil || peakCost(c).prompt == 0 {
			uncovered += model.Tokens
			continue
		}
		each := peakCost(c)
		read := model.uncached + model.silent*(1-m.silentHits.V)
		// The capability was measured with prompts of its own, so Real has paid for as many.
		paid := model.Tokens * PeakOf(c).InputTokens / PeakOf(c).OutputTokens
		if read > paid {
			seconds += each.prompt * (read - paid)
			inDoubt = inDoubt || m.cacheInDoubt(each, model.Requests)
		}
	}
	if u.Real.Known && u.Tokens > 0 && uncovered <= maxUncovered*u.Tokens {
		u.ByPhase = record.Some(u.Real.V + seconds/m.Observed.Seconds())
		u.ByPhaseIsUpperBound = inDoubt
	}
}
