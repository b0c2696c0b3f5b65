package alert

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tacho/report"
	"tacho/store/record"
)

const (
	// These are the promises: from the evidence to firing, and from its end to resolved.
	firesWithin    = 2 * time.Minute
	resolvesWithin = 6 * time.Minute

	recordingFired    = "firing not_recording"
	recordingResolved = "resolved not_recording"
)

func TestNotRecordingFiresOnceAndResolvesOnce(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.start()
		s.breakDatabase()
		time.Sleep(30 * time.Second)
		s.mendDatabase()
		time.Sleep(10 * time.Minute)
		s.expect()

		began := time.Now()
		s.breakDatabase()
		time.Sleep(firesWithin)
		fired := s.expect(recordingFired)[0]
		s.says(fired.Text, "FIRING: not_recording", "the disk is full")
		if fired.Since.Sub(began).Abs() > judgeEvery || !p.Status()[Key{Kind: notRecording}] {
			t.Errorf("it began at %v; the post is %+v and the status %v", began, fired, p.Status())
		}
		// Trouble that comes and goes is one alert.
		for range 10 {
			s.mendDatabase()
			time.Sleep(4 * time.Minute)
			s.breakDatabase()
			time.Sleep(20 * time.Second)
		}
		s.mendDatabase()
		s.expect(recordingFired)
		time.Sleep(resolvesWithin)
		over := s.expect(recordingFired, recordingResolved)[1]
		if !over.Since.Equal(fired.Since) || p.Status()[Key{Kind: notRecording}] {
			t.Errorf("the post is %+v and the status %v", over, p.Status())
		}
		time.Sleep(time.Hour)
		s.expect(recordingFired, recordingResolved)
	})
}

func TestLostRecordsFireWithoutAFault(t *testing.T) {
	onSite(t, func(s *site) {
		s.start()
		s.locked(func() { s.health.Lost = 12 })
		time.Sleep(time.Hour)
		s.says(s.expect(recordingFired, recordingResolved)[0].Message, "12 requests were lost")
	})
}

func TestAnIgnoreOfNotRecordingMustCoverEveryUpstream(t *testing.T) {
	for ignore, want := range map[report.Ignore][]string{
		{Kind: notRecording}:                    nil,
		{Kind: notRecording, Upstream: "gpu"}:   nil,
		{Kind: notRecording, Upstream: "other"}: {recordingFired},
		{Kind: "stalled"}:                       {recordingFired},
	} {
		onSite(t, func(s *site) {
			s.start(func(o *Options) { o.Report.Ignore = []report.Ignore{ignore} })
			s.breakDatabase()
			time.Sleep(firesWithin)
			s.expect(want...)
		})
	}
}

func TestAPanicInTheRulesCostsOnlyTheirAlerts(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.prepare()
		p.build = func(context.Context, report.Source, report.Options) (*report.Report, error) { panic("a bug") }
		p.run()
		s.breakDatabase()
		p.keepSending(time.Second, firesWithin, healthy("chat"))
		s.expect(recordingFired)
	})
}

// outage is an incident from its start to past its resolved post.
func (s *site) outage() {
	s.breakDatabase()
	time.Sleep(firesWithin)
	s.mendDatabase()
	time.Sleep(resolvesWithin)
}

func TestPostsWaitInOrderForAWebhookThatIsDownOrHangs(t *testing.T) {
	for _, answerIn := range []time.Duration{0, time.Hour} {
		onSite(t, func(s *site) {
			s.down = true
			s.answerIn = answerIn
			s.start()
			s.outage()
			s.outage()
			s.locked(func() {
				s.down = false
				s.answerIn = 0
			})
			time.Sleep(time.Minute)
			posts := s.expect(recordingFired, recordingResolved, recordingFired, recordingResolved)
			if !posts[1].Since.Before(posts[2].Since) {
				t.Errorf("out of order: %+v", posts)
			}
		})
	}
}

func TestAFullOutboxDropsWholeIncidentsAndKeepsTheLatest(t *testing.T) {
	onSite(t, func(s *site) {
		s.start()
		s.breakDatabase()
		time.Sleep(firesWithin)
		s.locked(func() { s.down = true })
		var lastBegan time.Time
		for range maxOutbox {
			lastBegan = time.Now()
			s.outage()
		}
		s.locked(func() { s.down = false })
		time.Sleep(time.Minute)
		var want []string
		for range maxOutbox / 2 {
			want = append(want, recordingFired, recordingResolved)
		}
		posts := s.expect(want...)
		if !posts[1].Since.Equal(posts[0].Since) || posts[len(posts)-1].Since.Before(lastBegan) {
			t.Errorf("the first incident was left open, or the last was dropped: %+v", posts)
		}
	})
}

