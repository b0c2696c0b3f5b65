package webui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tacho/internal/browsertest"
	"tacho/report"
	"tacho/store/record"
)

func TestTheOverviewShowsFindingsWithoutRequests(t *testing.T) {
	s := newScene("bypassed")
	path := s.path(t)
	s.write(t, path, func(s *scene) {
		s.watch("default")
		for from := s.start; from.Before(s.start.Add(time.Hour)); from = from.Add(record.SampleEvery) {
			span := record.Span{From: from, To: from.Add(record.SampleEvery)}
			s.ServerSample(&record.ServerSample{Upstream: "default", Span: span, Generated: tokens(500)})
		}
	})
	page := browse(t, report.Options{}, path).page("")
	for _, words := range []string{"traffic went around tacho", "bypass_traffic", "No requests in this period"} {
		if !strings.Contains(page, words) {
			t.Errorf("%q is not in %s", words, page)
		}
	}
}

func TestTheOverviewInABrowser(t *testing.T) {
	odd := oddSite(t)
	tab := demoSite(t).open("?" + demoWeek)
	tab.Shows(".answer", "This needs attention: ", "answers were cut short")
	tab.Shows(".charts", "Latency has none where no request succeeded")
	tab.Inspect("overview-demo")
	tab.Shows("main", "only to the note or change beside it", "splits the whole period")
	tab.Shows(".items .flag", "--max-running-requests")
	tab.Resize(browsertest.Narrow)
	tab.Wait("[...document.querySelectorAll('.flag')].every(e => e.getClientRects().length == 1 && e.offsetHeight < 30)")
	tab.Follow("#sides a")
	tab.Shows("main", "Before is 2026-03-02")
	tab.Open(odd.url(""))
	tab.Shows("#then + section", oddClients[0], oddClients[1])
	tab.Inspect("overview-odd")
}

func TestTheWeeksDotsFollowTheFilter(t *testing.T) {
	s := newScene("shifts")
	path := s.path(t)
	s.write(t, path, func(s *scene) {
		s.add(2, 0, time.Hour, func(i int, r *record.Request) { r.Client = []string{"early", "late"}[i] })
	})
	site := browse(t, report.Options{}, path)
	for query, want := range map[string]int{"": 2, "?client=late": 1} {
		if got := strings.Count(site.page(query), `class="step-5"`); got != want {
			t.Errorf("%q has %d full dots, not %d", query, got, want)
		}
	}
}

func TestTheOverviewOfAFleetStaysShort(t *testing.T) {
	s := newScene("fleet")
	path := s.path(t)
	s.write(t, path, func(s *scene) {
		for host := range 50 {
			name := fmt.Sprintf("gpu-%02d", host)
			s.Uptime(name, record.Uptime{Upstream: name, Span: record.Span{From: s.start, To: s.start.Add(time.Hour)}})
			s.add(1+host, 0, time.Minute, func(_ int, r *record.Request) { r.Upstream = name })
		}
	})
	tab := browse(t, report.Options{Capability: 10}, path).open("")
	tab.Shows(".verdict", "on gpu-49", "27.8%", "the highest of 50 upstreams", "the lowest 0.56%")
	tab.Shows(".charts", "Over time on all 50 upstreams")
	tab.Shows(".quiet", "And 49 more like it.")
	const counts = `['.verdict dt', '.chart', '.heat'].map(s => document.querySelectorAll(s).length)`
	if got := tab.Eval(counts); got != "6,3,1" {
		t.Errorf("facts, charts and weeks: %s", got)
	}
}
