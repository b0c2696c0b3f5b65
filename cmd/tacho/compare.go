package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/internal/question"
	"tacho/report"
	"tacho/report/view"
	"tacho/store"
)

func compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare",
		Short: "Say whether a change helped: the server before a moment and after it, like for like",
		Long: "Splits the period at a moment: by default, its latest change of environment or note.\n" +
			"With --at or --note and no period, it takes up to a week on each side.",
		Example: `  tacho compare
  tacho compare --note 3
  tacho compare --at "yesterday 14:00" --client chat`,
		Args: cobra.NoArgs,
	}
	databasesFlag(cmd)
	asked := question.Compare{Period: addPeriodFlags(cmd, "7d")}
	cmd.Flags().StringVar(&asked.At, "at", "", "split at this `TIME`, like \"2026-03-02 14:00\" or \"3d ago\"")
	cmd.Flags().StringVar(&asked.Note, "note", "", "split at the note of this `NUMBER`")
	filter := addFilterFlags(cmd, "compare")
	out := addOutputFlags(cmd, reportFormats()...)

	cmd.RunE = action(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
		if err := refuseEmpty(cmd, "at", "note"); err != nil {
			return err
		}
		db, err := openDatabases(cmd, cfg, out)
		if err != nil {
			return err
		}
		defer db.Close()
		r, err := buildComparison(cmd.Context(), db.Set, cfg.ReportOptions(), &asked, filter)
		if err != nil {
			return asUsageError(err)
		}
		return show(out, r, view.CompareDocument(r))
	})
	return cmd
}

func buildComparison(
	ctx context.Context, db *store.Set, opts report.Options, asked *question.Compare, filter *report.Filter,
) (*report.CompareReport, error) {
	span, split, err := asked.Locate(ctx, db, time.Now())
	if err != nil {
		return nil, err
	}
	opts.Span = span
	if opts, err = narrowed(ctx, db, opts, filter); err != nil {
		return nil, err
	}
	return asked.Answer(ctx, db, opts, split)
}
