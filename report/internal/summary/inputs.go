package summary

import (
	"cmp"
	"slices"

	"tacho/store/record"
	"tacho/store/rollup"
)

// The figures here let users see on their own traffic that a cap is a breaker and
// not a budget: neither it nor the prompt's length decides an answer's.

// An InputBand is a quarter of a preset's answers, by the length of their prompts.
type InputBand struct{ Answers, MedianPrompt, MedianCompletion int64 }

// minSampled is the fewest points that a band's median is taken from, where they are a sample.
const minSampled = 200

// ByInput is empty unless there are enough answers, to prompts that differ enough. Only the
// points say how long each band's answers were.
func (p *Preset) ByInput() (bands []InputBand) {
	const quarters = 4
	known := p.Settings.Requests.withLength().With(record.Finished | record.PromptKnown)
	if known.Count() < quarters*MinReplacing {
		return nil
	}
	points := known.Points().List()
	if sampled := int64(len(points)); sampled < known.Count() && sampled < quarters*minSampled {
		return nil
	}
	all := known.Prompts()
	var edges [quarters - 1]int64
	for i := range edges {
		edges[i] = all.Tokens(100 * (i + 1) / quarters).V
	}
	var within [quarters]struct{ prompts, completions rollup.Counts }
	for tokens, n := range all.All() {
		i, _ := slices.BinarySearch(edges[:], int64(tokens))
		within[i].prompts.Add(int64(tokens), n)
	}
	for _, point := range points {
		i, _ := slices.BinarySearch(edges[:], point.Prompt.V)
		within[i].completions.Add(point.Completion.V, point.Weight)
	}
	for _, quarter := range within {
		prompts := quarter.prompts.Distribution()
		length := quarter.completions.Distribution().Tokens(50)
		if prompts.N == 0 || !length.Known {
			return nil
		}
		band := InputBand{Answers: prompts.N, MedianPrompt: prompts.Tokens(50).V, MedianCompletion: length.V}
		bands = append(bands, band)
	}
	return bands
}

// A CapUse is the uncut answers under one of the caps that a client used for one task, with one
// model and thinking setting.
type CapUse struct {
	Name, Model, Upstream string
	MaxTokens             record.Opt[int64]
	Answers               Set
	// Cut is how many more were left out, which were the longest.
	Cut int64
}

// CapsCompared returns the uses that have another to be compared with, those of one task together.
func (s *Summary) CapsCompared() (uses []CapUse) {
	for _, f := range s.families {
		if len(f.variants) < 2 || f.Test || f.Deliberate {
			continue
		}
		for _, task := range f.tasks() {
			for _, v := range task {
				uses = append(uses, CapUse{
					Name:      cmp.Or(f.Header, f.Client),
					Model:     f.Model,
					Upstream:  f.Upstream,
					MaxTokens: v.MaxTokens(),
					Answers:   v.Requests.whole(),
					Cut:       v.Requests.With(record.Cut).Count(),
				})
			}
		}
	}
	slices.SortStableFunc(uses, func(a, b CapUse) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Upstream, b.Upstream))
	})
	return uses
}

// tasks are the groups of variants that differ in nothing but their cap, each in order of that.
func (f *family) tasks() (tasks [][]*Settings) {
	for _, v := range f.variants {
		if v.Cap.State != record.CapSet && v.Cap.State != record.CapNone || v.Requests.whole().Count() < MinReplacing {
			continue
		}
		i := slices.IndexFunc(tasks, func(task []*Settings) bool {
			return task[0].Thinking == v.Thinking && task[0].oneTaskWith(v)
		})
		if i < 0 {
			i = len(tasks)
			tasks = append(tasks, nil)
		}
		tasks[i] = append(tasks[i], v)
	}
	for _, task := range tasks {
		slices.SortFunc(task, func(a, b *Settings) int { return cmp.Compare(a.Cap.Tokens, b.Cap.Tokens) })
	}
	return slices.DeleteFunc(tasks, func(task []*Settings) bool { return len(task) < 2 })
}
