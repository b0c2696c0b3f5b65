package main

import (
	"io"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/report"
	"tacho/report/view"
	"tacho/store"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Say how the hardware was used, which answers were cut, and what to change",
		Example: "  tacho report\n  tacho report --since 24h --client summariser\n  tacho report --capability 339 --format json",
		Args:    cobra.NoArgs,
	}
	dbFlag(cmd)
	period, out := addPeriodFlags(cmd, "7d"), addOutputFlags(cmd, "text", "json")
	client := cmd.Flags().String("client", "", "count only this client's requests, by the `NAME` in the report")
	model := cmd.Flags().String("model", "", "count only requests to the model of this `NAME`")
	cmd.Flags().String("capability", "", "the server's peak total `TOK_PER_S`, instead of a calibration's")

	cmd.RunE = action(func(cmd *cobra.Command, cfg *config.Config, _ []string) (err error) {
		opts := cfg.ReportOptions()
		opts.Client, opts.Model = *client, *model
		if opts.Span, err = spanOf(period); err != nil {
			return err
		}
		if err := out.check(string(cfg.DB)); err != nil {
			return err
		}
		db, err := store.Open(cmd.Context(), string(cfg.DB))
		if err != nil {
			return err
		}
		defer db.Close()
		r, err := report.Build(cmd.Context(), db, opts)
		if err != nil {
			return err
		}
		return out.write(func(w io.Writer) error { return render(w, r, out.format, out.colour()) })
	})
	return cmd
}

func render(w io.Writer, r *report.Report, format string, colour bool) error {
	if format == "json" {
		return writeJSON(w, r)
	}
	return view.Text(w, r, colour)
}
