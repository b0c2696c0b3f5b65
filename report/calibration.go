package report

import (
	"fmt"
	"time"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Calibration is a measured curve of throughput against concurrency.
type Calibration struct {
	Upstream       string    `json:"upstream"`
	Model          string    `json:"model"`
	At             time.Time `json:"at"`
	InputTokens    int       `json:"input_tokens"`
	OutputTokens   int       `json:"output_tokens"`
	CapabilityTokS Figure    `json:"capability_tok_s"`
	// Knee is the smallest concurrency that gives 90% of the capability.
	Knee int `json:"knee"`
	// StillRising is set if the peak may lie beyond the last level.
	StillRising bool    `json:"still_rising"`
	Unfinished  bool    `json:"unfinished"`
	Levels      []Point `json:"levels"`
	// Noisy is set if some level's runs were far apart. Warnings says which.
	Noisy bool `json:"noisy"`
	// TokPerW and TokPer1kUSD divide one request's decode speed by the board
	// power in that run, and by each $1,000 of launch price.
	TokPerW     Figure   `json:"tok_per_w"`
	TokPer1kUSD Figure   `json:"tok_per_1k_usd"`
	Warnings    []string `json:"warnings"`
	// Stale says why it no longer describes the server. It is empty if it does.
	Stale string `json:"stale,omitempty"`
}

// A Point is a [record.Level], rounded.
type Point struct {
	Concurrency  int    `json:"concurrency"`
	Runs         int    `json:"runs"`
	FailedRuns   int    `json:"failed_runs"`
	TotalTokS    Figure `json:"total_tok_s"`
	MinTotalTokS Figure `json:"min_total_tok_s"`
	MaxTotalTokS Figure `json:"max_total_tok_s"`
	RequestTokS  Figure `json:"request_tok_s"`
	DecodeTokS   Figure `json:"decode_tok_s"`
	FirstTokenMS Figure `json:"first_token_ms"`
	PrefillTokS  Figure `json:"prefill_tok_s"`
	PowerW       Figure `json:"power_w"`
}

// NewCalibration describes a calibration that has a level. launchPrice is in
// dollars, or 0.
func NewCalibration(raw *record.Calibration, launchPrice float64) *Calibration {
	c := &Calibration{
		Upstream:       raw.Upstream,
		Model:          raw.Model,
		At:             raw.Span.From.UTC(),
		InputTokens:    raw.InputTokens,
		OutputTokens:   raw.OutputTokens,
		CapabilityTokS: figure.Of(summary.PeakOf(raw).TotalTokS),
		Knee:           summary.KneeOf(raw),
		StillRising:    raw.Rising(),
		Unfinished:     raw.Unfinished,
		Levels:         listOf(raw.Levels, newPoint),
		Warnings:       append([]string{}, raw.Warnings...),
	}
	for _, l := range raw.Levels {
		if l.Noisy() {
			c.Noisy = true
			c.Warnings = append(c.Warnings, fmt.Sprintf(
				"At concurrency %d the runs were noisy, from %s. Stop other load on the machine, or raise --runs.",
				l.Concurrency, spreadOf(l)))
		}
		if l.FailedRuns > 0 {
			c.Warnings = append(c.Warnings, fmt.Sprintf(
				"At concurrency %d a failed request spoilt %s, left out and repeated.",
				l.Concurrency, unit.Of(int64(l.FailedRuns), "run")))
		}
	}
	if alone := raw.Levels[0]; alone.Concurrency == 1 && alone.DecodeTokS.Known {
		c.TokPerW = figure.Round(summary.Ratio(alone.DecodeTokS.V, alone.PowerW.V))
		c.TokPer1kUSD = figure.Round(summary.Ratio(alone.DecodeTokS.V, launchPrice/1000))
	}
	if c.StillRising {
		c.Warnings = append(c.Warnings, "Throughput was still rising at the last level, so the peak may be higher.")
	}
	return c
}

func newPoint(l record.Level) Point {
	return Point{
		Concurrency:  l.Concurrency,
		Runs:         l.Runs,
		FailedRuns:   l.FailedRuns,
		TotalTokS:    figure.Of(l.TotalTokS),
		MinTotalTokS: figure.Of(l.MinTotalTokS),
		MaxTotalTokS: figure.Of(l.MaxTotalTokS),
		RequestTokS:  figure.Of(l.RequestTokS),
		DecodeTokS:   figure.Round(l.DecodeTokS),
		FirstTokenMS: figure.Round(l.FirstTokenMS),
		PrefillTokS:  figure.Round(l.PrefillTokS),
		PowerW:       figure.Round(l.PowerW),
	}
}

// spreadOf words the slowest and the fastest of a level's runs.
func spreadOf(l record.Level) string {
	return unit.Number(figure.Of(l.MinTotalTokS), "") + " to " + unit.Number(figure.Of(l.MaxTotalTokS), "tok/s")
}
