package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"tacho/cmd/internal/telemetry"
	"tacho/cmd/internal/weekly"
	"tacho/proxy"
	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

// Besides the database, what serve measures can go to Prometheus, to an OTLP
// collector and, on a schedule, to a folder and a webhook.

// A sink is the writer, with the metrics beside it. They keep their panics to
// themselves, so the writer gets every record.
type sink struct {
	*store.Writer
	metrics *telemetry.Metrics
}

func (s sink) Request(r *record.Request) {
	s.metrics.Request(r)
	s.Writer.Request(r)
}

func (s sink) GPUSample(sample record.GPUSample) {
	s.metrics.GPUSample(sample)
	s.Writer.GPUSample(sample)
}

func (s *service) newMetrics() *telemetry.Metrics {
	opts := s.cfg.ReportOptions()
	return telemetry.NewMetrics(telemetry.MetricsOptions{
		Rules: opts.Rules, Health: s.sink.Health, Log: s.log,
		InFlight: func() map[string]int {
			counts := map[string]int{}
			for _, r := range s.routes {
				counts[r.Name] = r.proxy.InFlight()
			}
			return counts
		},
		Capabilities: func(ctx context.Context, models []record.Served) map[record.Served]float64 {
			// Without the database, the configured ones still hold.
			facts := &record.Facts{}
			if db, err := store.Open(ctx, s.dbPath); err == nil {
				defer db.Close()
				now := time.Now()
				if read, err := db.Background(ctx, record.Span{From: now, To: now}); err == nil {
					facts = read
				}
			}
			return report.CapabilitiesFrom(&opts, facts, models)
		},
	})
}

func (s *service) startHabits(ctx context.Context) {
	keep := func(name string, deliver func(context.Context, *report.Report) error) {
		scheduler := &weekly.Scheduler{
			Name:     name,
			Deliver:  deliver,
			Schedule: s.cfg.ReportSchedule.Schedule(),
			DB:       s.dbPath,
			Report:   s.cfg.ReportOptions(),
			Log:      s.log,
		}
		s.habits.Go(func() { scheduler.Run(ctx) })
	}
	if s.cfg.ReportFolder != "" {
		keep("folder", s.fileReport)
	}
	if to := s.cfg.WebhookURL.URL; to != nil {
		transport := proxy.NewTransport(s.rootCAs)
		transport.Proxy = http.ProxyFromEnvironment
		keep("webhook", weekly.Webhook(to, s.cfg.WebhookFormat == "slack", transport))
	}
}

func (s *service) fileReport(_ context.Context, r *report.Report) error {
	folder, format := string(s.cfg.ReportFolder), cmp.Or(s.cfg.ReportFormat, "html")
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return fmt.Errorf("report_folder: %w", err)
	}
	name := "tacho-" + r.Period.To.In(r.Zone).Format("2006-01-02-150405") + "." + cmp.Or(map[string]string{"markdown": "md", "text": "txt"}[format], format)
	// Rendering comes first, so that a panic in it leaves no partial file.
	var page bytes.Buffer
	if err := render(&page, r, format, false); err != nil {
		return err
	}
	return writeFile(filepath.Join(folder, name), func(w io.Writer) error {
		_, err := page.WriteTo(w)
		return err
	})
}
