package calibrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tacho/store/record"
)

// maxFailedRuns is how many spoilt runs of one level are repeated.
const maxFailedRuns = 2

// A run is one batch of requests, all sent at once.
type run struct {
	replies []*record.Request
	seconds float64
	powerW  record.Opt[float64]
}

func (c *Calibrator) run(ctx context.Context, concurrency int) (run, error) {
	r := run{replies: make([]*record.Request, concurrency)}
	power := c.opts.Power()
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i := range r.replies {
		group.Go(func() (err error) {
			r.replies[i], err = c.request(ctx, c.load.words, c.opts.OutputTokens)
			return err
		})
	}
	err := group.Wait()
	r.seconds = time.Since(start).Seconds()
	r.powerW = power()
	return r, err
}

// goodRun repeats a run that a failed request spoilt.
func (c *Calibrator) goodRun(ctx context.Context, level *record.Level, number int) (run, error) {
	for {
		c.opts.Starting(level.Concurrency, number)
		r, err := c.run(ctx, level.Concurrency)
		if err == nil {
			c.generated += int64(r.sum(completion))
			return r, nil
		}
		if level.FailedRuns++; ctx.Err() != nil || level.FailedRuns > maxFailedRuns {
			return r, fmt.Errorf("at concurrency %d, %d runs failed; in the last, %w", level.Concurrency, level.FailedRuns, err)
		}
		c.afterFailure()
	}
}

func (c *Calibrator) measure(ctx context.Context, concurrency int) (record.Level, error) {
	level := record.Level{Concurrency: concurrency, Runs: c.opts.Runs}
	runs := make([]run, c.opts.Runs)
	var replies []*record.Request
	for i := range runs {
		var err error
		if runs[i], err = c.goodRun(ctx, &level, i+1); err != nil {
			return level, err
		}
		replies = append(replies, runs[i].replies...)
	}
	totals := values(runs, func(r run) record.Opt[float64] { return record.Some(r.sum(completion) / r.seconds) })
	level.TotalTokS, level.MinTotalTokS, level.MaxTotalTokS = median(totals).V, totals[0], totals[len(totals)-1]
	level.PowerW = median(values(runs, func(r run) record.Opt[float64] { return r.powerW }))
	level.PrefillTokS = median(values(runs, run.prefillSpeed))
	level.FirstTokenMS = median(values(replies, func(r *record.Request) record.Opt[float64] { return r.TTFTMS }))
	level.DecodeTokS = median(values(replies, (*record.Request).DecodeSpeed))
	level.RequestTokS = median(values(replies, func(r *record.Request) record.Opt[float64] {
		return record.Some(completion(r) / r.LatencyMS.V * 1000)
	})).V
	all := run{replies: replies}
	level.InputTokens, level.OutputTokens = all.sum(uncached)/float64(len(replies)), all.sum(completion)/float64(len(replies))
	return level, nil
}

func completion(r *record.Request) float64 { return float64(r.CompletionTokens.V) }

func uncached(r *record.Request) float64 { return float64(max(r.PromptTokens.V-r.CachedTokens.V, 0)) }

func (r run) sum(of func(*record.Request) float64) (total float64) {
	for _, reply := range r.replies {
		total += of(reply)
	}
	return total
}

func (r run) prefillSpeed() record.Opt[float64] {
	firsts := values(r.replies, func(r *record.Request) record.Opt[float64] { return r.TTFTMS })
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
