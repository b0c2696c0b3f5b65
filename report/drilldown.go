package report

import (
	"cmp"
	"slices"

	"tacho/report/internal/summary"
	"tacho/store/record"
)

// What is here is worked out only when a page of the web UI asks for it.

// Query is the preset's requests, in the report's period and filter.
func (p *Preset) Query() record.Query { return p.from.Query() }

// Holds reports whether r is one of the preset's requests.
func (p *Preset) Holds(r *record.Request) bool {
	q := p.Query()
	return q.Matches(r)
}

// ThinkingOf covers every preset of p's name and model, as those that differ in
// their thinking setting are apart.
func (r *Report) ThinkingOf(p *Preset) *Thinking {
	var requests summary.Set
	for _, other := range r.Presets {
		if other.Name == p.Name && other.Model == p.Model && other.Upstream == p.Upstream {
			requests = append(requests, other.from.Settings.Requests...)
		}
	}
	return new(newThinking(requests))
}

// answers are those that have one length.
func (p *Preset) answers() summary.Set {
	return p.from.Settings.Requests.With(record.Finished | record.CompletionKnown).Without(record.SeveralChoices)
}

// An Answer is one answer's length beside its prompt's.
type Answer struct {
	Prompt, Completion int64
	Cut                bool
}

// Scatter returns up to 1,000 answers, taken evenly over the period, by prompt length.
func (p *Preset) Scatter() (answers []Answer) {
	const most = 1000
	known := p.answers().With(record.PromptKnown)
	every := known.Count()/(most-2) + 1
	for _, side := range []summary.Set{known.Without(record.Cut), known.With(record.Cut)} {
		var due int64
		for _, point := range side.Points().ByTime() {
			if due <= 0 {
				due += every
				answer := Answer{Prompt: point.Prompt.V, Completion: point.Completion.V, Cut: side.Any(record.Cut)}
				answers = append(answers, answer)
			}
			due -= point.Weight
		}
	}
	slices.SortStableFunc(answers, func(a, b Answer) int { return cmp.Compare(a.Prompt, b.Prompt) })
	return answers
}

// BusyUpTo shares the busy time out over rising concurrencies. Each gets the time
// above the one before it, and the last also all above itself.
func (u *Utilization) BusyUpTo(levels []int) []Figure {
	if len(levels) == 0 {
		return nil
	}
	times := make([]int64, len(levels))
	var busy int64
	for level, spent := range u.machine.Levels[1:] {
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
	answers := p.answers()
	longest := answers.Lengths().Tokens(100).V
	reach := longest
	for _, limit := range []int64{p.MaxTokens.V, p.SuggestedMaxTokens.V} {
		if limit <= 2*summary.CapFactor*longest {
			reach = max(reach, limit)
		}
	}
	width := reach/bins + 1
	count := func(set summary.Set) []int64 {
		counts := make([]int64, bins+2)
		for tokens, n := range set.Lengths().All() {
			counts[int64(tokens)/width] += n
		}
		return counts
	}
	return Histogram{Width: width, Whole: count(answers.Without(record.Cut)), Cut: count(answers.With(record.Cut))}
}
