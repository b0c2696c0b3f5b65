package webui

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// figureAt is a figure of the API's, for writing as the pages do.
func figureAt(reply gjson.Result, path string) report.Figure {
	return report.Figure{V: reply.Get(path).Num, Known: reply.Get(path).Type == gjson.Number}
}

func TestCapacityShowsTheUtilizationAndThatTheServerIsSaturated(t *testing.T) {
	site := demoSite(t)
	r := site.api("report?" + demoWeek)
	tab := site.open("capacity?" + demoWeek)
	waited := r.Get(`findings.#(kind=="saturated").requests`).Int()
	tab.Shows(".answer", "No: the server is saturated. "+unit.Count(waited)+" requests waited")
	tab.Shows(".verdict .value", "none", unit.Percent(figureAt(r, "utilization.0.real")),
		unit.Percent(figureAt(r, "utilization.0.busiest_hour.real")))
	tab.Shows("main", "Speed limit", "that memory allows")
	tab.Wait("document.querySelectorAll('.charts canvas').length == 2")
	tab.Shows(".charts figcaption", "p95", "Target")
	tab.Inspect("demo-capacity")
}

func TestCapacityReplaysWhatItsFormAsks(t *testing.T) {
	site := browse(t, report.Options{Capability: 400}, roomyDB())
	tab := site.open("capacity?since=6d")
	most := figureAt(site.api("report?since=6d"), "headroom.0.max_scale")
	tab.Shows(".answer", "Yes: the server can take about "+unit.Number(most, "")+"×")
	tab.Inspect("roomy-capacity")

	tab.ExpectError("status of 400")
	tab.Type(".replay [name=scale]", "3")
	tab.Type(".replay [name=target_latency]", "9s")
	tab.Type(".replay [name=replicas]", "two")
	if status := tab.Follow(".replay button"); status != http.StatusBadRequest {
		t.Fatalf("a bad value got status %d", status)
	}
	tab.Shows("main", `replicas: "two"`)
	const typed = "[...document.querySelectorAll('.replay input')].map(e => e.value).join()"
	if got := tab.Eval(typed); got != "6d,3,,two,,9s" {
		t.Errorf("the form keeps %s", got)
	}

	tab.Type(".replay [name=replicas]", "2")
	tab.Follow(".replay button")
	forecast := site.api("forecast" + tab.Eval("location.search")).Get("forecasts.0")
	tab.Shows(".answer", "With 2 replicas, qwen can take about "+unit.Number(figureAt(forecast, "max_scale"), "")+"×",
		"within 9 s for an answer")
	tab.Shows(".figures table", "3×", unit.Millis(figureAt(forecast, "scenarios.1.latency_ms.p95.value")))
	tab.Wait("document.querySelectorAll('.charts canvas').length == 2")
	tab.Inspect("replayed-capacity")
}

func TestCapacityAsksForACalibrationOnlyIfNothingElseTells(t *testing.T) {
	const asks = "tacho calibrate --upstream"
	s := newScene("few")
	few := s.path(t)
	s.write(t, few, func(s *scene) {
		s.watch("default")
		s.add(5, 0, day/100, func(int, *record.Request) {})
	})
	page := browse(t, report.Options{}, few).page("capacity")
	if !strings.Contains(page, asks) || !strings.Contains(page, "can take more: a forecast takes") {
		t.Errorf("with nothing to go by:\n%s", page)
	}
	page = browse(t, report.Options{Capability: 100}, few).page("capacity")
	if strings.Contains(page, "calibrat") || !strings.Contains(page, "in the busiest hour") {
		t.Errorf("with a capability:\n%s", page)
	}
	if page = browse(t, report.Options{}, roomyDB()).page("capacity"); strings.Contains(page, asks) {
		t.Errorf("with a fit:\n%s", page)
	}
}

func TestCapacityHasARowForEachUpstream(t *testing.T) {
	tab := browse(t, report.Options{Capability: 400}, upstreamsDB()).open("capacity")
	tab.Shows(".answer", "3 have room. The tightest: slow", "tacho tries up to 100×", "cannot tell for "+oddClients[2])
	if answer := tab.Text(".answer"); strings.Contains(answer, "at least 100×") {
		t.Errorf("it promises more than the low end of its range: %s", answer)
	}
	tab.Shows(".rooms tr:last-child", oddClients[2], "unknown", "answers with counted tokens")
	tab.Inspect("odd-capacity")
	tab.Follow(".rooms a[href*='upstream=slow']")
	tab.Shows(".verdict", "Real utilization")
	tab.Shows(".chips", "upstream: slow")
}
