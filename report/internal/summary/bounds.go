package summary

import (
	"errors"
	"fmt"

	"tacho/report/internal/perf"
	"tacho/report/unit"
)

// Bounds limit the work of a comparison or a forecast. 0 means no limit.
type Bounds struct {
	// Read is the most requests that are read row by row.
	Read int64
	// Replayed is the most that a forecast replays, over all its models and scales.
	Replayed int64
}

// ErrTooMuch is the error for work past the [Bounds]. It comes before that work begins.
var ErrTooMuch = errors.New("that is too much work")

// checkReading takes the machines whose rows are about to be read.
func (b Bounds) checkReading(machines []*Machine) error {
	var requests int64
	for _, m := range machines {
		requests += m.Requests.Count()
	}
	if b.Read == 0 || requests <= b.Read {
		return nil
	}
	return fmt.Errorf("%w: the filter would have %s read one by one, and %s is the most; "+
		"shorten the period, or leave the filter out", ErrTooMuch, unit.Of(requests, "request"), unit.Count(b.Read))
}

// checkReplaying takes the number of requests of each model that is about to be replayed.
func (b Bounds) checkReplaying(sizes []int64, scales []float64) error {
	var requests int64
	for _, size := range sizes {
		for _, scale := range scales {
			requests += perf.Replayed(min(size, maxJobs), scale)
		}
	}
	if b.Replayed == 0 || requests <= b.Replayed {
		return nil
	}
	return fmt.Errorf("%w: %s of %s would replay %s, and %s is the most; "+
		"give fewer scales, or choose a model or an upstream", ErrTooMuch, unit.Of(int64(len(scales)), "scale"),
		unit.Of(int64(len(sizes)), "model"), unit.Of(requests, "request"), unit.Count(b.Replayed))
}
