package webui

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"tacho/report"
)

const (
	// A report is kept for this many times as long as it took to build. So a small
	// database is always fresh, and reloading a large one takes little CPU.
	keepFactor       = 60
	minKeep, maxKeep = 500 * time.Millisecond, 5 * time.Minute
	// keptReports is few, as each holds its period's samples.
	keptReports = 3
)

// reports builds one report at a time, and keeps the last few.
type reports struct {
	opts     *Options
	building *semaphore.Weighted
	kept     *lru.Cache[string, keptReport]
}

type keptReport struct {
	*report.Report
	until time.Time
}

func newReports(opts *Options) *reports {
	kept, _ := lru.New[string, keptReport](keptReports) // it fails only for a size below 1
	return &reports{opts, semaphore.NewWeighted(1), kept}
}

func (rs *reports) fresh(key string) *report.Report {
	if kept, ok := rs.kept.Get(key); ok && time.Now().Before(kept.until) {
		return kept.Report
	}
	return nil
}

func (rs *reports) of(v *visit) (*report.Report, error) {
	key := v.scope().Encode()
	if r := rs.fresh(key); r != nil {
		return r, nil
	}
	if err := awaitTurn(v.ctx, rs.building); err != nil {
		return nil, err
	}
	defer rs.building.Release(1)
	if r := rs.fresh(key); r != nil {
		return r, nil
	}
	rs.kept.Remove(key)
	opts, start := rs.opts.Report, time.Now()
	opts.Span, opts.Client, opts.Model = v.span, v.query.Get("client"), v.query.Get("model")
	r, err := rs.build(v.ctx, opts)
	if err == nil {
		keep := min(max(keepFactor*time.Since(start), minKeep), maxKeep)
		rs.kept.Add(key, keptReport{r, time.Now().Add(keep)})
		time.AfterFunc(keep, func() {
			if kept, _ := rs.kept.Peek(key); !time.Now().Before(kept.until) {
				rs.kept.Remove(key)
			}
		})
	}
	return r, err
}

func (rs *reports) build(ctx context.Context, opts report.Options) (*report.Report, error) {
	source, done, err := rs.opts.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	return report.Build(ctx, source, opts)
}
