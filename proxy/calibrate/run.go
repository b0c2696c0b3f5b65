package calibrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tacho/store/record"
)

const (
	// maxStrikes is how many spoilt runs of one level are repeated, besides those
	// that lead straight to another workload.
	maxStrikes = 2
	// pauseAfterFailure lets the server drop the rest of a spoilt run.
	pauseAfterFailure = time.Second
)

// A run is one batch of requests, all sent at once.
type run struct {
	replies []*record.Request // those that succeeded
	seconds float64
	powerW  record.Opt[float64]
}

// An attempt is the work on one level.
type attempt struct {
	concurrency int
	size        shape

	failedRuns, strikes int
	// admitted is how many requests of the last failed run succeeded.
	admitted int
}

func (c *Calibrator) run(ctx context.Context, a *attempt) (run, error) {
	replies := make([]*record.Request, a.concurrency)
	refusals := make([]error, a.concurrency)
	power := c.opts.Power()
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i := range replies {
		group.Go(func() (err error) {
			replies[i], err = c.request(ctx, a.size)
			if errors.Is(err, errTooMany) {
				// The others go on, to show how many the server admits.
				refusals[i] = err
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	r := run{powerW: power()}
	for _, reply := range replies {
		if reply != nil {
			r.replies = append(r.replies, reply)
			r.seconds = max(r.seconds, reply.StartedAt.Sub(start).Seconds()+reply.LatencyMS.V/1000)
		}
	}
	if i := slices.IndexFunc(refusals, isLimit); err == nil && i >= 0 {
		err = refusals[i]
	}
	return r, err
}

// goodRun repeats a run that a failed request spoilt, with another workload if
// that may help.
func (c *Calibrator) goodRun(ctx context.Context, a *attempt, number int) (run, error) {
	for {
		c.opts.Starting(a.concurrency, number)
		r, err := c.run(ctx, a)
		if err == nil {
			c.generated += int64(r.sum(completion))
			if c.result.Workload != forcedChat() {
				c.warn("%s", caveat(c.result.Workload))
			}
			return r, nil
		}
		c.spoilt = true
		a.failedRuns++
		a.admitted = len(r.replies)
		if ctx.Err() != nil || isFinal(err) {
			return r, err
		}
		if !c.mayRepeat(a, err) {
			return r, fmt.Errorf("%d runs failed; in the last, %w", a.failedRuns, err)
		}
		pause(ctx)
	}
}

// mayRepeat counts a failure against the attempt, or changes the workload.
func (c *Calibrator) mayRepeat(a *attempt, err error) bool {
	before := c.result.Workload
	after := fallback(before, c.model.Runtime, err, a.strikes)
	if after == before || errors.Is(err, errServer) {
		a.strikes++
	}
	// One repeat tells a limit from another client that held a place.
	if a.strikes > maxStrikes || isLimit(err) && a.strikes > 1 {
		return false
	}
	c.result.Workload = after
	return true
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(pauseAfterFailure):
	}
}
