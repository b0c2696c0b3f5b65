package report

import (
	"fmt"
	"time"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Stamp is a calibration with all that someone else needs to check it. It has
// no address, key or password.
type Stamp struct {
	Calibration
	// Levels stand in for the calibration's own, and have all of their keys.
	Levels []StampedLevel `json:"levels"`

	ID           string          `json:"id"`
	EndedAt      time.Time       `json:"ended_at"`
	TachoVersion string          `json:"tacho_version"`
	Environment  Environment     `json:"environment"`
	Workload     record.Workload `json:"workload"`
	// LaunchPriceUSD is what tok_per_1k_usd divides by.
	LaunchPriceUSD Figure `json:"launch_price_usd"`
	// SetsCeiling is false if reports go on using an earlier calibration.
	SetsCeiling bool `json:"sets_ceiling"`
	// Unknown names the parts of the stamp that are null.
	Unknown []string `json:"unknown"`
}

// A StampedLevel is a [Point] with the runs behind it.
type StampedLevel struct {
	Point
	// RunTokS is each run's total speed, in the order that they ran.
	RunTokS []Figure `json:"run_tok_s"`
	Spread  Figure   `json:"spread"`
	// InputTokens and OutputTokens are what a request really had, on average.
	InputTokens  Figure `json:"input_tokens"`
	OutputTokens Figure `json:"output_tokens"`
}

// NewStamp describes a calibration that has a level, and that is the last in facts.
// launchPrice is in dollars, or 0.
func NewStamp(raw *record.Calibration, facts *record.Facts, launchPrice float64, version string) *Stamp {
	history := &summary.History{Facts: facts, Configured: new(Options).configured}
	now := time.Now()
	setup := history.SetupAt(raw.Upstream, now)
	s := &Stamp{
		Calibration:    *NewCalibration(raw, launchPrice),
		ID:             raw.ID,
		EndedAt:        raw.Span.To.UTC(),
		TachoVersion:   version,
		Environment:    newEnvironment(setup, raw.Upstream, raw.Model),
		Workload:       raw.Workload,
		LaunchPriceUSD: Figure{V: launchPrice, Known: launchPrice > 0},
		SetsCeiling:    true,
	}
	for i := range raw.Levels {
		s.Levels = append(s.Levels, stampLevel(raw, &raw.Levels[i], s.Calibration.Levels[i]))
	}
	s.Unknown = s.unknown()
	ceiling := history.InForce(record.Served{Upstream: raw.Upstream, Model: raw.Model}, setup, now)
	if ceiling != nil && ceiling.ID != raw.ID {
		s.SetsCeiling = false
		peak := summary.PeakOf(ceiling)
		s.Warnings = append(s.Warnings, fmt.Sprintf(
			"This curve is partial, so it does not replace the ceiling of %s, measured earlier at concurrency %d. "+
				"To replace that, calibrate the whole curve.",
			unit.Number(figure.Of(peak.TotalTokS), "tok/s"), peak.Concurrency))
	}
	return s
}

func stampLevel(raw *record.Calibration, level *record.Level, point Point) StampedLevel {
	stamped := StampedLevel{
		Point:        point,
		RunTokS:      []Figure{},
		InputTokens:  figure.Of(level.InputTokens),
		OutputTokens: figure.Of(level.OutputTokens),
		Spread:       figure.Share(level.Spread()),
	}
	for _, speed := range raw.RunTokS[level.Concurrency] {
		stamped.RunTokS = append(stamped.RunTokS, figure.Of(speed))
	}
	return stamped
}

func (s *Stamp) unknown() []string {
	unknown := []string{}
	for _, key := range TraitKeys() {
		if s.Environment.Values[key] == nil {
			unknown = append(unknown, string(key))
		}
	}
	power, spread := true, true
	for i := range s.Levels {
		power = power && s.Levels[i].PowerW.Known
		spread = spread && s.Levels[i].Spread.Known
	}
	if !power {
		unknown = append(unknown, "power_w")
	}
	if !spread {
		unknown = append(unknown, "spread")
	}
	if !s.LaunchPriceUSD.Known {
		unknown = append(unknown, "launch_price_usd")
	}
	return unknown
}
