package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
)

// A WhatIf is how long one client's work would take at each concurrency, if its
// requests are independent and it had the server to itself.
type WhatIf struct {
	Upstream string `json:"upstream"`
	Client   string `json:"client"`
	Model    string `json:"model"`
	Requests int64  `json:"requests"`
	// TookS is the time in which the client had a request in flight.
	TookS  Figure     `json:"took_s"`
	Levels []Forecast `json:"levels"`
	// BackToBack is set if most requests started as soon as the last had ended.
	BackToBack bool `json:"back_to_back"`
	// Best is the smallest concurrency that gives 90% of the highest speed.
	Best Forecast `json:"best"`
	// SpeedupIsLowerBound is set when prompts that may have been cached are priced
	// in full. Prefill gains little from batching, so that hides some of the gain.
	SpeedupIsLowerBound bool `json:"speedup_is_lower_bound"`
}

// A Forecast is the time at one concurrency. Speedup is against the lowest.
type Forecast struct {
	Concurrency int    `json:"concurrency"`
	Seconds     Figure `json:"seconds"`
	Speedup     Figure `json:"speedup"`
}

func newWhatIf(w *summary.WhatIf) WhatIf {
	levels := listOf(w.Levels, func(f summary.Forecast) Forecast {
		return Forecast{Concurrency: f.Concurrency, Seconds: figure.Of(f.Seconds), Speedup: figure.Rough(f.Speedup)}
	})
	return WhatIf{
		Upstream:            w.Upstream,
		Client:              w.Client,
		Model:               w.Model,
		Requests:            w.Requests,
		TookS:               figure.Of(w.TookS),
		Levels:              levels,
		BackToBack:          w.BackToBack,
		Best:                levels[w.Best],
		SpeedupIsLowerBound: w.SpeedupIsLowerBound,
	}
}
