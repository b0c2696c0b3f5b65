package service

import (
	"context"
	"time"

	"tacho/cmd/internal/alert"
	"tacho/cmd/internal/telemetry"
	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

// A fanOut takes all that the proxies and the GPUs give, for the writer, the alerts and
// the exporters to Prometheus and OTLP. Those keep their panics to themselves, so the
// writer gets every record.
type fanOut struct {
	*store.Writer
	metrics *telemetry.Metrics
	spans   *telemetry.Spans // nil unless asked for
	alerts  *alert.Alerter   // likewise
}

func (f fanOut) Request(r *record.Request) {
	f.metrics.Request(r)
	f.Writer.Request(r)
	if f.alerts != nil {
		f.alerts.Request(r)
	}
}

func (f fanOut) ServerSample(sample record.ServerSample) {
	f.Writer.ServerSample(sample)
	if f.alerts != nil {
		f.alerts.ServerSample(sample)
	}
}

func (f fanOut) Traits(traits []record.Trait) {
	if f.alerts != nil {
		f.alerts.Traits(traits)
	}
	f.Writer.Traits(traits)
}

func (f fanOut) GPUSample(sample record.GPUSample) {
	f.metrics.GPUSample(sample)
	f.Writer.GPUSample(sample)
}

// trace is the way to the spans, or nil. They need a request's trace context,
// which no record holds.
func (f fanOut) trace() func(r *record.Request, traceparent, tracestate string) {
	if f.spans == nil {
		return nil
	}
	return f.spans.Request
}

func (f fanOut) closeSpans() {
	if f.spans != nil {
		f.spans.Close()
	}
}

func (s *Service) newMetrics() *telemetry.Metrics {
	opts := s.cfg.ReportOptions()
	return telemetry.NewMetrics(telemetry.MetricsOptions{
		Rules:    opts.Rules,
		Health:   s.records.Health,
		InFlight: s.inFlight,
		Capabilities: func(ctx context.Context, models []record.Served) map[record.Served]float64 {
			return report.CapabilitiesFrom(&opts, s.currentFacts(ctx), models)
		},
		Log: s.log,
	})
}

// currentFacts are empty without the database: the configured capabilities still hold.
func (s *Service) currentFacts(ctx context.Context) *record.Facts {
	db, err := store.Open(ctx, s.dbPath)
	if err != nil {
		return &record.Facts{}
	}
	defer db.Close()
	now := time.Now()
	facts, err := db.Background(ctx, record.Span{From: now, To: now})
	if err != nil {
		return &record.Facts{}
	}
	return facts
}
