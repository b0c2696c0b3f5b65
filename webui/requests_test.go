package webui

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/internal/browsertest"
	"tacho/internal/search"
	"tacho/report"
	"tacho/store/record"
)

// namesAreWhole checks a list of the odd names, from a phone's width to a large screen's.
func namesAreWhole(t *testing.T, tab *browsertest.Tab) {
	t.Helper()
	const clipped = `[...document.querySelectorAll('.table, .named')]
		.filter(e => e.scrollWidth > e.clientWidth + 1).length`
	for _, width := range []int64{browsertest.Narrow, 1000, 1920, browsertest.Wide} {
		tab.Resize(width)
		if n := tab.Eval(clipped); n != "0" {
			t.Errorf("at %d px, %s cells or tables hide some of their text", width, n)
		}
		tab.Shows(".list .client", append(oddClients[:5:5], record.Unnamed)...)
		tab.Shows(".list .model", oddModels[0], oddModels[1], "(unknown)")
	}
}

func TestTheListInABrowser(t *testing.T) {
	tab := oddSite(t).open("requests")
	tab.Shows(".answer", "This period has 360 requests: 60 cut short, and 0 failed or rejected.")
	zone := time.Now().Format("MST")
	tab.Shows(".subtitle", zone)
	tab.Shows("thead", "Started ("+zone+")")
	namesAreWhole(t, tab)
	tab.Resize(1920)
	tab.Wait("document.querySelector('.table').clientWidth > document.querySelector('main').clientWidth")
	tab.Inspect("odd-requests")
	tab.Follow("[rel=next]")
	tab.Shows(".pager", "51 to 100 of 360 requests", "Page 2 of 8")
	tab.Follow("[aria-label=Show] a[href*=failed]")
	tab.Shows(".listing .card", "No request matches", "or another tab")
}

func TestTheListsSentenceAgreesWithItsTabs(t *testing.T) {
	site := demoSite(t)
	total := func(show string) int64 { return site.api("requests?" + demoWeek + "&show=" + show).Get("total").Int() }
	tab := site.open("requests?" + demoWeek)
	sentence := strings.ReplaceAll(tab.Text(".answer"), ",", "")
	want := fmt.Sprintf("This period has %d requests: %d cut short and %d failed or rejected.",
		site.api("report?"+demoWeek).Get("totals.requests").Int(), total("cut"), total("failed"))
	if sentence != want {
		t.Errorf("it says %q, want %q", sentence, want)
	}
	tab.Inspect("demo-requests")
}

func TestEveryRequestIsUnderOneOfTheTabsOfEndings(t *testing.T) {
	s := newScene("one")
	path := s.path(t)
	outcomes := []record.Outcome{
		record.OK, "", record.ClientLeft, record.Rejected, record.UpstreamError, record.Shutdown,
	}
	s.write(t, path, func(s *scene) {
		s.add(4*len(outcomes), 0, time.Minute, func(i int, r *record.Request) {
			switch i % 4 {
			case 1:
				cutAt(r, 500, record.ByRequestCap)
			case 2:
				cutAt(r, 1, record.ByRequestCap)
				r.MaxTokens = tokens(1)
			case 3:
				r.Truncated = record.Opt[bool]{}
			}
			r.Outcome = outcomes[i/4]
		})
	})
	site := browse(t, report.Options{}, path)
	page := site.page("requests")
	var listed []string
	const endings = `href="(\./requests\?show=(?:completed|cut|deliberate|left|failed|shutdown))"`
	for _, link := range captured(page, endings) {
		listed = append(listed, idsOn(site.page(link))...)
	}
	all := idsOn(page)
	slices.Sort(all)
	if slices.Sort(listed); len(all) != 24 || !slices.Equal(listed, all) {
		t.Errorf("the tabs list %v, of %v", listed, all)
	}
}

func TestHostsHaveAColumnAndAFilter(t *testing.T) {
	s := newScene("second-machine")
	path := s.path(t)
	s.write(t, path, func(s *scene) {
		s.watch("default")
		s.watch("own")
		s.add(4, 60*time.Hour, time.Minute, func(i int, r *record.Request) {
			// Every column is as wide as it gets.
			r.Upstream = []string{"default", "own"}[i%2]
			r.Outcome = record.UpstreamError
			r.Status = tokens(502)
			r.TTFTMS = record.Some(1_230_000.0)
			r.LatencyMS = record.Some(2_340_000.0)
			r.PromptTokens = tokens(1_048_576)
			r.MaxTokens = tokens(131_072)
			r.CompletionTokens = tokens(131_072)
			r.CompletionSource = record.Estimated
			r.ReasoningTokens = tokens(131_072)
			r.ReasoningSource = record.Estimated
		})
	})
	site := browse(t, report.Options{}, oddDB(), path)
	tab := site.open("requests")
	tab.Shows(".list .host", "second-machine", "odd")
	namesAreWhole(t, tab)
	tab.Inspect("hosts-requests")
	tab.Follow(`[aria-label=Host] a[href*="second"]`)
	if got := tab.Text(".list .host") + "|"; got != strings.Repeat("second-machine|", 4) {
		t.Errorf("the filter leaves %s", got)
	}
	if lines := strings.Count(site.page("export?host=second-machine"), "\n"); lines != 4 {
		t.Errorf("%d are exported", lines)
	}
	refusal := site.get("api/requests?host=third", http.StatusBadRequest)
	if !strings.Contains(refusal, "second-machine") {
		t.Errorf("an unknown host gets %s", refusal)
	}
	if strings.Contains(oddSite(t).page("requests"), ">Host</th>") {
		t.Error("one host has a column")
	}
}

func TestAnExportIsTheListThatLinksToIt(t *testing.T) {
	s := newScene("one")
	path := s.path(t)
	s.write(t, path, func(s *scene) { s.add(30, 0, time.Minute, tied) })
	site := browse(t, report.Options{}, path)
	exported := func(link string) []string { return captured(site.page(link), `"id":"(\w+)"`) }
	exportOf := func(page string) string { return captured(page, `href="([^"]*)" download>jsonl`)[0] }
	for _, column := range append(search.Columns(), "") {
		for _, order := range []string{"asc", ""} {
			page := site.page("requests?limit=20&sort=" + column + "&order=" + order)
			if got, want := exported(exportOf(page)), site.walk(page); len(got) != 30 || !slices.Equal(got, want) {
				t.Errorf("by %q %s: exported %v, listed %v", column, order, got, want)
			}
		}
	}
	link := exportOf(site.page("requests?since=6d"))
	s.write(t, path, func(s *scene) { s.add(1, 0, 0, func(_ int, r *record.Request) { r.StartedAt = time.Now() }) })
	if got := exported(link); len(got) != 30 {
		t.Errorf("the period moved on: %v", got)
	}
	if got := exported("export"); got[0] != "one1" || got[30] != "one31" {
		t.Errorf("without an order it is not oldest first: %v", got)
	}
	if refusal := site.get("export?clinet=app", http.StatusBadRequest); !strings.Contains(refusal, "clinet") {
		t.Errorf("a misspelt filter gets %s", refusal)
	}
}
