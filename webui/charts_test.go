package webui

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"tacho/internal/browsertest"
	"tacho/report"
	"tacho/report/view"
	"tacho/store"
	"tacho/store/record"
)

const firstReading = "document.querySelector('.slider').ariaValueText"

func queryIn(tab *browsertest.Tab) url.Values {
	return must(url.Parse(tab.Eval("location.href"))).Query()
}

func utcDemoSite(t *testing.T) site {
	opts := demoOptions()
	opts.Zone = time.UTC
	return browse(t, opts, demoDB())
}

func TestADragChoosesThePeriodAndKeepsTheFilter(t *testing.T) {
	tab := utcDemoSite(t).open("?model=simulated-27b&" + demoWeek)
	tab.Shows(".chart", "Generated, filtered", "All traffic; power cannot be filtered")
	tab.Loading(func() { tab.Drag(".slider", 47.5/168, 24.5/168) })
	const day = "from=2026-03-03T00%3A00%3A00Z&model=simulated-27b&to=2026-03-04T00%3A00%3A00Z"
	if got := queryIn(tab).Encode(); got != day {
		t.Errorf("the mouse led to %s", got)
	}
	tab.Wait("Math.abs(document.querySelector('#then').getBoundingClientRect().top) < 100")
	tab.Shows("#then + section", "Who was using it")

	tab.Resize(browsertest.Narrow)
	tab.Wait("document.querySelector('.slider').clientWidth < 390")
	tab.Eval("document.querySelector('.slider').scrollIntoView({block: 'center'})")
	tab.Loading(func() { tab.Swipe(400, 150, 200, 250) })
	if q := queryIn(tab); q.Get("from") < "2026-03-03T04" || q.Get("to") > "2026-03-03T18" {
		t.Errorf("a finger led to %v", q)
	}
}

func TestChartsAreReadByKeyboardInTheServersZone(t *testing.T) {
	// The clocks of New York go forward on the demo's last day.
	for zone, want := range map[string][3]string{
		"America/New_York": {"Sun Mar 1 19:00–20:00 EST", "Sun Mar 8 19:00–20:00 EDT", "2026-03-08T17:00:00-04:00"},
		"Asia/Kolkata":     {"Mon Mar 2 05:30–06:30 IST", "Mon Mar 9 04:30–05:30 IST", "2026-03-09T02:30:00+05:30"},
	} {
		site := browse(t, report.Options{Zone: must(time.LoadLocation(zone))}, demoDB())
		tab := chromium.Tab(t)
		tab.Zone("Pacific/Auckland")
		tab.Open(site.url("?" + demoWeek))
		tab.Focus(".slider")
		for i, key := range []string{kb.Home, kb.End} {
			tab.Keys(key)
			got := tab.Eval(firstReading)
			if !strings.HasPrefix(got, want[i]+" · ") || !strings.Contains(got, "tok/s") {
				t.Errorf("in %s a screen reader hears %q, not %q", zone, got, want[i])
			}
		}
		tab.Do(chromedp.KeyEvent(kb.ArrowLeft+kb.ArrowLeft, chromedp.KeyModifiers(kb.ModifierShift)))
		tab.Loading(func() { tab.Keys(kb.Enter) })
		if got := queryIn(tab).Get("from"); got != want[2] {
			t.Errorf("in %s the keys chose %s, not %s", zone, got, want[2])
		}
	}
}

func TestAnIncidentIsReadAndFollowedFromAChart(t *testing.T) {
	s := newScene("troubled")
	path := s.path(t)
	s.write(t, path, sharedTroubles)
	site := browse(t, report.Options{}, path)
	page := link("", nil, "from", s.start.Format(time.RFC3339), "to", s.start.Add(5*time.Hour).Format(time.RFC3339))
	tab := site.open(page)
	tab.Shows(".answer", "This needs attention", "the server stalled", "3 incidents")
	tab.Resize(browsertest.Narrow)
	tab.Focus(".slider")
	tab.Keys(kb.Home + kb.PageUp + kb.PageUp + strings.Repeat(kb.ArrowRight, 4))
	tab.Shows(".readout", "failing for", "See the requests")
	const cut = `[...document.querySelectorAll('.readout')]
		.some(e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight)`
	if tab.Eval(cut) != "false" {
		t.Error("a phone cuts the readout")
	}
	byKeys := tab.Eval("document.querySelector('.readout a').href")
	tab.Follow(".span.failing a")
	if got := tab.Eval("location.href"); got != byKeys {
		t.Errorf("the span leads to %s, and its readout to %s", got, byKeys)
	}
	if total := site.api("requests?" + queryIn(tab).Encode()).Get("total").Int(); total != 20 {
		t.Errorf("the span lists %d requests, and 20 failed", total)
	}
}

func TestTheHTMLReportsLabelsKeepTheirSizeOnAPhone(t *testing.T) {
	db := must(store.OpenSet(t.Context(), oddDB()))
	defer db.Close()
	week := record.Span{From: time.Now().Add(-7 * day), To: time.Now()}
	var page bytes.Buffer
	if err := view.HTML(&page, must(report.Build(t.Context(), db, report.Options{Span: week}))); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	tab := chromium.Tab(t)
	tab.Resize(320)
	tab.Open("file://" + path)
	const sizes = `[...new Set([...document.querySelectorAll('.chart text')]
		.map(e => parseFloat(getComputedStyle(e).fontSize) * e.getScreenCTM().a))]`
	if got := tab.Eval(sizes); got != "11" {
		t.Errorf("the labels are %s px", got)
	}
	tab.Inspect("odd-report")
}
