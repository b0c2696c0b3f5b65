package report

import (
	"cmp"
	"slices"

	"tacho/store/record"
)

// Utilization is how much of one upstream's hardware was used.
type Utilization struct {
	Upstream  string  `json:"upstream"`
	ObservedS float64 `json:"observed_s"`
	// EffectiveTokS is completion tokens ÷ observed time.
	EffectiveTokS Figure `json:"effective_tok_s"`
	// Real is Σ over models (tokens ÷ capability) ÷ observed time.
	Real Figure `json:"real"`
	// RealByPhase is the same from prefill and decode speeds apart, so that
	// uncached prompt tokens count as work too.
	RealByPhase Figure `json:"real_by_phase"`
	// RealByPhaseIsUpperBound is set when prompts that may have been cached are
	// priced in full.
	RealByPhaseIsUpperBound bool `json:"real_by_phase_is_upper_bound"`
	// RealIsUpperBound is set when a capability may be short of the true peak.
	RealIsUpperBound bool `json:"real_is_upper_bound"`
	Estimated        bool `json:"estimated"`

	Busy            Figure  `json:"busy"`
	MeanConcurrency Figure  `json:"mean_concurrency"`
	PeakConcurrency int     `json:"peak_concurrency"`
	Levels          []Level `json:"concurrency_levels"`
	Bands           []Band  `json:"concurrency_bands"`

	Energy
	ServerLoad
	Models   []ModelUse `json:"models"`
	Timeline *Timeline  `json:"-"`
	// Address is the server's URL without its password, if that is known.
	Address string `json:"-"`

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
		covered := d.opts.capability(m.name, "", "") > 0
		for _, use := range u.Models {
			if u.tokens += use.tokens; !use.TokS.Known {
				uncovered += use.tokens
				continue
			}
			u.real, covered = u.real+use.tokens/use.exact/seconds, true
			u.RealIsUpperBound = u.RealIsUpperBound || use.lowerBound()
		}
		// Requests whose tokens are all unknown are not an idle machine.
		generations := where(m.samples, func(s *sample) bool { return !s.is(isEmbedding|failed) || s.completion.known() })
		if completionSum(generations).Known && seconds > 0 {
			u.EffectiveTokS = figure(u.tokens / seconds)
			if covered && uncovered <= maxUncovered*u.tokens {
				u.Real = share(u.real, 1)
			}
		}
		out = append(out, u)
	}
	return out
}

// addDetail adds what the period before is not compared on.
func (d *dataset) addDetail(u *Utilization) {
	m := u.machine
	u.Energy, u.ServerLoad, u.Timeline = d.energy(m), m.serverLoad(), d.timeline(m)
	u.Address, _ = m.setup.value("", record.TraitAddress)
	m.silentHits = m.silentHitShare()
	var seconds, uncovered float64
	var inDoubt bool
	for _, use := range u.Models {
		c := use.Calibration
		if c == nil || c.costOf(c.peak).prompt == 0 {
			uncovered += use.tokens
			continue
		}
		each := c.costOf(c.peak)
		for _, s := range use.samples {
			seconds += m.price(each, s) * m.observed.shareOf(s.interval())
		}
		inDoubt = inDoubt || m.cacheInDoubt(each, use.samples)
	}
	if u.tokens > 0 && uncovered <= maxUncovered*u.tokens {
		u.RealByPhase = share(seconds, m.observed.seconds())
		u.RealByPhaseIsUpperBound = inDoubt
	}
}

// modelUses returns the models that generated, the busiest first.
func (d *dataset) modelUses(m *machine) []ModelUse {
	uses := []ModelUse{}
	generated := where(m.samples, func(s *sample) bool { return s.completion > 0 })
	for model, samples := range groupBy(generated, servedName) {
		uses = append(uses, ModelUse{Model: d.models.text(model), samples: samples, tokens: tokensIn(samples, m.observed)})
	}
	// An idle machine's capabilities are worth showing too.
	idle := len(uses) == 0
	for _, c := range d.facts.Calibrations {
		listed := slices.ContainsFunc(uses, func(use ModelUse) bool { return use.Model == c.Model })
		if idle && !listed && c.Upstream == m.name && len(c.Levels) > 0 {
			uses = append(uses, ModelUse{Model: c.Model})
		}
	}
	for i := range uses {
		use := &uses[i]
		use.EffectiveTokS, use.Capability = figure(use.tokens/m.observed.seconds()), d.capability(m, use)
	}
	slices.SortFunc(uses, func(a, b ModelUse) int { return cmp.Or(cmp.Compare(b.tokens, a.tokens), cmp.Compare(a.Model, b.Model)) })
	return uses
}
