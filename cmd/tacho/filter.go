package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tacho/internal/person"
	"tacho/internal/question"
	"tacho/internal/search"
	"tacho/report"
	"tacho/report/unit"
	"tacho/store"
	"tacho/store/record"
)

// addFilterFlags adds --client, --user, --model and --upstream. Only the flag filters: the setting
// of the same name, as in TACHO_UPSTREAM, says where to forward to.
func addFilterFlags(cmd *cobra.Command, verb string) *report.Filter {
	f := &report.Filter{}
	usage := func(what string) string { return verb + " only the requests " + what + " `NAME`, or a part of it" }
	cmd.Flags().StringVar(&f.Client, "client", "", usage("from the client of this"))
	cmd.Flags().StringVar(&f.User, "user", "", usage("for the person of this")+"; or the e-mail or id behind a hash")
	cmd.Flags().StringVar(&f.Model, "model", "", usage("to the model of this"))
	cmd.Flags().StringVar(&f.Upstream, "upstream", "", usage("to the upstream of this"))
	return f
}

func addConversationFlag(cmd *cobra.Command, f *report.Filter, verb string) {
	cmd.Flags().StringVar(&f.Conversation, "conversation", "",
		verb+" only the turns of the conversation with this `ID`, as records give it")
}

// narrowed returns opts, which has its span, with the filter in it.
func narrowed(ctx context.Context, db *store.Set, opts report.Options, f *report.Filter) (report.Options, error) {
	user, err := person.Stored(ctx, db, opts.Span, f.User)
	if errors.Is(err, person.ErrSeveralHashes) {
		return opts, usagef("--%w", err)
	}
	if err == nil {
		err = warnOfMissingKey(ctx, db, opts.Span, user)
	}
	opts.Client = f.Client
	opts.User = user
	opts.Model = f.Model
	opts.Upstream = f.Upstream
	opts.Conversation = strings.TrimSpace(f.Conversation)
	return opts, err
}

// warnOfMissingKey is only a warning, as user may be a part of a name that is stored as given.
func warnOfMissingKey(ctx context.Context, db *store.Set, span record.Span, user string) error {
	if _, hashed := record.UserHash(user); hashed || user == "" || !db.LacksHashKey() {
		return nil
	}
	stored, err := db.StoredUsers(ctx, span, user)
	if err == nil && len(stored) == 0 {
		fmt.Fprintln(os.Stderr, "--user: a central store does not hold the key to its hashes. To find a hashed "+
			"person by name, set hash_key or TACHO_HASH_KEY as on the hosts.")
	}
	return err
}

func buildFilteredReport(ctx context.Context, db *store.Set, opts report.Options) (*report.Report, error) {
	r, err := report.Build(ctx, db, opts)
	if errors.Is(err, report.ErrAmbiguous) {
		return nil, usagef("--%w", err)
	}
	return r, err
}

// asUsageError blames the flags, where the question is at fault.
func asUsageError(err error) error {
	if _, refused := errors.AsType[question.Refusal](err); refused {
		return usageError(err)
	}
	return err
}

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
