package weekly

import (
	"context"
	"os"
	"strings"

	"tacho/cmd/internal/webhook"
	"tacho/report"
	"tacho/report/view"
)

// A summary is the body of a plain JSON webhook. Its keys are the report's.
type summary struct {
	Text        webhook.Text         `json:"text"`
	Host        string               `json:"host"`
	Schema      int                  `json:"schema"`
	Period      report.Period        `json:"period"`
	Totals      report.Totals        `json:"totals"`
	Capped      report.Capped        `json:"capped"`
	Utilization []report.Utilization `json:"utilization"`
	Findings    []report.Finding     `json:"findings"`
	NotMeasured []report.Gap         `json:"not_measured"`
}

// Webhook posts a report's summary.
func Webhook(to *webhook.Sender) DeliverFunc {
	return func(ctx context.Context, r *report.Report) error {
		host, _ := os.Hostname() // the summary reads well enough without
		text := webhook.Text(strings.TrimSpace("tacho report for "+host) + " · " + view.Summary(r))
		return to.Post(ctx, text, summary{
			Text:        text,
			Host:        host,
			Schema:      r.Schema,
			Period:      r.Period,
			Totals:      r.Totals,
			Capped:      r.Capped,
			Utilization: r.Utilization,
			Findings:    r.Findings,
			NotMeasured: r.NotMeasured,
		})
	}
}
