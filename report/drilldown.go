package report

import (
	"cmp"
	"slices"
	"sort"

	"tacho/store/record"
)

// What is here is worked out only when a page of the web UI asks for it.

// Holds reports whether r is one of the preset's requests.
func (p *Preset) Holds(r *record.Request) bool {
	during, d := toInterval(r.Span()), p.from
	first := sort.Search(len(p.samples), func(i int) bool { return p.samples[i].start >= during.from })
	for _, s := range p.samples[first:] {
		if s.start > during.from {
			break
		}
		if s.end == during.to && s.limit == toCount(r.MaxTokens) && d.labels.text(s.preset) == r.Preset &&
			d.models.text(s.served) == r.AnsweringModel() && d.clients.text(s.client) == d.opts.Rules.Name(r) {
			return true
		}
	}
	return false
}

// ThinkingOf covers every preset of p's name and model, as those that differ in
// their thinking setting are apart.
func (r *Report) ThinkingOf(p *Preset) *Thinking {
	var samples []*sample
	for _, other := range r.Presets {
		if other.Name == p.Name && other.Model == p.Model && other.Upstream == p.Upstream {
			samples = append(samples, other.samples...)
		}
	}
	return new(thinking(samples))
}

// An Answer is one answer's length beside its prompt's.
type Answer struct {
	Prompt, Completion int64
	Cut                bool
}

// Scatter returns up to 1,000 answers, taken evenly over the period, by prompt length.
func (p *Preset) Scatter() (answers []Answer) {
	known := where(p.samples, func(s *sample) bool {
		return s.is(finished) && s.completion.known() && s.prompt.known() && !s.is(isMulti)
	})
	for i := 0; i < len(known); i += len(known)/1000 + 1 {
		answers = append(answers, Answer{int64(known[i].prompt), int64(known[i].completion), known[i].is(cut)})
	}
	slices.SortStableFunc(answers, func(a, b Answer) int { return cmp.Compare(a.Prompt, b.Prompt) })
	return answers
}

// BusyUpTo shares the busy time out over rising concurrencies. Each gets the time
// above the one before it, and the last also all above itself.
func (u *Utilization) BusyUpTo(levels []int) []Figure {
	times := make([]int64, len(levels))
	var busy int64
	for level, spent := range u.levelTimes[1:] {
		i, _ := slices.BinarySearch(levels, level+1)
		times[min(i, len(levels)-1)] += spent
		busy += spent
	}
	shares := make([]Figure, len(levels))
	for i := range shares {
		shares[i] = share(times[i], busy)
	}
	return shares
}

// A Histogram counts a preset's answers by length, in bins of equal width from 0.
type Histogram struct {
	Width      int64
	Whole, Cut []int64
}

// Histogram reaches to the longest answer, and to the caps if they are near.
func (p *Preset) Histogram() Histogram {
	const bins = 80
	answers := where(p.samples, func(s *sample) bool { return s.is(finished) && s.completion.known() && !s.is(isMulti) })
	longest := seriesOf(answers, completionOf).tokens(100).V
	reach := longest
	for _, limit := range []int64{p.MaxTokens.V, p.SuggestedMaxTokens.V} {
		if limit <= 2*capFactor*longest {
			reach = max(reach, limit)
		}
	}
	h := Histogram{Width: reach/bins + 1, Whole: make([]int64, bins+2), Cut: make([]int64, bins+2)}
	for _, s := range answers {
		if bin := int64(s.completion) / h.Width; s.is(cut) {
			h.Cut[bin]++
		} else {
			h.Whole[bin]++
		}
	}
	return h
}
