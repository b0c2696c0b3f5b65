package report

import (
	"time"

	"tacho/store/record"
)

// inForce prefers the calibrations made under the model's name to those of the
// loaded model that the name leads to in the given setup.
func (d *dataset) inForce(model record.Served, named setup, at time.Time) *record.Calibration {
	own := func(c *record.Calibration) bool { return c.Model == model.Model }
	if c := d.latest(model.Upstream, own, at); c != nil {
		return c
	}
	loaded := named.loaded(model.Model)
	return d.latest(model.Upstream, func(c *record.Calibration) bool {
		return c.Model == loaded || d.setupAt(c.Upstream, c.Span.To).loaded(c.Model) == model.Model
	}, at)
}

// latest returns the last matching calibration before a time that replaced those
// before it, else the first made since.
func (d *dataset) latest(upstream string, matches func(*record.Calibration) bool, at time.Time) *record.Calibration {
	var chosen *record.Calibration
	var chosenOn setup
	for i := range d.facts.Calibrations {
		c := &d.facts.Calibrations[i]
		if c.Upstream != upstream || len(c.Levels) == 0 || !matches(c) || chosen != nil && c.Span.From.After(at) {
			continue
		}
		on := d.setupAt(upstream, c.Span.To)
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
	peak := peakOf(earlier)
	if peakOf(later).TotalTokS > peak.TotalTokS {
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

// addCalibrated gives a period without requests the upstreams that were only ever
// calibrated, so that their results can be read.
func (d *dataset) addCalibrated(machines map[string]*machine) {
	if len(d.samples) > 0 {
		return
	}
	for _, c := range d.facts.Calibrations {
		if machines[c.Upstream] == nil && len(c.Levels) > 0 {
			machines[c.Upstream] = &machine{name: c.Upstream}
		}
	}
}
