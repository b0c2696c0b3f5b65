package search

import (
	"cmp"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
)

// spans are days, hours and slots, in order, each before those that it holds.
type spans []interval.Interval

func compareSpans(a, b interval.Interval) int {
	return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(b.To, a.To))
}

func newSpans(list []record.Span) spans {
	all := make(spans, len(list))
	for i, span := range list {
		all[i] = interval.Of(span)
	}
	slices.SortFunc(all, compareSpans)
	return slices.Compact(all)
}

func (all spans) has(span interval.Interval) bool {
	_, found := slices.BinarySearchFunc(all, span, compareSpans)
	return found
}

// split cuts whole into the longest spans that lie inside it, and the gaps between them.
// It returns nil if none does.
func (all spans) split(whole interval.Interval) (pieces []interval.Interval) {
	start, _ := slices.BinarySearchFunc(all, whole, compareSpans)
	at := whole.From
	for _, span := range all[start:] {
		if span.From >= whole.To {
			break
		}
		if span == whole || span.From < at || span.To > whole.To {
			continue
		}
		if span.From > at {
			pieces = append(pieces, interval.Interval{From: at, To: span.From})
		}
		pieces = append(pieces, span)
		at = span.To
	}
	if pieces != nil && at < whole.To {
		pieces = append(pieces, interval.Interval{From: at, To: whole.To})
	}
	return pieces
}
