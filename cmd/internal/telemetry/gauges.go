package telemetry

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tacho/store/record"
)

// gauges describe what is read at each scrape. One that is unknown is left out.
type gauges struct {
	inFlight, capability, lost, queued, recording           *prometheus.Desc
	util, power, powerLimit, memory, temperature, throttled *prometheus.Desc
	lostReadings                                            *prometheus.Desc
}

func newGauges() gauges {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("tacho_"+name, help, labels, nil)
	}
	gpu := func(name, help string) *prometheus.Desc { return desc("gpu_"+name, help, "upstream", "gpu") }
	return gauges{
		inFlight: desc("requests_in_flight", "Requests that an upstream is working on.", "upstream"),
		capability: desc("capability_tokens_per_second", "Peak total throughput, configured or calibrated.",
			"upstream", "model"),
		lost:         desc("lost_records_total", "Requests that were served but could not be stored."),
		lostReadings: desc("lost_readings_total", "Samples and probes' results that could not be stored."),
		queued:       desc("queued_records", "Records that wait to be written."),
		recording:    desc("recording", "1 if the database can be written."),
		util:         gpu("utilization_ratio", "The driver's figure: the share of time in which any kernel ran."),
		power:        gpu("power_watts", "Mean board power."),
		powerLimit:   gpu("power_limit_watts", "The board's power limit."),
		memory:       gpu("memory_used_bytes", "Memory in use."),
		temperature:  gpu("temperature_celsius", "Temperature."),
		throttled:    gpu("throttled", "1 if power or heat held the clocks down."),
	}
}

type scraper struct{ *Metrics }

// Describe says nothing, which lets the gauges come and go.
func (scraper) Describe(chan<- *prometheus.Desc) {}

func (s scraper) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, known bool, value float64, labels ...string) {
		// Its error is a label that is not UTF-8, which only an edit by hand can store.
		metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
		if known && err == nil {
			out <- metric
		}
	}
	g := &s.gauges
	health := s.opts.Health()
	out <- prometheus.MustNewConstMetric(g.lost, prometheus.CounterValue, float64(health.Lost))
	out <- prometheus.MustNewConstMetric(g.lostReadings, prometheus.CounterValue, float64(health.LostReadings))
	set(g.queued, true, float64(health.Queued))
	set(g.recording, true, oneIf(health.Fault == nil))
	for upstream, n := range s.opts.InFlight() {
		set(g.inFlight, true, float64(n), upstream)
	}

	s.mu.Lock()
	models := slices.Collect(maps.Keys(s.models))
	gpus := slices.Collect(maps.Values(s.gpus))
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for served, tokS := range s.opts.Capabilities(ctx, models) {
		set(g.capability, true, tokS, served.Upstream, served.Model)
	}
	for _, v := range gpus {
		if time.Since(v.To) > 3*record.SampleEvery {
			continue
		}
		set(g.util, v.UtilPercent.Known, v.UtilPercent.V/100, v.Upstream, v.GPU)
		set(g.power, v.PowerW.Known, v.PowerW.V, v.Upstream, v.GPU)
		set(g.powerLimit, v.PowerLimitW.Known, float64(v.PowerLimitW.V), v.Upstream, v.GPU)
		set(g.memory, v.MemoryMiB.Known, float64(v.MemoryMiB.V<<20), v.Upstream, v.GPU)
		set(g.temperature, v.TemperatureC.Known, float64(v.TemperatureC.V), v.Upstream, v.GPU)
		set(g.throttled, v.Throttled.Known, oneIf(v.Throttled.V), v.Upstream, v.GPU)
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
