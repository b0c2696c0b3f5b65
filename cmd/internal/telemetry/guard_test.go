package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"tacho/internal/contain"
	"tacho/store"
	"tacho/store/record"
)

var silent = slog.New(slog.DiscardHandler)

func scrape(t *testing.T, m *Metrics, want ...string) {
	t.Helper()
	reply := httptest.NewRecorder()
	m.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	page := reply.Body.String()
	if reply.Code != http.StatusOK || strings.Contains(page, "CANARY") {
		t.Fatalf("status %d:\n%s", reply.Code, page)
	}
	for _, line := range want {
		if !strings.Contains(page, line) {
			t.Errorf("%q is not in:\n%s", line, page)
		}
	}
}

func TestAPanicCostsOnlyItsOwnMetrics(t *testing.T) {
	var scrapes atomic.Int64
	m := NewMetrics(MetricsOptions{
		Health: func() store.Health {
			if scrapes.Add(1) == 1 {
				panic("CANARY")
			}
			return store.Health{}
		},
		InFlight:     func() map[string]int { return nil },
		Capabilities: func(context.Context, []record.Served) map[record.Served]float64 { panic("CANARY") },
		Log:          silent,
	})
	// A counter panics when it is asked to fall.
	m.Request(&record.Request{Client: "falling", PromptTokens: record.Some[int64](-1)})
	m.GPUSample(record.GPUSample{EnergyJ: record.Some(-1.0)})
	m.Request(&record.Request{Upstream: "u\xff", Model: "m\xff", Client: "c\xff", Outcome: record.OK})

	scrape(t, m, `tacho_requests_total{client="c",model="m",outcome="ok",upstream="u"} 1`)
	scrape(t, m, "tacho_recording 1")
}

func TestAHungLookupIsLeftBehindOnce(t *testing.T) {
	var calls atomic.Int64
	ctx, cancel := context.WithCancel(t.Context())
	lookup := withinDeadline(func(context.Context, []record.Served) map[record.Served]float64 {
		calls.Add(1)
		cancel()
		<-t.Context().Done()
		return nil
	}, contain.NewGuard(silent, "a test"))
	for range 100 {
		lookup(ctx, nil)
	}
	if calls.Load() != 1 {
		t.Errorf("%d calls hang", calls.Load())
	}
}

// A brittleExporter panics at its first batch, and when it is shut down.
type brittleExporter struct {
	batches int
	spans   []sdk.ReadOnlySpan
}

func (e *brittleExporter) ExportSpans(_ context.Context, spans []sdk.ReadOnlySpan) error {
	e.batches++
	if e.batches == 1 {
		panic("export")
	}
	e.spans = append(e.spans, spans...)
	return nil
}

func (*brittleExporter) Shutdown(context.Context) error { panic("shutdown") }

func TestAPanicCostsOnlyItsOwnSpans(t *testing.T) {
	var exporter brittleExporter
	s := newSpans(&exporter, "test", nil, silent)
	s.Request(nil, "", "")
	for _, model := range []string{"lost", "kept\xff"} {
		s.Request(&record.Request{Model: model}, "", "")
		s.provider.ForceFlush(t.Context())
	}
	s.Close()
	if len(exporter.spans) != 1 || exporter.spans[0].Name() != "chat kept" {
		t.Fatalf("exported %v", exporter.spans)
	}
	for _, kv := range exporter.spans[0].Attributes() {
		if !utf8.ValidString(kv.Value.AsString()) {
			t.Errorf("%s is not UTF-8", kv.Key)
		}
	}
}
