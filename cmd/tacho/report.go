package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/report"
	"tacho/report/view"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Say how the hardware was used, which answers were cut, and what to change",
		Example: `  tacho report
  tacho report --since 24h --client summariser
  tacho report --out week.html
  tacho report --fail-on cap_too_tight,saturated`,
		Args: cobra.NoArgs,
	}
	databasesFlag(cmd)
	period := addPeriodFlags(cmd, "7d")
	out := addOutputFlags(cmd, reportFormats()...)
	filter := addFilterFlags(cmd, "count")
	addConversationFlag(cmd, filter, "count")
	cmd.Flags().String("capability", "", "the server's peak total `TOK_PER_S`, instead of a calibration's")
	strict := cmd.Flags().Bool("strict", false,
		"exit with 3 if part of the environment is missing, or records were lost")
	failOn := cmd.Flags().StringSlice("fail-on", nil, "exit with 3 on a finding of these `KINDS`, or of any")

	cmd.RunE = action(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
		fatal, err := findingKinds(*failOn)
		if err != nil {
			return err
		}
		opts := cfg.ReportOptions()
		if opts.Span, err = spanOf(period); err != nil {
			return err
		}
		db, err := openDatabases(cmd, cfg, out)
		if err != nil {
			return err
		}
		defer db.Close()
		if opts, err = narrowed(cmd.Context(), db.Set, opts, filter); err != nil {
			return err
		}
		r, err := buildFilteredReport(cmd.Context(), db.Set, opts)
		if err != nil {
			return err
		}
		if err := show(out, r, view.ReportDocument(r)); err != nil {
			return err
		}
		return tripped(r, fatal, *strict)
	})
	return cmd
}

func findingKinds(names []string) (kinds []string, _ error) {
	for _, name := range names {
		if strings.EqualFold(name, "any") {
			kinds = append(kinds, report.Kinds()...)
			continue
		}
		kind, err := config.FindingKind(name)
		if err != nil {
			return nil, usagef("--fail-on: %w, or any", err)
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}

func tripped(r *report.Report, fatal []string, strict bool) error {
	var reasons []string
	for _, f := range r.Findings {
		reason := "--fail-on " + f.Kind + "."
		if slices.Contains(fatal, f.Kind) && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	if missing := r.Incomplete(); strict && len(missing) > 0 {
		reasons = append(reasons, "--strict. Not measured: "+strings.Join(missing, " "))
	}
	if len(reasons) == 0 {
		return nil
	}
	return exitError{status: exitTripped, error: errors.New("tripped by " + strings.Join(reasons, " "))}
}
