package summary

import (
	"cmp"
	"slices"

	"tacho/store/record"
	"tacho/store/rollup"
)

// A Timing is the speed of some requests.
type Timing struct {
	rollup.Timing
	// Estimated and AnswerEstimated are set when the speeds rest on estimates.
	Estimated, AnswerEstimated bool
}

func (t *Timing) add(other *rollup.Timing, marks record.Marks) {
	t.Merge(other)
	t.Estimated = t.Estimated || marks.Has(record.CompletionEstimated)
	t.AnswerEstimated = t.AnswerEstimated || marks.Has(record.CompletionEstimated|record.ReasoningEstimated)
}

// A Band is the timing of the requests that arrived at the concurrencies of one [rollup.Band].
type Band struct {
	Band int64
	// Pooled is set if they ran on several upstreams.
	Pooled bool
	Timing
}

func bandsOf(parts []*rollup.Part) (bands []*Band) {
	slices.SortStableFunc(parts, func(a, b *rollup.Part) int { return cmp.Compare(a.At, b.At) })
	var upstream string
	for _, p := range parts {
		if len(bands) == 0 || bands[len(bands)-1].Band != p.At {
			bands = append(bands, &Band{Band: p.At})
			upstream = p.Kind.Upstream
		}
		band := bands[len(bands)-1]
		band.add(&p.Timing, p.Kind.Marks)
		band.Pooled = band.Pooled || p.Kind.Upstream != upstream
	}
	return bands
}
