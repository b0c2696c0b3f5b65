package webui

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"tacho/internal/browsertest"
	"tacho/report"
	"tacho/store/record"
)

func valueOf(tab *browsertest.Tab, name string) string {
	return tab.Eval(fmt.Sprintf("document.querySelector('.filter [name=%s]').value", name))
}

func TestTheFilterKeepsThePageAndWhatWasTyped(t *testing.T) {
	s := oddSite(t)
	tab := s.open("presets?view=latency&model=AWQ")
	tab.ExpectError("status of 400")
	tab.Follow(".scope a[href*='since=24h']")
	tab.Click(".filter summary")
	tab.Type("[name=from]", "6d")
	tab.Type("[name=to]", "soon")
	if status := tab.Follow(".filter button"); status != http.StatusBadRequest {
		t.Fatalf("a bad time gives %d", status)
	}
	tab.Shows("#fault", `to: "soon" is not a time`)
	tab.Shows("header [aria-current]", "Presets")
	got := []string{valueOf(tab, "since"), valueOf(tab, "from"), valueOf(tab, "to"), valueOf(tab, "model")}
	if strings.Join(got, ",") != ",6d,soon,AWQ" {
		t.Errorf("the form holds %q", got)
	}
	tab.Wait("document.activeElement.name == 'to'")
	tab.Inspect("bad-filter")

	tab.Type("[name=to]", "now")
	tab.Loading(func() { tab.Keys(kb.Enter) })
	tab.Shows("main", "Latency and speed", "model: "+oddModels[1])

	// Without the script, the form sends both starts. Scripts that do so are still refused.
	s.page("presets?since=24h&from=6d&to=now")
	s.get("api/report?since=24h&from=6d", http.StatusBadRequest)
	for path, route := range s.server.pages {
		if route.Timed && !strings.Contains(s.get(path+"?from=soon&client=x", http.StatusBadRequest), `name="client" value="x"`) {
			t.Errorf("/%s loses the filter", path)
		}
	}
}

func TestTheFilterSuggestsEveryNameAndEscapeClosesIt(t *testing.T) {
	tab := oddSite(t).open("requests?client=unbroken&model=AWQ")
	if tab.Eval("performance.getEntriesByType('resource').some(r => r.name.includes('suggestions'))") != "false" {
		t.Error("the suggestions were built before anyone wanted them")
	}
	tab.Click(".filter summary")
	for list, names := range map[string][]string{
		"clients": oddClients[:5], "models": oddModels[:2], "users": {"<b>bo</b>"}, "upstreams": {"default"},
	} {
		for _, name := range names {
			tab.Wait(fmt.Sprintf("[...document.getElementById(%q).options].some(o => o.value == %q)", list, name))
		}
	}
	tab.Inspect("open-filter")
	tab.Focus(".filter [name=from]")
	tab.Keys(kb.Escape)
	tab.Wait("!document.querySelector('.filter').open && document.activeElement.matches('summary')")
}

func TestFindingsBeyondFiveOfAKindOpenAndLeadToTheManual(t *testing.T) {
	tab := oddSite(t).open("")
	const visible = `[...document.querySelectorAll('.kind')]
		.filter(e => e.textContent == 'cap_too_tight' && e.checkVisibility()).length`
	tab.Wait(visible + " == 5")
	tab.Click(".folded summary")
	tab.Wait(fmt.Sprint(visible, " == ", len(oddClients)))
	tab.Follow(".folded a[href$='#cap_too_tight']")
	tab.Shows(":target", "cap_too_tight", "--n-predict N", "tacho compare --client NAME")
	tab.Inspect("manual")
}

func TestPresetsOnAPhoneKeepTheirNamesAndHintAtMoreColumns(t *testing.T) {
	tab := oddSite(t).open("presets")
	tab.Shows(".answer", "Answers were cut in 6 of 6 presets in use")
	tab.Shows("td.name", oddClients[:5]...)
	tab.Wait("document.querySelectorAll('.plot canvas').length == 4")
	tab.Inspect("odd-presets")
	const hint = "getComputedStyle(document.querySelector('.table'), '::before').content"
	tab.Wait(hint + " == 'none'")
	tab.Resize(browsertest.Narrow)
	tab.Wait(hint + ".includes('more columns')")
	tab.Eval("document.querySelector('.table').scrollLeft = 1000")
	tab.Wait("document.querySelector('.table').scrollLeft > 100")
	tab.Wait("document.querySelector('td.name').getBoundingClientRect().left > 0")
}

func TestAPresetOutlastsItsPeriodAndLeadsToItsSuccessor(t *testing.T) {
	s := newScene("raised")
	path := s.path(t)
	s.write(t, path, func(s *scene) {
		for step, limit := range []int{500, 1000} {
			s.add(100, time.Duration(step)*day, time.Minute, func(_ int, r *record.Request) { r.MaxTokens = tokens(limit) })
		}
	})
	tab := browse(t, report.Options{}, path).open("preset?id=app/qwen/500")
	tab.Shows("main", "no longer in use", "Replaced by")
	tab.Follow("td.name a")
	if id := tab.Eval("new URLSearchParams(location.search).get('id')"); id != "app/qwen/1000" {
		t.Errorf("its successor is %s", id)
	}
	if status := tab.Follow(".scope a[href*='since=1h']"); status != http.StatusOK {
		t.Errorf("an hour without it gives %d", status)
	}
	tab.Shows(".answer", "had no requests in this period")
	tab.Follow(".scope a[href*='since=30d']")
	tab.Shows(".answer", "None of its answers was cut")
}

func TestPresetsShowCapsLatencyAndThinkingApart(t *testing.T) {
	s := demoSite(t)
	tab := s.open("presets?" + demoWeek)
	if headings := tab.Text("h2"); strings.Contains(headings, "Latency") || strings.Contains(headings, "Thinking") {
		t.Errorf("beside the caps are %s", headings)
	}
	tab.Inspect("demo-presets")
	tab.Follow(".views a[href*=latency]")
	tab.Shows("h2", "Latency and speed")
	tab.Follow(".views a[href*=thinking]")
	tab.Shows(".answer", "thought first")
	tab.Follow("td.name a")
	tab.Wait("document.querySelectorAll('.plot canvas').length == 2")
	tab.Inspect("demo-preset")
}
