package calibrate

import (
	"context"
	"slices"

	"tacho/store/record"
)

// measure adds a level to the result.
func (c *Calibrator) measure(ctx context.Context, a *attempt) error {
	var runs []run
	for len(runs) < c.opts.Runs {
		workload := c.result.Workload
		r, err := c.goodRun(ctx, a, len(runs)+1)
		if err != nil {
			return err
		}
		if c.result.Workload != workload {
			runs = nil // they are not comparable with this one
		}
		runs = append(runs, r)
	}
	level := summarise(runs)
	level.Concurrency = a.concurrency
	level.FailedRuns = a.failedRuns
	c.result.Levels = append(c.result.Levels, level)
	for _, r := range runs {
		c.result.RunTokS[a.concurrency] = append(c.result.RunTokS[a.concurrency], r.totalSpeed().V)
	}
	if level.OutputTokens < 0.9*float64(c.opts.OutputTokens) {
		c.warn("The server cannot be made to write a set length, "+
			"and answers were shorter than the %d tokens asked for.", c.opts.OutputTokens)
	}
	return nil
}

func summarise(runs []run) record.Level {
	var all run
	for _, r := range runs {
		all.replies = append(all.replies, r.replies...)
	}
	requests := float64(len(all.replies))
	totals := values(runs, run.totalSpeed)
	return record.Level{
		Runs:         len(runs),
		TotalTokS:    median(totals).V,
		MinTotalTokS: slices.Min(totals),
		MaxTotalTokS: slices.Max(totals),
		RequestTokS:  median(values(all.replies, requestSpeed)).V,
		DecodeTokS:   median(values(all.replies, (*record.Request).DecodeSpeed)),
		FirstTokenMS: median(values(all.replies, firstToken)),
		PrefillTokS:  median(values(runs, run.prefillSpeed)),
		PowerW:       median(values(runs, func(r run) record.Opt[float64] { return r.powerW })),
		InputTokens:  all.sum(uncached) / requests,
		OutputTokens: all.sum(completion) / requests,
	}
}

func firstToken(r *record.Request) record.Opt[float64] { return r.TTFTMS }

func requestSpeed(r *record.Request) record.Opt[float64] {
	return record.Some(completion(r) / r.LatencyMS.V * 1000)
}

func (r run) totalSpeed() record.Opt[float64] { return record.Some(r.sum(completion) / r.seconds) }

func completion(r *record.Request) float64 { return float64(r.CompletionTokens.V) }

// uncached takes an unknown count of cached tokens as none, since no two prompts start alike.
func uncached(r *record.Request) float64 { return float64(max(r.PromptTokens.V-r.CachedTokens.V, 0)) }

func (r run) sum(of func(*record.Request) float64) (total float64) {
	for _, reply := range r.replies {
		total += of(reply)
	}
	return total
}

func (r run) prefillSpeed() record.Opt[float64] {
	firsts := values(r.replies, firstToken)
	if len(firsts) < len(r.replies) || firsts[0] == 0 || r.sum(uncached) == 0 {
		return record.Opt[float64]{}
	}
	return record.Some(r.sum(uncached) / firsts[len(firsts)-1] * 1000)
}

// values returns the known ones, sorted.
func values[T any](from []T, value func(T) record.Opt[float64]) (known []float64) {
	for _, item := range from {
		if v := value(item); v.Known {
			known = append(known, v.V)
		}
	}
	slices.Sort(known)
	return known
}

func median(sorted []float64) record.Opt[float64] {
	if len(sorted) == 0 {
		return record.Opt[float64]{}
	}
	return record.Some((sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2)
}
