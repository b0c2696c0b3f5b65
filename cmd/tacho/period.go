package main

import (
	"time"

	"github.com/spf13/cobra"

	"tacho/report/period"
	"tacho/store/record"
)

// addPeriodFlags adds --since, --from and --to.
func addPeriodFlags(cmd *cobra.Command, byDefault string) *period.Query {
	q := &period.Query{Prefix: "--"}
	cmd.Flags().StringVar(&q.Since, "since", "", "start this `TIME` ago, like 36h or 2w (default "+byDefault+")")
	cmd.Flags().StringVar(&q.From, "from", "",
		"start at this `TIME`, like 2026-03-02 or \"2026-03-02 14:00\"; local unless it has a zone")
	cmd.Flags().StringVar(&q.To, "to", "", "end before this `TIME` (default now)")
	return q
}

func spanOf(q *period.Query) (record.Span, error) {
	span, err := q.Span(time.Now())
	if err != nil {
		return span, usageError(err)
	}
	return span, nil
}
