package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// A CutRate is how many finished generations were cut.
type CutRate struct {
	Answers int64 `json:"answers"`
	Capped  int64 `json:"capped"`
	// RateLow and RateHigh are the rate's Wilson 95% interval.
	RateLow  Figure                 `json:"rate_low"`
	RateHigh Figure                 `json:"rate_high"`
	ByCause  map[record.Cause]int64 `json:"by_cause"`
	// BeforeAnswer is how many were cut before any answer text.
	BeforeAnswer int64 `json:"before_answer"`
	// ClientLeft is how many more were abandoned, and so never finished.
	ClientLeft int64 `json:"client_left"`
}

// Capped is the cut rate of all traffic but that with a deliberate cap.
type Capped struct {
	CutRate
	Rate Figure `json:"rate"`
	// Deliberate counts the answers with a cap of [record.DeliberateCap] or less.
	Deliberate struct {
		Answers int64 `json:"answers"`
		Capped  int64 `json:"capped"`
	} `json:"deliberate"`
}

func newCapped(requests summary.Set) Capped {
	cuts := requests.Without(record.DeliberatelyCapped).Cuts()
	deliberate := requests.With(record.DeliberatelyCapped).Cuts()
	c := Capped{CutRate: newCutRate(cuts), Rate: figure.Share(cuts.Rate())}
	c.Deliberate.Answers = deliberate.Answers
	c.Deliberate.Capped = deliberate.Cut
	return c
}

func newCutRate(cuts summary.Cuts) CutRate {
	low, high := summary.Wilson(cuts.Cut, cuts.Answers)
	return CutRate{
		Answers:      cuts.Answers,
		Capped:       cuts.Cut,
		RateLow:      figure.Share(low),
		RateHigh:     figure.Share(high),
		ByCause:      cuts.ByCause,
		BeforeAnswer: cuts.BeforeAnswer,
		ClientLeft:   cuts.Abandoned,
	}
}