func TestAPostIsGivenUpAfterADay(t *testing.T) {
	onSite(t, func(s *site) {
		s.down = true
		s.statePath = ""
		p := s.start()
		s.outage()
		time.Sleep(giveUpAfter - time.Hour)
		waiting := len(p.ledger.current().Outbox)
		time.Sleep(2 * time.Hour)
		if left := len(p.ledger.current().Outbox); waiting != 2 || left != 0 {
			t.Errorf("%d posts waited, and %d are left", waiting, left)
		}
	})
}

func TestAHandoverRepeatsNothingAndLosesNothing(t *testing.T) {
	for _, disk := range []string{"usable", "unusable"} {
		t.Run(disk, func(t *testing.T) {
			onSite(t, func(s *site) {
				if disk == "unusable" {
					s.statePath = filepath.Join(s.statePath, "missing", "folder")
				}
				s.down = true
				p := s.start()
				s.breakDatabase()
				time.Sleep(firesWithin)
				// The first handover finds the post waiting, the second sent, and the third the trouble over.
				p = p.handOver()
				s.locked(func() { s.down = false })
				time.Sleep(time.Minute)
				s.expect(recordingFired)
				p = p.handOver()
				time.Sleep(20 * time.Minute)
				s.mendDatabase()
				time.Sleep(4 * time.Minute)
				p.handOver()
				time.Sleep(resolvesWithin - 4*time.Minute)
				s.expect(recordingFired, recordingResolved)
				time.Sleep(time.Hour)
				s.expect(recordingFired, recordingResolved)
			})
		})
	}
}

func TestAPostUnderWayAtAHandoverIsNotRepeated(t *testing.T) {
	onSite(t, func(s *site) {
		s.answerIn = 25 * time.Second
		p := s.start()
		s.locked(func() { s.health.Lost = 1 })
		time.Sleep(judgeEvery + time.Second)
		s.expect(recordingFired)
		p.handOver()
		p.stop()
		time.Sleep(time.Hour)
		s.expect(recordingFired, recordingResolved)
	})
}

func TestAlertsGoOnAfterAHandoverThatFailed(t *testing.T) {
	onSite(t, func(s *site) {
		p := s.start()
		s.breakDatabase()
		p.StandBy(s.t.Context())
		time.Sleep(firesWithin)
		s.expect()
		p.Resume()
		time.Sleep(judgeEvery)
		s.expect(recordingFired)
	})
}

func TestARestartRepeatsNothingAndLosesNothing(t *testing.T) {
	onSite(t, func(s *site) {
		if err := os.WriteFile(s.statePath, fmt.Appendf(nil, "%2000s", "{damaged"), 0o600); err != nil {
			t.Fatal(err)
		}
		p := s.start()
		s.breakDatabase()
		time.Sleep(firesWithin)
		p.stop()
		time.Sleep(time.Hour)
		p = s.start()
		time.Sleep(10 * time.Minute)
		s.expect(recordingFired)
		p.stop()
		s.mendDatabase()
		s.start()
		time.Sleep(resolvesWithin)
		s.expect(recordingFired, recordingResolved)
	})
}

func TestTheWindowIsBounded(t *testing.T) {
	start := time.Now()
	w := newWindow("gpu", record.Rules{}, start)
	var news arrivals
	for i := range 3 * maxRequests {
		at := start.Add(time.Duration(i) * time.Millisecond)
		news.requests = append(news.requests, &record.Request{Upstream: "gpu", Client: fmt.Sprint(i), StartedAt: at})
		news.samples = append(news.samples, record.ServerSample{Upstream: "gpu", Span: record.Span{To: at}})
	}
	w.add(nil, news)
	w.trim(start)
	lastDropped := news.requests[len(news.requests)-len(w.ended)-1]
	if len(w.ended) != maxRequests+maxSpared || len(w.samples) != maxSamples || w.wholeFrom != lastDropped.StartedAt {
		t.Errorf("%d requests and %d samples, whole from %v", len(w.ended), len(w.samples), w.wholeFrom.Sub(start))
	}
}

func TestARequestIsInTheWindowOnceAsItEnds(t *testing.T) {
	w := newWindow("gpu", record.Rules{}, time.Now())
	ended := &record.Request{ID: "a", Upstream: "gpu", Outcome: record.OK}
	other := record.Request{ID: "b", Upstream: "gpu"}
	live := []record.Live{{Request: *ended}, {Request: other}}
	for i, look := range []struct {
		live    []record.Live
		arrived []*record.Request
	}{
		{live: live},
		// It ended between the look at the flight and that at the inbox.
		{live: live, arrived: []*record.Request{ended}},
		// The other has left the flight, and its record waits for the tokenizer.
		{},
		{arrived: []*record.Request{&other}},
	} {
		w.add(look.live, arrivals{requests: look.arrived})
		if got := w.source().requests; len(got) != 2 || got[0].ID == got[1].ID {
			t.Errorf("look %d has %d requests", i, len(got))
		}
	}
}
