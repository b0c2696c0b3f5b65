package telemetry

import (
	"context"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/sync/singleflight"

	"tacho/internal/contain"
	"tacho/store/record"
)

// validText drops what is not UTF-8. Prometheus panics at such a label, and OTLP
// fails the whole batch of spans.
func validText(s string) string { return strings.ToValidUTF8(s, "") }

// A guardedCollector's panic costs only its own figures. The registry would fail
// the whole scrape, and put the panic's value on the page.
type guardedCollector struct {
	prometheus.Collector
	guard *contain.Guard
}

func (c guardedCollector) Collect(out chan<- prometheus.Metric) {
	c.guard.Do(func() { c.Collector.Collect(out) })
}

type capabilityLookup = func(context.Context, []record.Served) map[record.Served]float64

// withinDeadline makes lookup give nothing once its context ends. It reads the
// database, and a hung disk is when the other metrics matter most. Scrapes share
// a call that is under way, so hung ones do not pile up.
func withinDeadline(lookup capabilityLookup, guard *contain.Guard) capabilityLookup {
	var calls singleflight.Group
	return func(ctx context.Context, models []record.Served) map[record.Served]float64 {
		answer := calls.DoChan("", func() (any, error) {
			var found map[record.Served]float64
			guard.Do(func() { found = lookup(ctx, models) })
			return found, nil
		})
		select {
		case result := <-answer:
			return result.Val.(map[record.Served]float64) //nolint:forcetypeassert // it is made just above
		case <-ctx.Done():
			return nil
		}
	}
}

// A guardedExporter's panic costs one batch. The SDK calls it from goroutines of
// its own.
type guardedExporter struct {
	exporter sdk.SpanExporter
	guard    *contain.Guard
}

func (e guardedExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) (err error) {
	e.guard.Do(func() { err = e.exporter.ExportSpans(ctx, spans) })
	return err
}

func (e guardedExporter) Shutdown(ctx context.Context) (err error) {
	e.guard.Do(func() { err = e.exporter.Shutdown(ctx) })
	return err
}
