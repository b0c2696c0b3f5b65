package main

import (
	"cmp"
	"io"
	"os"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/report/period"
	"tacho/store/exchange"
	"tacho/store/record"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the recorded requests, oldest first",
		Example: `  tacho export --since 1h | jq .latency_ms
  tacho export --out requests.csv
  tacho export --db gpu1.db --db gpu2.db --out fleet.parquet`,
		Args: cobra.NoArgs,
	}
	databasesFlag(cmd)
	asked := addPeriodFlags(cmd, "all")
	out := addOutputFlags(cmd, exchange.Formats()...)
	filter := addFilterFlags(cmd, "write")
	addConversationFlag(cmd, filter, "write")

	cmd.RunE = action(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
		span, err := exportedSpan(asked)
		if err != nil {
			return err
		}
		if err := out.check(databaseNames(cmd, cfg)...); err != nil {
			return err
		}
		if out.format == "parquet" && out.toStdout() && isTerminal(os.Stdout) {
			return usagef("Parquet is not for a terminal; add --out requests.parquet")
		}
		db, err := openDatabases(cmd, cfg, out)
		if err != nil {
			return err
		}
		defer db.Close()
		opts := cfg.ReportOptions()
		opts.Span = span
		if opts, err = narrowed(cmd.Context(), db.Set, opts, filter); err != nil {
			return err
		}
		each, err := requestsOf(cmd.Context(), db.Set, opts)
		if err != nil {
			return err
		}
		return out.write(func(w io.Writer) error {
			format := exchange.New(out.format, w)
			err := each(func(r *record.Request) error {
				r.Client = opts.Rules.Name(r)
				return format.Write(r)
			})
			if err != nil {
				// Closing the format would make a part look like the whole.
				return err
			}
			return format.Close()
		})
	})
	return cmd
}

// exportedSpan starts at the first record unless told otherwise, where a report takes the last week.
func exportedSpan(asked *period.Query) (record.Span, error) {
	if asked.Empty() {
		return record.AllTime(), nil
	}
	if asked.Since == "" {
		asked.From = cmp.Or(asked.From, "1970-01-01T00:00:00Z")
	}
	return spanOf(asked)
}
