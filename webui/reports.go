package webui

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"tacho/internal/interval"
	"tacho/report"
	"tacho/report/period"
	"tacho/store/record"
)

const (
	// A report is kept for this many times as long as it took to build. So a small
	// database is always fresh, and reloading a large one takes little CPU.
	keepFactor       = 60
	minKeep, maxKeep = 500 * time.Millisecond, 5 * time.Minute
	// keptReports is few. A report holds no requests, but it does hold its period's histograms
	// for each kind of request, and rollups make another one quick to build.
	keptReports = 2
)

// A reportScope says which report is wanted.
type reportScope struct {
	span record.Span
	key  reportKey
}

// A reportKey is a scope as it was typed. So "the last 7 days" stays one key while time passes.
type reportKey struct {
	period period.Query
	filter report.Filter
}

func (v *visit) reportScope() reportScope {
	get := v.query.Get
	filter := report.Filter{
		Client:       get("client"),
		User:         get("user"),
		Model:        get("model"),
		Upstream:     get("upstream"),
		Conversation: get("conversation"),
	}
	return reportScope{span: v.span, key: reportKey{period: periodOf(v.query), filter: filter}}
}

// during returns the scope with another period.
func (s reportScope) during(span record.Span) reportScope {
	s.span = span
	s.key.period = period.Query{From: span.From.Format(time.RFC3339Nano), To: span.To.Format(time.RFC3339Nano)}
	return s
}

// reports builds one report at a time, and keeps the last few.
type reports struct {
	opts     *Options
	building *semaphore.Weighted
	kept     *lru.Cache[reportKey, keptReport]
}

type keptReport struct {
	*report.Report
	scope reportScope
	until time.Time
}

// answers also knows a report by its exact period and full names, as its findings' links
// and a list's cursors give them.
func (k keptReport) answers(scope reportScope) bool {
	if k.scope.key == scope.key {
		return true
	}
	sameFilter := scope.key.filter == k.scope.key.filter || scope.key.filter == k.Filter
	return sameFilter && interval.Of(k.scope.span) == interval.Of(scope.span)
}

func newReports(opts *Options) *reports {
	kept, _ := lru.New[reportKey, keptReport](keptReports) // it fails only for a size below 1
	return &reports{opts: opts, building: semaphore.NewWeighted(1), kept: kept}
}

func (rs *reports) fresh(scope reportScope) *report.Report {
	for _, kept := range rs.kept.Values() {
		if kept.answers(scope) && time.Now().Before(kept.until) {
			rs.kept.Get(kept.scope.key) // which marks it as used
			return kept.Report
		}
	}
	return nil
}

func (rs *reports) of(ctx context.Context, scope reportScope) (*report.Report, error) {
	if r := rs.fresh(scope); r != nil {
		return r, nil
	}
	if err := awaitTurn(ctx, rs.building); err != nil {
		return nil, err
	}
	defer rs.building.Release(1)
	if r := rs.fresh(scope); r != nil {
		return r, nil
	}
	rs.kept.Remove(scope.key)
	start := time.Now()
	r, err := rs.build(ctx, scope)
	if errors.Is(err, report.ErrAmbiguous) {
		return nil, badRequest("%v", err)
	}
	if err != nil {
		return nil, err
	}
	keep := min(max(keepFactor*time.Since(start), minKeep), maxKeep)
	rs.kept.Add(scope.key, keptReport{Report: r, scope: scope, until: time.Now().Add(keep)})
	// A UI that nobody looks at gives the memory back.
	time.AfterFunc(keep, func() {
		if kept, _ := rs.kept.Peek(scope.key); !time.Now().Before(kept.until) {
			rs.kept.Remove(scope.key)
		}
	})
	return r, nil
}

func (rs *reports) build(ctx context.Context, scope reportScope) (*report.Report, error) {
	source, done, err := rs.opts.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	opts := rs.opts.Report
	opts.Span = scope.span
	opts.Client = scope.key.filter.Client
	opts.User = scope.key.filter.User
	opts.Model = scope.key.filter.Model
	opts.Upstream = scope.key.filter.Upstream
	opts.Conversation = scope.key.filter.Conversation
	return report.Build(ctx, source, opts)
}
