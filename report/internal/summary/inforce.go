package summary

import (
	"time"

	"tacho/store/record"
)

// InForce returns the calibration that speaks for a model at some time, or nil.
// It prefers the calibrations made under the model's name to those of the
// loaded model that the name leads to in the given setup.
func (h *History) InForce(model record.Served, named Setup, at time.Time) *record.Calibration {
	own := func(c *record.Calibration) bool { return c.Model == model.Model }
	if c := h.latest(model.Upstream, own, at); c != nil {
		return c
	}
	loaded := named.loaded(model.Model)
	return h.latest(model.Upstream, func(c *record.Calibration) bool {
		return c.Model == loaded || h.SetupAt(c.Upstream, c.Span.To).loaded(c.Model) == model.Model
	}, at)
}

// latest returns the last matching calibration before a time that replaced those
// before it, else the first made since.
func (h *History) latest(upstream string, matches func(*record.Calibration) bool, at time.Time) *record.Calibration {
	var chosen *record.Calibration
	var chosenOn Setup
	for i := range h.Facts.Calibrations {
		c := &h.Facts.Calibrations[i]
		if c.Upstream != upstream || len(c.Levels) == 0 || !matches(c) || chosen != nil && c.Span.From.After(at) {
			continue
		}
		on := h.SetupAt(upstream, c.Span.To)
		if chosen == nil || supersedes(c, chosen) || len(chosenOn.differences(on, c.Model)) > 0 {
			chosen = c
			chosenOn = on
		}
	}
	return chosen
}

// supersedes reports whether a later calibration of the same environment replaces
// an earlier one. A partial curve says nothing against a peak where it did not look.
func supersedes(later, earlier *record.Calibration) bool {
	peak := PeakOf(earlier)
	if PeakOf(later).TotalTokS > peak.TotalTokS {
		return true
	}
	if later.Unfinished {
		return false
	}
	from, to := reach(later)
	if !later.Rising() {
		return from <= peak.Concurrency
	}
	earlierFrom, earlierTo := reach(earlier)
	return from <= earlierFrom && to >= earlierTo
}

// reach is the lowest and the highest concurrency that c measured.
func reach(c *record.Calibration) (from, to int) {
	return c.Levels[0].Concurrency, c.Levels[len(c.Levels)-1].Concurrency
}
