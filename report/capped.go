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
	c := CutRate{ByCause: map[record.Cause]int64{record.ByRequestCap: 0, record.ByContext: 0, record.ByServerLimit: 0, record.ByUnknown: 0}}
	for _, s := range samples {
		if s.is(finished) {
			c.Answers++
		}
		if s.is(clientLeft) {
			c.ClientLeft++
		}
		if s.is(cut) {
			c.Capped++
			c.ByCause[s.cause()]++
		}
		if s.is(cut) && s.is(noAnswer) {
			c.BeforeAnswer++
		}
	}
	low, high := wilson(c.Capped, c.Answers)
	c.RateLow, c.RateHigh = share(low, 1), share(high, 1)
	return c, share(c.Capped, c.Answers)
}

// cause is what cut s.
func (s *sample) cause() record.Cause {
	switch {
	case s.is(byCap):
		return record.ByRequestCap
	case s.is(byContext):
		return record.ByContext
	case s.is(byServer):
		return record.ByServerLimit
	}
	return record.ByUnknown
}
