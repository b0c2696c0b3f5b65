package report

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
)

// workers adds 240 requests from workers that each send the next as soon as the last has ended.
// change is given each worker's turn.
func workers(atOnce int, c change) func(*scene) {
	return func(s *scene) {
		s.calibrate(-day, 20, 39, 76, 140, 160, 161)
		for worker := range atOnce {
			s.add(240/atOnce, time.Duration(worker)*300*time.Millisecond, 10_005*time.Millisecond, c)
		}
	}
}

func TestTheGainIsOverToday(t *testing.T) {
	for atOnce, want := range map[int]string{
		1:  `{"what_if.0.at_once":1,"what_if.0.best.speedup":8.1,"what_if.0.gains":true}`,
		4:  `{"what_if.0.at_once":4,"what_if.0.best.speedup":2.1,"what_if.0.gains":true}`,
		24: `{"what_if.0.at_once":22,"what_if.0.best.speedup":1,"what_if.0.gains":false}`,
	} {
		r := build(t, newDB(t, workers(atOnce, func(_ int, r *record.Request) { r.PromptTokens = n(400) })))
		check(t, r, want)
		check(t, r, `{"what_if.0.independent":true}`)
	}
}

func TestOnlyIndependentRequestsAreToldToGoAtOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 14))
	growing := func(turns int) change {
		return func(i int, r *record.Request) { r.PromptTokens = n(1000 + 260*(i%turns)) }
	}
	for name, c := range map[string]struct {
		independent bool
		fill        func(*scene)
	}{
		"documents of any length": {independent: true, fill: workers(1, func(_ int, r *record.Request) {
			r.PromptTokens = n(100 + random.IntN(5000))
		})},
		"documents in order of length": {independent: true, fill: workers(1, func(i int, r *record.Request) {
			r.PromptTokens = n(100 + 9*i)
		})},
		"an agent":               {fill: workers(1, growing(60))},
		"an agent's short tasks": {fill: workers(1, growing(3))},
		"an agent that keeps its prompts short": {fill: workers(1, every(func(r *record.Request) {
			r.FinishReason = "tool_calls"
		}))},
		"four agents": {fill: workers(4, growing(20))},
		"people": {fill: func(s *scene) {
			workers(0, nil)(s)
			for range 600 {
				s.add(1, time.Duration(random.Int64N(int64(time.Hour))), 0, nil)
			}
		}},
	} {
		r := build(t, newDB(t, c.fill))
		advice := messageOf(r, "sequential_client")
		if r.WhatIf[0].Independent != c.independent || (advice != "") != c.independent {
			t.Errorf("%s: independent is %t, and the advice %q", name, r.WhatIf[0].Independent, advice)
		}
	}
}

func TestABatchIsToldToLeaveOthersTheirSlots(t *testing.T) {
	for others, want := range map[int]string{0: "Send 8 at once", 5: "Send 4 at once"} {
		r := build(t, newDB(t, func(s *scene) {
			workers(1, nil)(s)
			s.trait(-2*day, record.TraitBatchLimit, "8")
			s.add(others, day, time.Hour, every(func(r *record.Request) { r.Client = "chat" }))
		}))
		if got := messageOf(r, "sequential_client"); !strings.Contains(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	}
}
