package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/store"
	"tacho/store/exchange"
	"tacho/store/record"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write the recorded requests, oldest first",
		Example: "  tacho export --since 1h | jq .latency_ms\n  tacho export --out requests.csv",
		Args:    cobra.NoArgs,
	}
	dbFlag(cmd)
	period, out := addPeriodFlags(cmd, "all"), addOutputFlags(cmd, exchange.Formats()...)

	cmd.RunE = action(func(cmd *cobra.Command, cfg *config.Config, _ []string) (err error) {
		span := record.AllTime()
		if !period.Empty() {
			if period.Since == "" {
				period.From = cmp.Or(period.From, "1970-01-01T00:00:00Z")
			}
			if span, err = spanOf(period); err != nil {
				return err
			}
		}
		if err := out.check(string(cfg.DB)); err != nil {
			return err
		}
		db, err := store.Open(cmd.Context(), string(cfg.DB))
		if err != nil {
			return err
		}
		defer db.Close()
		rules := cfg.ReportOptions().Rules
		return out.write(func(w io.Writer) error {
			format := exchange.New(out.format, w)
			err := db.Requests(cmd.Context(), span, func(r *record.Request) error {
				r.Client = rules.Name(r)
				return format.Write(r)
			})
			return cmp.Or(err, format.Close())
		})
	})
	return cmd
}
