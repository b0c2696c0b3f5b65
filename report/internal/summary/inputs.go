package summary

import (
	"cmp"
	"maps"
	"slices"

	"tacho/store/record"
	"tacho/store/rollup"
)

// The figures here let users see on their own traffic that a cap is a breaker and
// not a budget: neither it nor the prompt's length decides an answer's.

// An InputBand is a quarter of a preset's answers, by the length of their prompts.
type InputBand struct{ Answers, MedianPrompt, MedianCompletion int64 }

// ByInput is empty unless there are enough answers, to prompts that differ enough.
func (p *Preset) ByInput() (bands []InputBand) {
	const quarters = 4
	known := p.Settings.Requests.withLength().With(record.Finished | record.PromptKnown)
	if known.Count() < quarters*MinReplacing {
		return nil
	}
	promptOf := func(p rollup.Point) int64 { return p.Prompt.V }
	completionOf := func(p rollup.Point) int64 { return p.Completion.V }
	rest := sortedBy(known.Points().List(), promptOf)
	var edges [quarters]int64
	for i := range edges {
		edges[i] = promptOf(atPercentile(rest, 100*int64(i+1)/quarters))
	}
	for _, edge := range edges {
		n, _ := slices.BinarySearchFunc(rest, edge+1, func(p rollup.Point, tokens int64) int {
			return cmp.Compare(promptOf(p), tokens)
		})
		if n == 0 {
			return nil
		}
		band := InputBand{Answers: weightOf(rest[:n]), MedianPrompt: promptOf(atPercentile(rest[:n], 50))}
		band.MedianCompletion = completionOf(atPercentile(sortedBy(rest[:n], completionOf), 50))
		bands = append(bands, band)
		rest = rest[n:]
	}
	return bands
}

// sortedBy sorts points in place.
func sortedBy(points []rollup.Point, key func(rollup.Point) int64) []rollup.Point {
	slices.SortFunc(points, func(a, b rollup.Point) int { return cmp.Compare(key(a), key(b)) })
	return points
}

func weightOf(points []rollup.Point) (weight int64) {
	for _, p := range points {
		weight += p.Weight
	}
	return weight
}

// atPercentile takes sorted points, at least one.
func atPercentile(points []rollup.Point, percent int64) rollup.Point {
	rank := (percent*weightOf(points) + 99) / 100
	for len(points) > 1 && rank > points[0].Weight {
		rank -= points[0].Weight
		points = points[1:]
	}
	return points[0]
}

// A CapUse is the uncut answers under one of the caps that a client used with one
// model and thinking setting.
type CapUse struct {
	Name, Model string
	MaxTokens   record.Opt[int64]
	Answers     Set
}

// CapsCompared returns the uses that have another to be compared with.
func (s *Summary) CapsCompared() (uses []CapUse) {
	for _, f := range s.families {
		if len(f.variants) < 2 || f.Test || f.Deliberate {
			continue
		}
		byThinking := map[string][]CapUse{}
		for _, v := range f.variants {
			whole := v.Requests.whole()
			if (v.Cap.State == record.CapSet || v.Cap.State == record.CapNone) && whole.Count() >= MinReplacing {
				use := CapUse{Name: cmp.Or(f.Header, f.Client), Model: f.Model, MaxTokens: v.MaxTokens(), Answers: whole}
				byThinking[v.Thinking] = append(byThinking[v.Thinking], use)
			}
		}
		for _, thinking := range slices.Sorted(maps.Keys(byThinking)) {
			if compared := byThinking[thinking]; len(compared) > 1 {
				uses = append(uses, compared...)
			}
		}
	}
	slices.SortStableFunc(uses, func(a, b CapUse) int {
		return cmp.Or(
			cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Model, b.Model),
			cmp.Compare(a.MaxTokens.V, b.MaxTokens.V),
			cmp.Compare(a.Answers.Count(), b.Answers.Count()),
		)
	})
	return uses
}
