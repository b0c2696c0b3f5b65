package alert

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/store/record"
)

const (
	failingFired    = "firing failing_requests"
	failingResolved = "resolved failing_requests"
	// stallTakes is how long the rule waits before silence is evidence.
	stallTakes = 2 * time.Minute
)

// calm is healthy traffic.
func (p *process) calm(over time.Duration) { p.keepSending(5*time.Second, over, healthy("chat")) }

// flood queues chat behind a batch. The server's samples say so if it has any.
func (p *process) flood(over time.Duration, sampled bool) {
	late := call{client: "chat", waits: 12 * time.Second, generates: 2 * time.Second}
	batch := call{client: "batch", waits: 12 * time.Second, generates: 4 * time.Second}
	for range over / record.SampleEvery {
		from := time.Now()
		p.keepSending(5*time.Second, record.SampleEvery, batch, batch, batch, batch, batch, late)
		if sampled {
			p.ServerSample(record.ServerSample{
				Upstream:  "gpu",
				Span:      record.Span{From: from, To: time.Now()},
				Running:   record.Some[int64](4),
				Waiting:   record.Some[int64](14),
				Generated: record.Some[int64](2200),
			})
		}
	}
}

func TestFailingRequestsFireOnceAndResolveOnce(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.start()
		p.calm(20 * time.Minute)
		began := time.Now()
		failures := []call{healthy("chat"), overflowing("<!channel> evil.example"), overflowing("agent")}
		p.keepSending(5*time.Second, firesWithin, failures...)
		fired := s.expect(failingFired)[0]
		s.says(fired.Message, "<!channel> evil.example")
		s.says(fired.Text, "FIRING: failing_requests on gpu", "&lt;!channel&gt; evil[.]example")
		if fired.Upstream != "gpu" || fired.Since.Sub(began).Abs() > time.Minute {
			t.Errorf("it began at %v, and the post is %+v", began, fired)
		}
		p.keepSending(5*time.Second, 20*time.Minute, failures...)
		p.calm(resolvesWithin)
		s.expect(failingFired, failingResolved)

		// The last 15 minutes still hold hundreds of failures.
		p.send(overflowing("agent"))
		p.calm(time.Minute)
		s.expect(failingFired, failingResolved)
		p.keepSending(5*time.Second, firesWithin, failures...)
		s.expect(failingFired, failingResolved, failingFired)
	})
}

func TestStrayFailuresDoNotHoldAnAlertOpen(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.start()
		p.keepSending(time.Second, time.Minute, overflowing("chat"))
		for range resolvesWithin / (2 * time.Minute) {
			p.keepSending(time.Second, 2*time.Minute, healthy("chat"))
			p.send(overflowing("chat"))
		}
		s.expect(failingFired, failingResolved)
	})
}

func TestAFloodIsOneAlertHoweverLongItLasts(t *testing.T) {
	for name, sampled := range map[string]bool{"by the server's figures": true, "by late first tokens": false} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				p := s.start()
				p.calm(20 * time.Minute)
				p.flood(firesWithin, sampled)
				s.says(s.expect("firing saturated")[0].Message, "batch")
				p.flood(30*time.Minute, sampled)
				s.expect("firing saturated")
				p.calm(resolvesWithin)
				s.expect("firing saturated", "resolved saturated")
				p.calm(20 * time.Minute)
				s.expect("firing saturated", "resolved saturated")
			})
		})
	}
}

// freeze sends requests that get nothing for that long.
func (p *process) freeze(over time.Duration) {
	for range 3 {
		p.send(call{client: "chat", waits: over, generates: time.Second})
	}
}

func TestAStallFiresWhileItsRequestsAreInFlight(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.start()
		p.calm(10 * time.Minute)
		p.freeze(time.Hour)
		time.Sleep(stallTakes + time.Minute)
		s.expect("firing stalled")
		time.Sleep(time.Hour - stallTakes - time.Minute)
		s.expect("firing stalled")
		p.calm(resolvesWithin)
		s.expect("firing stalled", "resolved stalled")
		p.calm(20 * time.Minute)
		s.expect("firing stalled", "resolved stalled")
	})
}

