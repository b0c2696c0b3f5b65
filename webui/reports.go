package webui

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"tacho/internal/interval"
	"tacho/report"
	"tacho/report/period"
	"tacho/store/record"
)

// keptReports leaves room for a visitor to move between a few periods and filters. A report holds
// no requests, but it does hold its period's histograms for each kind of request.
const keptReports = 4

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
	opts *Options
	kept *cache[reportKey, keptReport]
}

type keptReport struct {
	*report.Report
	scope reportScope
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

func newReports(opts *Options, building *semaphore.Weighted) *reports {
	return &reports{opts: opts, kept: newCache[reportKey, keptReport](building, keptReports)}
}

func (rs *reports) of(ctx context.Context, scope reportScope) (*report.Report, error) {
	if kept, ok := rs.kept.find(func(k keptReport) bool { return k.answers(scope) }); ok {
		return kept.Report, nil
	}
	kept, err := rs.kept.of(ctx, scope.key, func() (keptReport, error) {
		r, err := analyse(ctx, rs.opts, scope, func(source Source, opts report.Options) (*report.Report, error) {
			return report.Build(ctx, source, opts)
		})
		return keptReport{Report: r, scope: scope}, err
	})
	return kept.Report, err
}

// An analysis makes a report or the like. Its options have the period and the filter.
type analysis[T any] func(Source, report.Options) (T, error)

func analyse[T any](ctx context.Context, ui *Options, scope reportScope, build analysis[T]) (none T, _ error) {
	source, done, err := ui.Open(ctx)
	if err != nil {
		return none, err
	}
	defer done()
	opts := ui.Report
	opts.Span = scope.span
	opts.Client = scope.key.filter.Client
	opts.User = scope.key.filter.User
	opts.Model = scope.key.filter.Model
	opts.Upstream = scope.key.filter.Upstream
	opts.Conversation = scope.key.filter.Conversation
	result, err := build(source, opts)
	if errors.Is(err, report.ErrAmbiguous) {
		return none, badRequest("%v", err)
	}
	return result, err
}

// newStudies returns a cache for [study], which takes turns with the reports.
func newStudies[T any](s *Server) *cache[string, T] {
	return newCache[string, T](s.building, keptReports)
}

// study returns what build makes of a visit's period and filter, kept by its path and query string.
// A page may ask for more than the API does with the same parameters, such as the scales of a chart.
func study[T any](s *Server, v *visit, kept *cache[string, T], build analysis[T]) (T, error) {
	return kept.of(v.ctx, v.Path()+"?"+v.query.Encode(), func() (T, error) {
		return analyse(v.ctx, &s.opts, v.reportScope(), build)
	})
}
