// Package telemetry hands tacho's records to the systems that a fleet already
// has: Prometheus, and OpenTelemetry. Neither can delay a request, and a panic in
// either costs only the figure or the spans in hand.
package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tacho/internal/contain"
	"tacho/store"
	"tacho/store/record"
)

// Clients choose these labels, so each takes only so many values. Later ones are
// counted under other.
const (
	maxModels, maxPairs = 50, 200
	other               = "(other)"
)

// MetricsOptions say where the gauges are read.
type MetricsOptions struct {
	Rules  record.Rules
	Health func() store.Health
	// InFlight counts by upstream.
	InFlight func() map[string]int
	// Capabilities gives tok/s for these models and any that were calibrated.
	Capabilities func(context.Context, []record.Served) map[record.Served]float64
	Log          *slog.Logger
}

// Metrics are the figures of /metrics. docs/fleet.md lists them.
type Metrics struct {
	opts                                                  MetricsOptions
	registry                                              *prometheus.Registry
	requests, tokens, estimated, answers, cuts, gpuEnergy *prometheus.CounterVec
	latency, firstToken                                   *prometheus.HistogramVec
	gauges                                                gauges
	guard                                                 *contain.Guard

	mu     sync.Mutex
	models map[record.Served]bool
	series map[labels]*series
	gpus   map[gpuKey]record.GPUSample
}

type gpuKey struct{ upstream, gpu string }

type labels struct {
	record.Served
	client string
}

// A series holds the counters of one set of labels, which saves looking each up.
type series struct {
	labels
	succeeded, prompt, completion, reasoning, estimated, answers prometheus.Counter
	latency, firstToken                                          prometheus.Observer
}

// NewMetrics returns metrics in a registry of their own.
func NewMetrics(opts MetricsOptions) *Metrics {
	m := &Metrics{
		opts:     opts,
		registry: prometheus.NewRegistry(),
		gauges:   newGauges(),
		guard:    contain.NewGuard(opts.Log, "a metric"),
		models:   map[record.Served]bool{},
		series:   map[labels]*series{},
		gpus:     map[gpuKey]record.GPUSample{},
	}
	m.opts.Capabilities = withinDeadline(opts.Capabilities, m.guard)
	auto := promauto.With(m.registry)
	counter := func(name, help string, more ...string) *prometheus.CounterVec {
		names := append([]string{"upstream", "model", "client"}, more...)
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, names)
	}
	histogram := func(name, help string, from float64) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBuckets(from, 2, 16)
		names := []string{"upstream", "model"}
		return auto.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, names)
	}
	m.requests = counter("tacho_requests_total", "Requests that generate or embed.", "outcome")
	m.tokens = counter("tacho_tokens_total",
		"Tokens by kind. Prompt includes cached, and completion includes reasoning.", "kind")
	m.estimated = counter("tacho_estimated_tokens_total", "Completion tokens that are estimates.")
	m.answers = counter("tacho_answers_total", "Finished generations, less those with a deliberate cap of 16 or less.")
	m.cuts = counter("tacho_truncations_total", "Answers that were cut, by cause.", "cause")
	m.latency = histogram("tacho_request_duration_seconds", "Latency of the requests that succeeded.", 0.04)
	m.firstToken = histogram("tacho_time_to_first_token_seconds",
		"Time to the first token of the streams that succeeded.", 0.01)
	m.gpuEnergy = auto.NewCounterVec(
		prometheus.CounterOpts{Name: "tacho_gpu_energy_joules_total", Help: "Energy that a GPU used."},
		[]string{"upstream", "gpu"})
	for _, collector := range []prometheus.Collector{
		scraper{Metrics: m},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	} {
		m.registry.MustRegister(guardedCollector{Collector: collector, guard: m.guard})
	}
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// Request counts r.
func (m *Metrics) Request(r *record.Request) {
	m.guard.Do(func() { m.countRequest(r) })
}

