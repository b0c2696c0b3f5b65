package summary

import (
	"cmp"
	"slices"

	"tacho/report/internal/perf"
	"tacho/store/rollup"
)

// quiet says how long a model's first tokens take when nothing queues. It errs on the long side, so that
// a slow start is not taken for a wait.
type quiet struct {
	// samples are in order of prompt length, once it is settled.
	samples []rollup.FirstToken
	// perToken is the seconds that the slowest prompts took for each token, or 0.
	perToken float64
	// fit is nil with too few requests, or if there is no late first token to judge.
	fit *perf.Fit
}

func (q *quiet) settle() {
	slices.SortFunc(q.samples, func(a, b rollup.FirstToken) int {
		return cmp.Or(cmp.Compare(a.Prompt, b.Prompt), cmp.Compare(a.MS, b.MS))
	})
	q.perToken = slowReading(q.samples[q.firstOf(rollup.LongPrompt):])
}

// slowReading is the seconds within which 99% of the prompts' tokens were each read, or 0. It goes by
// tokens and not by prompts, as a short prompt that came behind a long one took that one's time.
func slowReading(samples []rollup.FirstToken) float64 {
	perToken := func(t rollup.FirstToken) float64 { return float64(t.MS) / 1000 / float64(t.Prompt) }
	slowestFirst := slices.SortedFunc(slices.Values(samples), func(a, b rollup.FirstToken) int {
		return cmp.Compare(perToken(b), perToken(a))
	})
	var all, slower int64
	for _, t := range samples {
		all += int64(t.Prompt)
	}
	for _, t := range slowestFirst {
		slower += int64(t.Prompt)
		if 100*slower >= all {
			return perToken(t)
		}
	}
	return 0
}

func (q *quiet) firstOf(prompt int64) int {
	i, _ := slices.BinarySearchFunc(q.samples, prompt, func(t rollup.FirstToken, prompt int64) int {
		return cmp.Compare(int64(t.Prompt), prompt)
	})
	return i
}

// firstToken is the model's seconds for a prompt, times as much as nearly all of about that length exceeded
// the model by. Without a model, a longer prompt is taken to be slower in proportion.
func (q *quiet) firstToken(prompt int64) Value {
	const neighbours = 40
	from := max(min(q.firstOf(prompt)-neighbours/2, len(q.samples)-neighbours), 0)
	var times []float64
	for _, t := range q.samples[from:min(from+neighbours, len(q.samples))] {
		longer := max(float64(prompt)/float64(max(t.Prompt, rollup.LongPrompt/4)), 1)
		if q.fit != nil {
			idle := perf.Load{}
			longer = q.fit.FirstToken(float64(prompt), idle) / q.fit.FirstToken(float64(t.Prompt), idle)
		}
		times = append(times, float64(t.MS)/1000*longer)
	}
	return Value{V: perf.Percentile(times, 90), Known: len(times) > 0}
}
