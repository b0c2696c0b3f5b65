package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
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

	// BusiestHour is nil if nothing was generated.
	BusiestHour *BusiestHour `json:"busiest_hour"`

	Busy            Figure  `json:"busy"`
	MeanConcurrency Figure  `json:"mean_concurrency"`
	PeakConcurrency int     `json:"peak_concurrency"`
	Levels          []Level `json:"concurrency_levels"`
	Bands           []Band  `json:"concurrency_bands"`

	Energy
	// GPUsSharedWith are the other upstreams that had one of its GPUs at the same time.
	GPUsSharedWith []string `json:"gpus_shared_with"`
	ServerLoad
	Models   []ModelUse `json:"models"`
	Timeline *Timeline  `json:"-"`
	// Address is the server's URL without its password, if that is known.
	Address string `json:"-"`

	machine *summary.Machine
}

// A BusiestHour is the 60 minutes in which an upstream had the most to do.
type BusiestHour struct {
	record.Span
	// Real is its real utilization, with prompts where that is known.
	Real Figure `json:"real"`
}

// A ModelUse is one served model's part of a Utilization.
type ModelUse struct {
	Model         string `json:"model"`
	EffectiveTokS Figure `json:"effective_tok_s"`
	Capability
	SpeedLimit *SpeedLimit `json:"speed_limit"`
}

func newUtilization(s *summary.Summary, m *summary.Machine, opts *Options) Utilization {
	u := Utilization{
		Upstream:                m.Name,
		ObservedS:               m.Observed.Seconds(),
		EffectiveTokS:           figure.Round(m.Use.TokS),
		Real:                    figure.Share(m.Use.Real),
		RealByPhase:             figure.Share(m.Use.ByPhase),
		RealByPhaseIsUpperBound: m.Use.ByPhaseIsUpperBound,
		RealIsUpperBound:        m.Use.RealIsUpperBound,
		Estimated:               m.Use.Estimated,
		Busy:                    figure.Share(m.Busy()),
		MeanConcurrency:         figure.Round(m.MeanConcurrency()),
		PeakConcurrency:         m.PeakConcurrency(),
		Energy:                  newEnergy(&m.Energy, opts.ElectricityPrice),
		GPUsSharedWith:          append([]string{}, m.Energy.SharedWith...),
		ServerLoad:              newServerLoad(m),
		Timeline:                newTimeline(m.Timeline, s.Filtered()),
		machine:                 m,
	}
	if peak := m.Busiest; peak.Hour.Length() > 0 {
		u.BusiestHour = &BusiestHour{Span: peak.Hour.Span(), Real: figure.Share(peak.Use)}
	}
	u.Levels, u.Bands = newLevels(m)
	u.Address, _ = m.Setup.Value("", record.TraitAddress)
	u.Models = listOf(m.Models, func(model *summary.Model) ModelUse {
		return ModelUse{
			Model:         model.Name,
			EffectiveTokS: figure.Round(summary.Ratio(model.Tokens, u.ObservedS)),
			Capability:    newCapability(model, opts.upstream(m.Name).LaunchPrice),
			SpeedLimit:    newSpeedLimit(m.SpeedLimit(model)),
		}
	})
	return u
}
