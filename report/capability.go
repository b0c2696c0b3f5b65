package report

import (
	"cmp"
	"slices"
	"time"

	"tacho/store/record"
)

// A Capability is the peak total tok/s of one model on one upstream.
type Capability struct {
	TokS   Figure `json:"capability_tok_s"`
	Source Name   `json:"capability_source"`

	// Calibration is there whenever one was made, also beside a configured figure.
	Calibration *Calibration `json:"calibration"`

	exact float64
}

// lowerBound reports whether the server may be able to do more.
func (c *Capability) lowerBound() bool {
	return c.Source == SourceObserved || c.Source == SourceCalibrated && c.Calibration.StillRising
}

// The sources of a capability, in order of precedence.
const (
	SourceConfigured Name = "configured"
	SourceCalibrated Name = "calibrated"
	SourceObserved   Name = "observed"
)

const (
	// minWindow is in microseconds. Over less, a burst of short requests can
	// beat what the server sustains.
	minWindow = 60e6
	// minObservedConcurrency is the least that says anything about batching.
	minObservedConcurrency = 4
)

// capability is the configured one of a model, by its name or that of the loaded
// model which the name leads to.
func (o *Options) capability(upstream, model, loaded string) float64 {
	configured := o.upstream(upstream).Capability
	return cmp.Or(o.Capability, configured[model], configured[loaded], configured[""])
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
	d := &dataset{opts: opts, facts: facts}
	now := time.Now()
	out := map[record.Served]float64{}
	for _, m := range models {
		if _, done := out[m]; done {
			continue
		}
		named := d.setupAt(m.Upstream, now)
		if configured := opts.capability(m.Upstream, m.Model, named.loaded(m.Model)); configured > 0 {
			out[m] = configured
		} else if c := d.inForce(m, named, now); c != nil {
			out[m] = peakOf(c).TotalTokS
		}
	}
	return out
}

func (d *dataset) capability(m *machine, use *ModelUse) Capability {
	var c Capability
	// The name may have led elsewhere since it was last used.
	named := m.setup
	if n := len(use.samples); n > 0 {
		named = d.setupAt(m.name, time.UnixMicro(use.samples[n-1].end).Add(record.SampleEvery))
	}
	if raw := d.inForce(record.Served{Upstream: m.name, Model: use.Model}, named, d.span.To); raw != nil {
		c.Calibration = NewCalibration(raw, d.opts.upstream(m.name).LaunchPrice)
		c.Calibration.Stale = d.staleness(c.Calibration, m, use.samples)
	}
	if configured := d.opts.capability(m.name, use.Model, named.loaded(use.Model)); configured > 0 {
		c.exact, c.Source = configured, SourceConfigured
	} else if c.Calibration != nil {
		c.exact, c.Source = c.Calibration.peak.TotalTokS, SourceCalibrated
	} else if len(levelTimes(use.samples, m.observed)) > minObservedConcurrency {
		if best := bestWindow(use.samples, m.observed.length()); best > 0 {
			c.exact, c.Source = best, SourceObserved
		}
	}
	if c.Source != "" {
		c.TokS = figure(c.exact)
	}
	return c
}

// bestWindow returns the highest tok/s in a window of minWindow or more, counting
// only requests wholly inside it. So the server can do at least this much.
func bestWindow(samples []*sample, observed int64) (best float64) {
	type entry struct {
		at, length int64
		tokens     count
	}
	starts, ends := make([]entry, len(samples)), make([]entry, len(samples))
	var longest int64
	for i, s := range samples {
		starts[i], ends[i] = entry{s.start, s.end - s.start, s.completion}, entry{s.end, s.end - s.start, s.completion}
		longest = max(longest, s.end-s.start)
	}
	slices.SortFunc(ends, func(a, b entry) int { return cmp.Compare(a.at, b.at) })

	// A window fits best when it is a whole number of requests long, and the
	// edges stop mattering when it is many.
	if len(samples) == 0 {
		return 0
	}
	widths := []int64{observed, longest, ends[len(ends)-1].at - starts[0].at}
	for width := int64(minWindow); width < min(observed, 20*longest+minWindow+1); width += width / 4 {
		widths = append(widths, width)
	}
	for _, width := range widths {
		if width < minWindow || width > observed {
			continue
		}
		// Slide the window's start over the requests' starts.
		var inside int64
		entered := 0
		for _, first := range starts {
			for ; entered < len(ends) && ends[entered].at <= first.at+width; entered++ {
				if ends[entered].length <= width {
					inside += int64(ends[entered].tokens)
				}
			}
			best = max(best, float64(inside)/float64(width)*1e6)
			if first.length <= width {
				inside -= int64(first.tokens)
			}
		}
	}
	return best
}
