package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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

	raw  *record.Calibration
	peak record.Level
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

// mostOfPeak is the share of the peak that makes a knee.
const mostOfPeak = 0.9

// NewCalibration describes a calibration that has a level. launchPrice is in
// dollars, or 0.
func NewCalibration(raw *record.Calibration, launchPrice float64) *Calibration {
	c := &Calibration{Upstream: raw.Upstream, Model: raw.Model, At: raw.Span.From.UTC(), InputTokens: raw.InputTokens,
		OutputTokens: raw.OutputTokens, StillRising: raw.Rising(), Unfinished: raw.Unfinished,
		Warnings: append([]string{}, raw.Warnings...), raw: raw, peak: peakOf(raw)}
	c.CapabilityTokS = figure(c.peak.TotalTokS)
	for _, l := range raw.Levels {
		c.Levels = append(c.Levels, Point{l.Concurrency, l.Runs, l.FailedRuns, figure(l.TotalTokS), figure(l.MinTotalTokS), figure(l.MaxTotalTokS),
			figure(l.RequestTokS), rounded(l.DecodeTokS), rounded(l.FirstTokenMS), rounded(l.PrefillTokS), rounded(l.PowerW)})
		if c.Knee == 0 && l.TotalTokS >= mostOfPeak*c.peak.TotalTokS {
			c.Knee = l.Concurrency
		}
		if l.Noisy() {
			c.Noisy = true
			c.Warnings = append(c.Warnings, fmt.Sprintf(
				"At concurrency %d the runs were noisy, from %s to %s. Stop other load on the machine, or raise --runs.",
				l.Concurrency, unit.Number(figure(l.MinTotalTokS), ""), unit.Number(figure(l.MaxTotalTokS), "tok/s")))
		}
		if l.FailedRuns > 0 {
			c.Warnings = append(c.Warnings, fmt.Sprintf("At concurrency %d a failed request spoilt %s, left out and repeated.",
				l.Concurrency, unit.Of(int64(l.FailedRuns), "run")))
		}
	}
	if alone := raw.Levels[0]; alone.Concurrency == 1 && alone.DecodeTokS.Known {
		c.TokPerW, c.TokPer1kUSD = figure(alone.DecodeTokS.V/alone.PowerW.V), figure(alone.DecodeTokS.V/launchPrice*1000)
	}
	if c.StillRising {
		c.Warnings = append(c.Warnings, "Throughput was still rising at the last level, so the peak may be higher.")
	}
	return c
}

func peakOf(c *record.Calibration) record.Level {
	return slices.MaxFunc(c.Levels, func(a, b record.Level) int { return cmp.Compare(a.TotalTokS, b.TotalTokS) })
}

// Real traffic beats a calibration when it is this much faster. Less can come
// from shorter prompts alone.
const (
	beatenTotal  = 1.1
	beatenDecode = 1.5
)

// staleness says why c no longer describes the server, if so.
func (d *dataset) staleness(c *Calibration, m *machine, samples []*sample) string {
	then, now := d.setupAt(m.name, c.raw.Span.To), m.setup
	if c.raw.Span.To.After(d.span.To) {
		then, now = now, then
	}
	if changes := then.differences(now, c.Model); len(changes) > 0 {
		return fmt.Sprintf("%s changed from %s to %s", changes[0].Key, changes[0].From, changes[0].To)
	}
	since := where(samples, func(s *sample) bool { return s.start > c.raw.Span.To.UnixMicro() })
	if best := bestWindow(since, m.observed.length()); best > beatenTotal*c.peak.TotalTokS {
		return fmt.Sprintf("real traffic reached %s", unit.Number(figure(best), "tok/s"))
	}
	// Light traffic never nears the peak, but single requests show a faster server.
	recent := medianOf(since[max(len(since)-10*minAnswers, 0):], decodeSpeedOf)
	if alone := c.raw.Levels[0]; alone.Concurrency == 1 && alone.DecodeTokS.Known && recent.N >= minAnswers && recent.Median.V > beatenDecode*alone.DecodeTokS.V {
		return fmt.Sprintf("real requests decode at %s, not %s", unit.Number(recent.Median, "tok/s"), unit.Number(rounded(alone.DecodeTokS), ""))
	}
	return ""
}

// A cost is the server time that one token takes, in seconds.
type cost struct{ prompt, output float64 }

// costOf splits a level's time between prefill and decode. Queueing makes
// prefill look slow at high levels, so the best speed up to there is used.
func (c *Calibration) costOf(level record.Level) cost {
	var prefill float64
	for _, l := range c.raw.Levels {
		if l.Concurrency <= level.Concurrency {
			prefill = max(prefill, l.PrefillTokS.V)
		}
	}
	whole := 1 / level.TotalTokS
	if output := whole - level.InputTokens/level.OutputTokens/prefill; output > 0 {
		return cost{1 / prefill, output}
	}
	return cost{0, whole}
}
