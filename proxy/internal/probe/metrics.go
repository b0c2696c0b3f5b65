package probe

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"strings"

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
	s := Series{Labels: map[string]string{}}
	s.Value = m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetUntyped().GetValue()
	for _, label := range m.GetLabel() {
		s.Labels[label.GetName()] = label.GetValue()
	}
	return s
}

// find returns the series of the first name that has any. Newer names come first.
func (m Metrics) find(names ...string) []Series {
	for _, name := range names {
		if len(m[name]) > 0 {
			return m[name]
		}
	}
	return nil
}

// sum adds up engines and data-parallel ranks. SGLang's tensor-, pipeline- and
// expert-parallel ranks work on the same requests, and each may repeat the series.
func (m Metrics) sum(names ...string) record.Opt[int64] {
	replicas := map[string]float64{}
	for _, s := range m.find(names...) {
		// A scheduler gives its total under the empty priority, and then each one's part.
		if s.Labels["tp_rank"] != "" && s.Labels["priority"] != "" {
			continue
		}
		replica := s.replica()
		replicas[replica] = max(replicas[replica], s.Value)
	}
	var total record.Opt[int64]
	for _, value := range replicas {
		total = record.Some(total.V + int64(min(value, 1e15)))
	}
	return total
}

// replica is the same for series that differ only in their rank within one replica.
func (s Series) replica() string {
	labels := maps.Clone(s.Labels)
	maps.DeleteFunc(labels, func(name, _ string) bool {
		return strings.HasSuffix(name, "_rank") && !strings.HasSuffix(name, "dp_rank")
	})
	return fmt.Sprintf("%q", labels) // in the order of the keys
}

func (m Metrics) highest(names ...string) (highest record.Opt[float64]) {
	for _, s := range m.find(names...) {
		highest = record.Some(max(highest.V, s.Value))
	}
	return highest
}

func (m Metrics) highestShare(names ...string) record.Opt[float64] {
	share := m.highest(names...)
	share.V = min(share.V, 1)
	return share
}

// engine says whose page this is. Both are empty unless it is about one model: a
// router in front of several servers can bear their metrics' names.
func (m Metrics) engine() (runtime record.Runtime, modelName string) {
	runtime = record.VLLM
	series := m.find("vllm_num_requests_running")
	if series == nil {
		runtime = record.SGLang
		series = m.find("sglang_num_running_reqs", "sglang_context_len", "sglang_generation_tokens_total")
	}
	names := map[string]bool{}
	for _, s := range series {
		modelName = s.Labels["model_name"]
		names[modelName] = true
	}
	if len(names) != 1 || modelName == "" {
		return "", ""
	}
	return runtime, modelName
}
