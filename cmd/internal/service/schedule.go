package service

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"tacho/cmd/internal/webhook"
	"tacho/cmd/internal/weekly"
	"tacho/proxy"
	"tacho/report"
)

// startSchedule sends the report to the folder and the webhook until ctx ends.
func (s *Service) startSchedule(ctx context.Context) {
	if s.cfg.ReportFolder != "" {
		s.startScheduler(ctx, "folder", s.deliverToFolder)
	}
	if to := s.cfg.WebhookURL.URL; to != nil {
		s.startScheduler(ctx, "webhook", weekly.Webhook(s.newWebhook("webhook", to, s.cfg.WebhookFormat)))
	}
}

func (s *Service) newWebhook(setting string, to *url.URL, format string) *webhook.Sender {
	transport := proxy.NewTransport(s.rootCAs)
	transport.Proxy = http.ProxyFromEnvironment
	return &webhook.Sender{Setting: setting, URL: to, Slack: format == "slack", Transport: transport}
}

func (s *Service) startScheduler(ctx context.Context, name string, deliver weekly.DeliverFunc) {
	scheduler := &weekly.Scheduler{
		Name:     name,
		Deliver:  deliver,
		Schedule: s.cfg.ReportSchedule.Schedule(),
		DB:       s.dbPath,
		Report:   s.cfg.ReportOptions(),
		Log:      s.log,
	}
	s.background.Go(func() { scheduler.Run(ctx) })
}

func (s *Service) deliverToFolder(_ context.Context, r *report.Report) error {
	folder := string(s.cfg.ReportFolder)
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return fmt.Errorf("report_folder: %w", err)
	}
	format := cmp.Or(s.cfg.ReportFormat, "html")
	due := r.Period.To.In(r.Zone).Format("2006-01-02-150405")
	name := "tacho-" + due + extension(format)
	return s.opts.SaveReport(filepath.Join(folder, name), r, format)
}

func extension(format string) string {
	switch format {
	case "markdown":
		return ".md"
	case "text":
		return ".txt"
	}
	return "." + format
}
