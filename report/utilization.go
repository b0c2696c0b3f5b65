package report

import (
	"cmp"
	"slices"
)

// Utilization is how much of one upstream's hardware was used.
type Utilization struct {
	Upstream  string  `json:"upstream"`
	ObservedS float64 `json:"observed_s"`
	// EffectiveTokS is completion tokens ÷ observed time.
	EffectiveTokS Figure `json:"effective_tok_s"`
	// Real is Σ over models (tokens ÷ capability) ÷ observed time.
	Real Figure `json:"real"`
	// RealIsUpperBound is set when a capability is only the best seen so far.
	RealIsUpperBound bool `json:"real_is_upper_bound"`
	Estimated        bool `json:"estimated"`

	Busy            Figure  `json:"busy"`
	MeanConcurrency Figure  `json:"mean_concurrency"`
	PeakConcurrency int     `json:"peak_concurrency"`
	Levels          []Level `json:"concurrency_levels"`
	Bands           []Band  `json:"concurrency_bands"`

	Models []ModelUse `json:"models"`

	machine    *machine
	levelTimes []int64
	tokens     float64
	real       float64
}

// A ModelUse is one served model's part of a Utilization.
type ModelUse struct {
	Model         string `json:"model"`
	EffectiveTokS Figure `json:"effective_tok_s"`
	Capability

	samples []*sample
	tokens  float64
}

// maxUncovered is the share of tokens that may come from models of unknown
// capability before real utilization is unknown too. One stray request to
// another model should not cost the week its headline.
const maxUncovered = 0.01

func (d *dataset) utilization() []Utilization {
	out := []Utilization{}
	for _, m := range d.machines {
		seconds := m.observed.seconds()
		u := Utilization{Upstream: m.name, ObservedS: seconds, Models: d.modelUses(m), machine: m,
			Estimated: slices.ContainsFunc(m.samples, having(estimatedTotal))}
		u.setConcurrency(m)

		var uncovered float64
		covered := d.configuredCapability(m, "") > 0
		for _, use := range u.Models {
			if u.tokens += use.tokens; !use.TokS.Known {
				uncovered += use.tokens
				continue
			}
			u.real, covered = u.real+use.tokens/use.exact/seconds, true
			u.RealIsUpperBound = u.RealIsUpperBound || use.Source == SourceObserved
		}
		// Requests whose tokens are all unknown are not an idle machine.
		generations := where(m.samples, func(s *sample) bool { return !s.is(isEmbedding|failed) || s.completion.known() })
		if sum(generations, func(s *sample) count { return s.completion }).Known && seconds > 0 {
			u.EffectiveTokS = figure(u.tokens / seconds)
			if covered && uncovered <= maxUncovered*u.tokens {
				u.Real = share(u.real, 1)
			}
		}
		out = append(out, u)
	}
	return out
}

// modelUses returns the models that generated, the busiest first.
func (d *dataset) modelUses(m *machine) []ModelUse {
	uses := []ModelUse{}
	generated := where(m.samples, func(s *sample) bool { return s.completion > 0 })
	for model, samples := range groupBy(generated, func(s *sample) name { return s.served }) {
		use := ModelUse{Model: d.models.text(model), samples: samples}
		for _, s := range samples {
			// A request across an edge of the observed time is shared out by time.
			use.tokens += float64(s.completion) * m.observed.shareOf(s.interval())
		}
		uses = append(uses, use)
	}
	for i := range uses {
		use := &uses[i]
		use.EffectiveTokS, use.Capability = figure(use.tokens/m.observed.seconds()), d.capability(m, use)
	}
	slices.SortFunc(uses, func(a, b ModelUse) int { return cmp.Or(cmp.Compare(b.tokens, a.tokens), cmp.Compare(a.Model, b.Model)) })
	return uses
}
