package report

import (
	"fmt"
	"time"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Capability is the peak total tok/s of one model on one upstream.
type Capability struct {
	TokS   Figure `json:"capability_tok_s"`
	Source Name   `json:"capability_source"`

	// Calibration is there whenever one was made, also beside a configured figure.
	Calibration *Calibration `json:"calibration"`
}

// The sources of a capability, in order of precedence.
const (
	SourceConfigured Name = "configured"
	SourceCalibrated Name = "calibrated"
	// SourceFitted is an estimate, from a server that traffic has filled.
	SourceFitted   Name = "fitted"
	SourceObserved Name = "observed"
)

func newCapability(model *summary.Model, launchPrice float64) Capability {
	c := Capability{TokS: figure.Round(model.TokS), Source: Name(model.Source)}
	if model.Calibration != nil {
		c.Calibration = NewCalibration(model.Calibration, launchPrice)
		c.Calibration.Stale = staleness(model)
	}
	return c
}

// staleness says why a model's calibration no longer describes the server, if so.
func staleness(model *summary.Model) string {
	switch s := &model.Staleness; {
	case s.Changed != nil:
		return fmt.Sprintf("%s changed from %s to %s", s.Changed.Key, s.Changed.From, s.Changed.To)
	case s.TotalTokS.Known:
		return "real traffic reached " + unit.Number(figure.Round(s.TotalTokS), "tok/s")
	case s.DecodeTokS.Known:
		return fmt.Sprintf("real requests decode at %s, not %s", unit.Number(figure.Round(s.DecodeTokS), "tok/s"),
			unit.Number(figure.Round(model.Calibration.Levels[0].DecodeTokS), ""))
	}
	return ""
}

// Capabilities is [CapabilitiesFrom] for a caller that has no traits.
func Capabilities(opts *Options, calibrations []record.Calibration, models []record.Served) map[record.Served]float64 {
	return CapabilitiesFrom(opts, &record.Facts{Calibrations: calibrations}, models)
}

// CapabilitiesFrom returns those now in force that need no traffic to be worked
// out: of the given models, and of any that were calibrated. It reads the facts'
// calibrations and traits.
func CapabilitiesFrom(opts *Options, facts *record.Facts, models []record.Served) map[record.Served]float64 {
	for _, c := range facts.Calibrations {
		models = append(models, record.Served{Upstream: c.Upstream, Model: c.Model})
	}
	history := &summary.History{Facts: facts, Configured: opts.configured}
	now := time.Now()
	out := map[record.Served]float64{}
	for _, m := range models {
		if _, done := out[m]; done {
			continue
		}
		named := history.SetupAt(m.Upstream, now)
		if configured := history.ConfiguredCapability(m, named); configured > 0 {
			out[m] = configured
		} else if c := history.InForce(m, named, now); c != nil {
			out[m] = summary.PeakOf(c).TotalTokS
		}
	}
	return out
}
