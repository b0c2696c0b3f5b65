package weekly

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"tacho/report"
	"tacho/report/view"
)

const webhookTimeout = 30 * time.Second

// A summary is the body of a plain JSON webhook. Its keys are the report's.
type summary struct {
	Text        string               `json:"text"`
	Host        string               `json:"host"`
	Schema      int                  `json:"schema"`
	Period      report.Period        `json:"period"`
	Totals      report.Totals        `json:"totals"`
	Capped      report.Capped        `json:"capped"`
	Utilization []report.Utilization `json:"utilization"`
	Findings    []report.Finding     `json:"findings"`
	NotMeasured []report.Gap         `json:"not_measured"`
}

// Webhook posts a report's summary, as plain JSON or in Slack's format.
func Webhook(to *url.URL, slack bool, transport http.RoundTripper) DeliverFunc {
	// A redirect would turn the POST into a GET, and its success would be a lie.
	client := &http.Client{
		Transport:     transport,
		Timeout:       webhookTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context, r *report.Report) error {
		body, err := encode(r, slack)
		if err != nil {
			return err
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
		if err != nil {
			return errors.New("webhook_url is not valid")
		}
		req.Header.Set("Content-Type", "application/json")
		resp, err := client.Do(req)
		if err != nil {
			return errors.Unwrap(err) // without the URL, which is a secret
		}
		defer resp.Body.Close()
		if resp.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("the webhook answered %d; check webhook_url and webhook_format", resp.StatusCode)
		}
		return nil
	}
}

func encode(r *report.Report, slack bool) ([]byte, error) {
	host, _ := os.Hostname() // the summary reads well enough without
	text := strings.TrimSpace("tacho report for "+host) + " · " + view.Summary(r)
	if !slack {
		return json.Marshal(summary{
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
	// So a client's name can neither ping a channel nor format the message.
	return json.Marshal(struct {
		Text   string `json:"text"`
		Markup bool   `json:"mrkdwn"`
	}{Text: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)})
}
