package main

import (
	"cmp"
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
		Use:     "import FILE",
		Short:   "Add requests from a JSONL file, all or none",
		Long:    "Reads what `tacho export` writes; - is standard input. A line needs only id, started_at and latency_ms.\nRequests whose id is already there are skipped.",
		Example: "  tacho import requests.jsonl\n  ssh gpu1 tacho export | tacho import -",
		Args:    cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, cfg *config.Config, args []string) (err error) {
			file := io.ReadCloser(os.Stdin)
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return fmt.Errorf("%w; name a file that `tacho export` wrote", err)
				}
			}
			defer file.Close()
			db, err := store.Create(cmd.Context(), string(cfg.DB))
			if err != nil {
				return err
			}
			defer db.Close()
			reader := exchange.Reader{ParseTime: period.ParseTime}
			var read, added int64
			if err := db.Load(cmd.Context(), func(l *store.Loader) (err error) {
				if read, added, err = importRequests(l, &reader, file); err != nil {
					return fmt.Errorf("%s, %w. Nothing was imported", args[0], err)
				}
				return nil
			}); err != nil {
				return err
			}
			if len(reader.Unknown) > 0 {
				fmt.Fprintf(os.Stderr, "Skipped keys that are no part of a record: %q\n", slices.Sorted(maps.Keys(reader.Unknown)))
			}
			fmt.Printf("Imported %s into %s; %s had an id that was already there.\n", unit.Of(added, "request"), db.Path(), unit.Count(read-added))
			return nil
		}),
	}
	dbFlag(cmd)
	return cmd
}

// importRequests takes each upstream to have been watched from its first imported
// start to its last end.
func importRequests(l *store.Loader, reader *exchange.Reader, from io.Reader) (read, added int64, err error) {
	watched := map[string]record.Span{}
	err = reader.Read(from, func(r *record.Request) {
		if read++; !l.Request(r) {
			return
		}
		added++
		upstream, span := cmp.Or(r.Upstream, record.DefaultUpstream), r.Span()
		if was, ok := watched[upstream]; ok {
			span = span.Cover(was)
		}
		watched[upstream] = span
	})
	for upstream, span := range watched {
		l.Uptime("import", record.Uptime{Upstream: upstream, Span: span})
	}
	return read, added, err
}