func (m *Metrics) countRequest(r *record.Request) {
	if r.Purpose == record.PurposeCalibration {
		return
	}
	s := m.seriesOf(r)
	if r.Outcome == record.OK {
		s.succeeded.Inc()
	} else {
		m.requests.WithLabelValues(s.Upstream, s.Model, s.client, string(r.Outcome)).Inc()
	}
	s.prompt.Add(float64(r.PromptTokens.V))
	if r.CachedTokens.Known {
		// A server that never says gets no series, as 0 would read as no hits.
		m.tokens.WithLabelValues(s.Upstream, s.Model, s.client, "cached").Add(float64(r.CachedTokens.V))
	}
	s.completion.Add(float64(r.CompletionTokens.V))
	s.reasoning.Add(float64(r.ReasoningTokens.V))
	if r.CompletionSource == record.Estimated {
		s.estimated.Add(float64(r.CompletionTokens.V))
	}
	if r.Truncated.Known && !r.Deliberate() {
		s.answers.Inc()
		if r.Truncated.V {
			m.cuts.WithLabelValues(s.Upstream, s.Model, s.client, string(r.TruncatedBy)).Inc()
		}
	}
	if r.Outcome == record.OK {
		s.latency.Observe(r.LatencyMS.V / 1000)
		if r.TTFTMS.Known {
			s.firstToken.Observe(r.TTFTMS.V / 1000)
		}
	}
}

func (m *Metrics) seriesOf(r *record.Request) *series {
	key := labels{
		Served: record.Served{Upstream: validText(r.Upstream), Model: validText(r.AnsweringModel())},
		client: validText(m.opts.Rules.Name(r)),
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.series[key]; known != nil {
		return known
	}
	// A name that no reply confirmed may be a typo, and must not use up a place.
	if !m.models[key.Served] && (len(m.models) >= maxModels || r.ServedModel == "" && r.Outcome != record.OK) {
		key.Model = other
	} else {
		m.models[key.Served] = true
	}
	if m.series[key] == nil && len(m.series) >= maxPairs {
		key.client = other
	}
	if m.series[key] == nil {
		m.series[key] = m.newSeries(key)
	}
	return m.series[key]
}

func (m *Metrics) newSeries(key labels) *series {
	with := func(vec *prometheus.CounterVec, more ...string) prometheus.Counter {
		return vec.WithLabelValues(append([]string{key.Upstream, key.Model, key.client}, more...)...)
	}
	// Prometheus misses the rise of a counter that it never saw at zero.
	causes := []record.Cause{record.ByRequestCap, record.ByContext, record.ByServerLimit, record.ByUnknown}
	for _, cause := range causes {
		with(m.cuts, string(cause))
	}
	for _, outcome := range []record.Outcome{record.ClientLeft, record.Rejected, record.UpstreamError} {
		with(m.requests, string(outcome))
	}
	return &series{
		labels:     key,
		succeeded:  with(m.requests, string(record.OK)),
		prompt:     with(m.tokens, "prompt"),
		completion: with(m.tokens, "completion"),
		reasoning:  with(m.tokens, "reasoning"),
		estimated:  with(m.estimated),
		answers:    with(m.answers),
		latency:    m.latency.WithLabelValues(key.Upstream, key.Model),
		firstToken: m.firstToken.WithLabelValues(key.Upstream, key.Model),
	}
}

// GPUSample takes a GPU's latest figures.
func (m *Metrics) GPUSample(s record.GPUSample) {
	m.guard.Do(func() { m.takeGPUSample(s) })
}

func (m *Metrics) takeGPUSample(s record.GPUSample) {
	s.Upstream = validText(s.Upstream)
	s.GPU = record.Name(s.GPU)
	if joules := s.Joules(); joules.Known {
		m.gpuEnergy.WithLabelValues(s.Upstream, s.GPU).Add(joules.V)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gpus[gpuKey{upstream: s.Upstream, gpu: s.GPU}] = s
}
