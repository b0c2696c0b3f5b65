package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tacho/report"
	"tacho/report/view"
)

func explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "explain [KIND...]",
		Short:     "Say what a finding means, what to change on each server, and how to check that it worked",
		Long:      "Prints the manual's entries on those kinds of finding, or all of them.",
		Example:   "  tacho explain saturated\n  tacho explain cap_too_tight runaway",
		ValidArgs: report.Kinds(),
		RunE: func(_ *cobra.Command, kinds []string) error {
			for _, kind := range kinds {
				if !slices.Contains(report.Kinds(), kind) {
					return usagef("%q is no kind of finding; there are %s", kind, strings.Join(report.Kinds(), ", "))
				}
			}
			return withExitStatus(view.TextOf(os.Stdout, view.Manual(kinds...), wantsColour(os.Stdout)))
		},
	}
}
