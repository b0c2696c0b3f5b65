package config

import (
	"tacho/report"
	"tacho/store/record"
)

// ReportOptions returns what the settings say about reading records.
func (c *Config) ReportOptions() report.Options {
	opts := report.Options{
		Rules:            c.rules(),
		Ignore:           c.ignores(),
		Capability:       c.Capability,
		ElectricityPrice: c.ElectricityPrice,
		Currency:         c.Currency,
		Prices:           c.prices(),
		MonthlyCost:      c.MonthlyCost,
		Upstreams:        map[string]report.UpstreamOptions{},
	}
	for _, u := range c.Upstreams {
		capability := map[string]float64{"": u.Capability}
		for _, m := range u.Models {
			capability[record.ModelName(m.Name)] = m.Capability
		}
		opts.Upstreams[u.Name] = report.UpstreamOptions{
			Capability:  capability,
			Traits:      u.Traits(),
			LaunchPrice: u.LaunchPrice,
			MonthlyCost: u.MonthlyCost,
		}
	}
	return opts
}
