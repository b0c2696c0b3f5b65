package webui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

func TestHostsSaysWhichIsSlowerOrSilent(t *testing.T) {
	host := func(name string, pace float64, heard time.Time) string {
		s := newScene(name)
		path := s.path(t)
		s.write(t, path, func(s *scene) {
			s.watchUntil("default", heard)
			steadyTraffic(s, "default", "qwen", pace)
		})
		return path
	}
	soon := time.Now().Add(time.Hour)
	site := browse(t, report.Options{Capability: 400},
		host("gpu1", 20, soon), host("gpu2", 30, soon), host("gpu3", 20, time.Now().Add(-day)))
	r := site.api("report")
	tab := site.open("hosts")
	names := r.Get("hosts.#.name").Array()
	tab.Shows(".answer", fmt.Sprintf("Of 3 hosts, %s is silent; %s is slower, like for like; %s keeps pace.",
		names[2], names[1], names[0]))
	slowerBy := -r.Get(`findings.#(kind=="slower").evidence.change`).Num
	tab.Shows(".peers tbody tr:nth-child(2)", unit.Percent(record.Some(slowerBy))+" slower than on",
		unit.Millis(figureAt(r, "hosts.1.latency.total.p95_ms")))
	tab.Inspect("fleet-hosts")

	tab.Follow(".peers tbody tr:nth-child(2) a")
	tab.Shows(".chips", r.Get("hosts.1.upstreams.0").Str)
	tab.Follow("header a[href*=hosts]")
	tab.Shows(".answer", "Of 3 hosts")
	tab.Shows(".peers .chosen", names[1].Str)
}

func TestHostsOfOneFileAreItsUpstreams(t *testing.T) {
	alone := browse(t, report.Options{}, roomyDB())
	tab := browse(t, report.Options{}, upstreamsDB()).open("hosts")
	tab.Shows(".answer", "Of 4 upstreams, slow is slower, like for like; quick keeps pace; ")
	tab.Shows(".peers", "no peer with the same model", "too few answers", oddClients[2])
	tab.Inspect("odd-hosts")
	tab.Open(alone.url("hosts"))
	tab.Shows("main", "records of one server", "tacho ui --db")
}

func TestAHostThatWasNotFittedIsNotCalledFine(t *testing.T) {
	const hosts = 50
	s := newScene("many")
	path := s.path(t)
	s.write(t, path, func(s *scene) {
		for h := range hosts {
			s.add(40, 0, 10*time.Minute, func(i int, r *record.Request) {
				r.Upstream = fmt.Sprintf("gpu%02d", h)
				r.CompletionTokens = tokens(300 - h + i)
				r.LatencyMS = record.Some(20 * float64(r.CompletionTokens.V))
			})
		}
	})
	page := browse(t, report.Options{}, path).page("hosts")
	if got := strings.Count(page, "not among the 24 busiest"); got != hosts-report.MaxFitted {
		t.Errorf("%d rows say that they were not fitted", got)
	}
	if want := "Of 50 upstreams, 24 keep pace; 26 were not compared in full."; !strings.Contains(page, want) {
		t.Errorf("the answer is %q", captured(page, `(Of 50[^<]*)`))
	}
}
