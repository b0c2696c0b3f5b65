package report

import "tacho/store/record"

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

func capped(samples []*sample) Capped {
	var c Capped
	c.CutRate, c.Rate = cutRate(where(samples, func(s *sample) bool { return !s.deliberate() }))
	deliberate, _ := cutRate(where(samples, (*sample).deliberate))
	c.Deliberate.Answers, c.Deliberate.Capped = deliberate.Answers, deliberate.Capped
	return c
}

func cutRate(samples []*sample) (CutRate, Figure) {
	c := CutRate{
		Answers: countIf(samples, having(finished)), Capped: countIf(samples, having(cut)),
		BeforeAnswer: countIf(samples, func(s *sample) bool { return s.is(cut) && s.is(noAnswer) }),
		ClientLeft:   countIf(samples, having(clientLeft)),
		ByCause: map[record.Cause]int64{
			record.ByRequestCap:  countIf(samples, having(byCap)),
			record.ByContext:     countIf(samples, having(byContext)),
			record.ByServerLimit: countIf(samples, having(byServer)),
			record.ByUnknown:     countIf(samples, func(s *sample) bool { return s.is(cut) && !s.is(byCap|byContext|byServer) }),
		},
	}
	low, high := wilson(c.Capped, c.Answers)
	c.RateLow, c.RateHigh = share(low, 1), share(high, 1)
	return c, share(c.Capped, c.Answers)
}
