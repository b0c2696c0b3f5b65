package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"tacho/store"
)

// ShowLag adds the state of the sending to a central store.
func (m *Metrics) ShowLag(lag func() store.Lag) {
	m.registry.MustRegister(guardedCollector{Collector: lagCollector(lag), guard: m.guard})
}

type lagCollector func() store.Lag

// Describe says nothing, as what is not yet known is left out.
func (lagCollector) Describe(chan<- *prometheus.Desc) {}

func (read lagCollector) Collect(out chan<- prometheus.Metric) {
	set := func(name, help string, kind prometheus.ValueType, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("tacho_central_"+name, help, nil, nil), kind, value)
	}
	lag := read()
	sending := oneIf(lag.State == store.Sending)
	set("sending", "1 if the last try of the central store went well.", prometheus.GaugeValue, sending)
	if !lag.Known {
		return
	}
	set("lag_records", "Requests that the central store lacks.", prometheus.GaugeValue, float64(lag.Records))
	set("lag_seconds", "Time since the central store last had everything.", prometheus.GaugeValue, lag.Behind.Seconds())
	set("pruned_records_total", "Requests that were deleted before they were sent.",
		prometheus.CounterValue, float64(lag.PrunedRecords))
	set("pruned_readings_total", "Samples that were deleted before they were sent.",
		prometheus.CounterValue, float64(lag.PrunedReadings))
}
