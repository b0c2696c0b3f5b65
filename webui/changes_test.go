package webui

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

func TestChangesShowsTheLatestAndAnyThatIsPicked(t *testing.T) {
	site := demoSite(t)
	tab := site.open("changes?" + demoWeek)
	showsTheAPIs := func() {
		t.Helper()
		all := site.api("compare" + tab.Eval("location.search")).Get("comparisons")
		tab.Shows(".change tr:nth-child(2)",
			unit.Number(figureAt(all, "0.before"), "tok/s"), unit.Number(figureAt(all, "0.after"), "tok/s"),
			unit.Percent(figureAt(all, "0.low")), unit.Percent(figureAt(all, "0.high")))
		var verdicts []string
		for _, verdict := range all.Get("#.verdict").Array() {
			verdicts = append(verdicts, verdict.Str)
		}
		if got, want := tab.Text(".change b"), strings.Join(verdicts, "|"); got != want {
			t.Errorf("the verdicts are %s, and the API's %s", got, want)
		}
	}
	showsTheAPIs()
	tab.Shows(".answer", "speculative changed from none to EAGLE", "× as fast")
	tab.Shows(".moments [aria-current]", "EAGLE")
	// 4.7 times lies two thirds of the way from no change to 10 times.
	const place = "document.querySelector('.drawn circle').cx.baseVal.valueInSpecifiedUnits"
	dot := must(strconv.ParseFloat(tab.Eval(place), 64))
	if dot < 82 || dot > 85 {
		t.Errorf("the gain is drawn at %v%% of the axis", dot)
	}
	tab.Inspect("demo-changes")

	tab.Follow(".moments a[href*='note=2']")
	tab.Shows(".moments [aria-current]", "note 2")
	showsTheAPIs()
	tab.Follow(".moments a[href*='at=']")
	tab.Shows(".answer", "EAGLE")

	tab.ExpectError("status of 400")
	tab.Type(".moments [name=at]", "teatime")
	status := tab.Follow(".moments button")
	typed := tab.Eval("document.querySelector('.moments [name=at]').value")
	if status != http.StatusBadRequest || typed != "teatime" {
		t.Errorf("a bad moment got status %d, and the form keeps %q", status, typed)
	}
	tab.Type(".moments [name=at]", "2026-03-05 12:00")
	tab.Follow(".moments button")
	tab.Shows(".answer", "After 2026-03-05 12:00, ")
}

func TestChangesReachesPastThePeriodOnlyIfNoneWasGiven(t *testing.T) {
	site := demoSite(t)
	if page := site.page("changes"); !strings.Contains(page, "× as fast") {
		t.Errorf("the latest change, months ago, is not compared:\n%s", page)
	}
	page := site.page("changes?since=1h")
	links := captured(page, `<li><a href="([^"]*)"`)
	if !strings.Contains(page, "lies in this period") || len(links) != 3 {
		t.Fatalf("a period without a moment:\n%s", page)
	}
	site.page(links[1])
}

func TestChangesWithSeveralModelsAndOddNames(t *testing.T) {
	tab := browse(t, report.Options{}, upstreamsDB()).open("changes")
	tab.Shows(".answer", "as fast as before for 3 of 4 models", "cannot tell for qwen on "+oddClients[2])
	tab.Shows(".change h2", oddModels[0]+" on slow", oddModels[1]+" on "+oddClients[4])
	tab.Shows(".moments", oddClients[2])
	tab.Inspect("odd-changes")
}

// widenedDB has two models, of which one had its context widened many times.
var widenedDB = fixture("widened", func(s *scene) {
	s.watchUntil("default", s.start.Add(5*time.Hour))
	steadyTraffic(s, "default", "steady", 20)
	steadyTraffic(s, "default", "widened", 20)
	for i := range 16 {
		context := record.Traits{record.TraitContext: strconv.Itoa(1000 * (i + 1))}
		s.Traits(context.List(s.start.Add(time.Duration(i)*15*time.Minute), "default", "widened", record.Probed))
	}
})

func TestChangesOffersTheMomentsWhenNoneConcernsTheFilter(t *testing.T) {
	site := browse(t, report.Options{}, widenedDB())
	page := site.page("changes?model=steady")
	links := captured(page, `<li><a href="([^"]*)"`)
	if !strings.Contains(page, "concern only other models") || len(links) != 15 {
		t.Fatalf("a model that no change concerns:\n%s", page)
	}
	site.page(links[0])
}

func TestAPageLinksToTheChangesThatItLeavesOut(t *testing.T) {
	page := browse(t, report.Options{}, widenedDB()).page("capacity")
	if !strings.Contains(page, "… and 3 more. Filter to see them") || strings.Contains(page, "--format") {
		t.Errorf("the environment after 15 changes:\n%s", page)
	}
}