func TestAStallStaysOpenWhileTheOldProcessHoldsItsRequests(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.start()
		p.calm(10 * time.Minute)
		p.freeze(20 * time.Minute)
		time.Sleep(5 * time.Minute)
		successor := p.handOver()
		time.Sleep(15 * time.Minute)
		s.expect("firing stalled")
		p.stop()
		successor.calm(resolvesWithin)
		s.expect("firing stalled", "resolved stalled")
	})
}

func TestALongStreamIsNoStall(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.start()
		p.calm(5 * time.Minute)
		p.send(call{client: "agent", waits: time.Second, generates: 30 * time.Minute})
		time.Sleep(40 * time.Minute)
		s.expect()
	})
}

func TestAPromptAsSlowAsEarlierOnesIsNoStall(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.start()
		for range 3 {
			p.send(call{client: "agent", prompt: 50_000, waits: 55 * time.Second, generates: 5 * time.Second})
			time.Sleep(2 * time.Minute)
		}
		time.Sleep(time.Hour)
		p.send(call{client: "agent", prompt: 140_000, waits: 155 * time.Second, generates: 5 * time.Second})
		time.Sleep(10 * time.Minute)
		s.expect()

		time.Sleep(time.Hour)
		p.freeze(time.Hour)
		time.Sleep(10 * time.Minute)
		s.expect("firing stalled")
	})
}

func TestIgnoresAndTestTrafficRaiseNothing(t *testing.T) {
	onSite(t, func(s *site) {
		ignores := []report.Ignore{{Kind: "failing_requests", Client: "scanner"}}
		p := s.start(func(o *Options) { o.Report.Ignore = ignores })
		p.calm(5 * time.Minute)
		trial := overflowing("ci")
		trial.purpose = record.PurposeTest
		p.keepSending(5*time.Second, 5*time.Minute, overflowing("scanner"), trial)
		for range 3 {
			p.send(call{client: "ci", purpose: record.PurposeTest, waits: 5 * time.Minute, generates: time.Second})
		}
		time.Sleep(10 * time.Minute)
		s.expect()

		p.keepSending(5*time.Second, firesWithin, overflowing("scanner"), overflowing("agent"))
		if message := s.expect(failingFired)[0].Message; strings.Contains(message, "scanner") {
			t.Errorf("an ignored client is in: %s", message)
		}
	})
}

func TestHeavyTrafficHidesNoQuietClientsFailures(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.start()
		// Each round is a whole window, and has one failure.
		for range 6 {
			p.send(overflowing("nightly"))
			for range maxRequests / 100 {
				ended := call{client: "busy", generates: time.Millisecond, startedAt: time.Now()}
				time.Sleep(50 * time.Millisecond)
				r := ended.soFar()
				r.Outcome = record.OK
				for range 100 {
					p.Request(&r)
				}
			}
		}
		time.Sleep(judgeEvery)
		s.says(s.expect(failingFired)[0].Message, "nightly")
	})
}

// BenchmarkJudgingAFullWindow is what alerts cost every 15 s at most, on a server with 22 requests a second.
func BenchmarkJudgingAFullWindow(b *testing.B) {
	p := (&site{}).prepare()
	start := time.Now().Add(-usualLookBack)
	p.windows[0] = newWindow("gpu", record.Rules{}, start)
	for i := range maxRequests {
		c := healthy(fmt.Sprint("client ", i%10))
		c.startedAt = time.Now().Add(-c.generates)
		r := c.soFar()
		r.StartedAt = start.Add(time.Duration(i) * usualLookBack / maxRequests)
		r.Outcome = record.OK
		p.Request(&r)
	}
	for b.Loop() {
		p.step(b.Context())
	}
}
