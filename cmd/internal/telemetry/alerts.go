package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"tacho/cmd/internal/alert"
)

// ShowAlerts adds a gauge for each alert that status lists at a scrape.
func (m *Metrics) ShowAlerts(status func() map[alert.Key]bool) {
	labels := []string{"kind", "upstream"}
	desc := prometheus.NewDesc("tacho_alert_firing", "1 while an alert is firing.", labels, nil)
	m.registry.MustRegister(guardedCollector{Collector: alertCollector{desc: desc, status: status}, guard: m.guard})
}

type alertCollector struct {
	desc   *prometheus.Desc
	status func() map[alert.Key]bool
}

func (c alertCollector) Describe(out chan<- *prometheus.Desc) { out <- c.desc }

func (c alertCollector) Collect(out chan<- prometheus.Metric) {
	for key, firing := range c.status() {
		value := oneIf(firing)
		out <- prometheus.MustNewConstMetric(c.desc, prometheus.GaugeValue, value, key.Kind, validText(key.Upstream))
	}
}
