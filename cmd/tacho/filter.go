package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"tacho/internal/person"
	"tacho/report"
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
