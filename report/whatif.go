package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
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
	// Independent is set for a batch. People's chat and an agent's turns cannot be sent more at once.
	Independent bool `json:"independent"`
	// AtOnce is how many it had in flight, on average while it had any.
	AtOnce Figure `json:"at_once"`
	// Gains is set if Best is clearly quicker than AtOnce.
	Gains bool `json:"gains"`
	// Best is the smallest concurrency that gives 90% of the highest speed, within the batch
	// limit. If the model has other clients, a quarter of that is left to them.
	Best Forecast `json:"best"`
	// SpeedupIsLowerBound is set when prompts that may have been cached are priced
	// in full. Prefill gains little from batching, so that hides some of the gain.
	SpeedupIsLowerBound bool `json:"speedup_is_lower_bound"`
}

// A Forecast is the time at one concurrency. Speedup is against the concurrency that the client has today.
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
		Independent:         w.Independent,
		AtOnce:              figure.Rough(record.Some(w.AtOnce)),
		Gains:               w.Gains(),
		Best:                levels[w.Best],
		SpeedupIsLowerBound: w.SpeedupIsLowerBound,
	}
}
