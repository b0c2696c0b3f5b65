package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"tacho/internal/search"
	"tacho/report"
	"tacho/report/unit"
	"tacho/store"
	"tacho/store/record"
)

type requestVisitor = func(*record.Request) error

// requestsOf returns a scan of every row in the period or, with a filter, of the requests
// that its report counts.
func requestsOf(ctx context.Context, db *store.Set, opts report.Options) (func(requestVisitor) error, error) {
	q := record.Query{
		Span:         opts.Span,
		Rules:        opts.Rules,
		Upstream:     opts.Upstream,
		Client:       opts.Client,
		User:         opts.User,
		Model:        opts.Model,
		Conversation: opts.Conversation,
	}
	if !search.HasNames(q) && q.Conversation == "" {
		return func(visit requestVisitor) error { return db.Requests(ctx, opts.Span, visit) }, nil
	}
	whole, err := search.NamesMatch(ctx, db, q)
	if err != nil {
		return nil, err
	}
	if !whole {
		names, err := fullNames(ctx, db, opts)
		if err != nil {
			return nil, err
		}
		q.Upstream = names.Upstream
		q.Client = names.Client
		q.User = names.User
		q.Model = names.Model
	}
	matches, err := search.New(ctx, db, q, search.Order{Column: search.ByTime})
	if err != nil {
		return nil, err
	}
	return func(visit requestVisitor) error {
		var found bool
		err := matches.Each(ctx, func(r *record.Request) error {
			found = true
			return visit(r)
		})
		if err == nil && !found && whole && q.Conversation != "" {
			fmt.Fprintf(os.Stderr, "Not exported: no request in this period and filter is of the conversation %q.\n",
				q.Conversation)
		}
		return err
	}, nil
}

// fullNames asks the report what parts of names stand for, and warns of any that stand for none.
func fullNames(ctx context.Context, db *store.Set, opts report.Options) (report.Filter, error) {
	// An export may cover all time, which a report would draw.
	var err error
	if opts.Span, err = recordedPart(ctx, db, opts.Span); err != nil {
		return report.Filter{}, err
	}
	r, err := buildFilteredReport(ctx, db, opts)
	if err != nil {
		return report.Filter{}, err
	}
	for _, gap := range r.NotMeasured {
		if gap.Kind == "filter" {
			fmt.Fprintln(os.Stderr, "Not exported:", unit.Plain(gap.Message))
		}
	}
	return r.Filter, nil
}

// recordedPart returns the part of span from its first request to its last, or its first moment if it has none.
func recordedPart(ctx context.Context, db *store.Set, span record.Span) (record.Span, error) {
	errFound := errors.New("found")
	first, last := span.From, span.From
	noteIn := func(at *time.Time) requestVisitor {
		return func(r *record.Request) error {
			*at = r.StartedAt
			return errFound
		}
	}
	if err := db.Requests(ctx, span, noteIn(&first), "started_at"); err != nil && !errors.Is(err, errFound) {
		return span, err
	}
	if err := db.Latest(ctx, span, noteIn(&last), "started_at"); err != nil && !errors.Is(err, errFound) {
		return span, err
	}
	return record.Span{From: first, To: last.Add(time.Microsecond)}, nil
}
