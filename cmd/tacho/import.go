package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/report/period"
	"tacho/report/unit"
	"tacho/store"
	"tacho/store/exchange"
	"tacho/store/record"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Add requests from a JSONL file, all or none",
		Long: "Reads what `tacho export` writes; - is standard input. " +
			"A line needs only id, started_at and latency_ms.\n" +
			"Requests whose id is already there are skipped.",
		Example: "  tacho import requests.jsonl\n  ssh gpu1 tacho export | tacho import -",
		Args:    cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, cfg *config.Config, args []string) error {
			return importFile(cmd.Context(), args[0], string(cfg.DB))
		}),
	}
	dbFlag(cmd)
	return cmd
}

func importFile(ctx context.Context, name, database string) error {
	if _, err := os.Stat(name); err != nil && name != "-" {
		return fmt.Errorf("%w; name a file that `tacho export` wrote", err)
	}
	reader := exchange.Reader{ParseTime: period.ParseTime}
	var odd oddOutcomes
	imported, err := store.Import(ctx, database, func(ctx context.Context, add func(*record.Request)) error {
		input := openInput(ctx, name)
		defer input.Close()
		err := reader.Read(input, func(r *record.Request) {
			odd.add(r.Outcome)
			add(r)
		})
		if err != nil {
			return fmt.Errorf("%s, %w", name, err)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w. Nothing was imported", cmp.Or(context.Cause(ctx), err))
	}
	if len(reader.Unknown) > 0 {
		keys := slices.Sorted(maps.Keys(reader.Unknown))
		fmt.Fprintf(os.Stderr, "Skipped keys that are no part of a record: %q\n", keys)
	}
	if odd.count > 0 {
		fmt.Fprintf(os.Stderr, "Reports will not count as failed %s with an outcome such as %q. "+
			"tacho knows ok, client_left, rejected, upstream_error and shutdown.\n",
			unit.Of(odd.count, "request"), odd.example)
	}
	fmt.Printf("Imported %s into %s; %s had an id that was already there.\n",
		unit.Of(imported.Added, "request"), imported.Path, unit.Count(imported.Skipped))
	if err := rollUp(ctx, imported.Path); err != nil {
		fmt.Fprintf(os.Stderr, "Reports will be slower until `tacho serve` has summed the requests up: %v\n", err)
	}
	return nil
}

// oddOutcomes counts the outcomes that tacho has no meaning for, such as another log's "error".
type oddOutcomes struct {
	count   int64
	example record.Outcome
}

func (o *oddOutcomes) add(outcome record.Outcome) {
	switch outcome {
	case "", record.OK, record.ClientLeft, record.Rejected, record.UpstreamError, record.Shutdown:
	default:
		o.count++
		o.example = cmp.Or(o.example, outcome)
	}
}

func rollUp(ctx context.Context, path string) error {
	db, err := store.OpenExisting(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.RollUp(ctx)
}

// openInput returns a reader of the file, or of standard input for "-", that fails
// when ctx ends. Opening or reading a pipe cannot itself be interrupted.
func openInput(ctx context.Context, name string) io.ReadCloser {
	from, to := io.Pipe()
	context.AfterFunc(ctx, func() { to.CloseWithError(context.Cause(ctx)) })
	go func() { to.CloseWithError(copyInput(to, name)) }()
	return from
}

func copyInput(to io.Writer, name string) (err error) {
	file := io.ReadCloser(os.Stdin)
	if name != "-" {
		file, err = os.Open(name)
		if err != nil {
			return err
		}
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
