package probe

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"tacho/store/record"
)

// Metrics are a Prometheus page's series, by name with "_" for ":".
type Metrics map[string][]Series

// A Series is one line of a Prometheus page.
type Series struct {
	Labels map[string]string
	Value  float64
}

// Scrape reads a Prometheus page.
func (c Client) Scrape(ctx context.Context, path string) (Metrics, error) {
	page, err := c.call(ctx, path, nil)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(page))
	if err != nil {
		return nil, errAbsent
	}
	metrics := Metrics{}
	for name, family := range families {
		name = strings.ReplaceAll(name, ":", "_")
		for _, m := range family.GetMetric() {
			if s := toSeries(m); s.Value >= 0 && !math.IsInf(s.Value, 0) {
				metrics[name] = append(metrics[name], s)
			}
		}
	}
	return metrics, nil
}

func toSeries(m *dto.Metric) Series {
	s := Series{map[string]string{}, m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetUntyped().GetValue()}
	for _, label := range m.GetLabel() {
		s.Labels[label.GetName()] = label.GetValue()
	}
	return s
}

// find returns the series of the first name that has any. Newer names come first.
func (m Metrics) find(names ...string) []Series {
	for _, name := range names {
		// SGLang can repeat a series for each rank of one tensor-parallel group.
		if found := slices.DeleteFunc(slices.Clone(m[name]), func(s Series) bool {
			return s.Labels["tp_rank"] != "" && s.Labels["tp_rank"] != "0"
		}); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (m Metrics) sum(names ...string) record.Opt[int64] {
	var total record.Opt[int64]
	for _, s := range m.find(names...) {
		total = record.Some(total.V + int64(min(s.Value, 1e15)))
	}
	return total
}

func (m Metrics) highestShare(names ...string) (highest record.Opt[float64]) {
	for _, s := range m.find(names...) {
		highest = record.Some(max(highest.V, min(s.Value, 1)))
	}
	return highest
}

// totals reads a server's page. Its counters are totals since it started.
func (m Metrics) totals(at time.Time) record.ServerSample {
	return record.ServerSample{
		Span:            record.Span{To: at},
		Running:         m.sum("vllm_num_requests_running", "sglang_num_running_reqs", "llamacpp_requests_processing"),
		Waiting:         m.sum("vllm_num_requests_waiting", "sglang_num_queue_reqs", "llamacpp_requests_deferred"),
		KVUse:           m.highestShare("vllm_kv_cache_usage_perc", "vllm_gpu_cache_usage_perc", "sglang_token_usage", "llamacpp_kv_cache_usage_ratio"),
		Generated:       m.sum("vllm_generation_tokens_total", "sglang_generation_tokens_total", "llamacpp_tokens_predicted_total"),
		Preempted:       m.sum("vllm_num_preemptions_total", "sglang_num_retracted_requests_total"),
		Drafted:         m.sum("vllm_spec_decode_num_draft_tokens_total", "llamacpp_spec_decode_num_draft_tokens_total"),
		DraftAccepted:   m.sum("vllm_spec_decode_num_accepted_tokens_total", "llamacpp_spec_decode_num_accepted_tokens_total"),
		DraftAcceptance: m.highestShare("sglang_spec_accept_rate"),
	}
}

// Totals reads the metrics of the model's server. That wakes a sleeping llama.cpp.
func (c Client) Totals(ctx context.Context, m Model) (record.ServerSample, error) {
	metrics, err := c.Scrape(ctx, m.route.to("/metrics"))
	totals := metrics.totals(time.Now())
	if err == nil && !totals.Running.Known && !totals.Generated.Known {
		err = errAbsent
	}
	return totals, err
}

// since turns totals into growth since earlier ones. If a counter fell, the
// server restarted, and all that it has counted is new.
func since(now, before record.ServerSample) (_ record.ServerSample, restarted bool) {
	counters := func(s *record.ServerSample) []*record.Opt[int64] {
		return []*record.Opt[int64]{&s.Generated, &s.Preempted, &s.Drafted, &s.DraftAccepted}
	}
	was := counters(&before)
	for i, c := range counters(&now) {
		restarted = restarted || c.Known && c.V < was[i].V
	}
	if !restarted {
		for i, c := range counters(&now) {
			if c.V -= was[i].V; !c.Known || !was[i].Known {
				*c = record.Opt[int64]{}
			}
		}
	}
	now.From = before.To
	return now, restarted
}
