package webui

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

func TestWhoInABrowser(t *testing.T) {
	site := demoSite(t)
	// These must outlive the tab.
	odd := oddSite(t)
	empty := emptySite(t)
	tab := site.open("who?" + demoWeek)
	top := site.api("report?" + demoWeek).Get("clients.0")
	share := unit.Percent(record.Some(top.Get("server_time_share").Num))
	tab.Shows(".answer", top.Get("name").Str+" took "+share+" of the server's time")
	tab.Shows("main", "What clients suffered", unit.Number(record.Some(top.Get("own_cost").Num), "USD"),
		"Conversations and the prefix cache", "Is it cheaper than an API?")
	tab.Inspect("who-demo")
	tab.Loading(func() { tab.Drag(".slider", 0.2, 0.4) })
	tab.Shows("h1", "Who")
	tab.Follow(`main a[href^="./conversation"]`)
	tab.Shows("main", "conversation")

	tab.Open(odd.url("who"))
	tab.Shows("figcaption", oddClients[:5]...)
	tab.Shows("main", "(unnamed)", "<b>bo</b>", "For costs, set monthly_cost")
	tab.Inspect("who-odd")
	tab.Open(empty.url("who"))
	tab.Shows("main", "No requests in this period")
}

func TestEachCountOnWhoListsThatManyRequests(t *testing.T) {
	site := demoSite(t)
	counts := regexp.MustCompile(`href="\./requests\?([^"]*show=[^"]*)">([\d,]+)<`).
		FindAllStringSubmatch(site.page("who?"+demoWeek), -1)
	if len(counts) < 5 {
		t.Fatalf("only %d counts are links", len(counts))
	}
	for _, match := range counts {
		query := html.UnescapeString(match[1])
		if total := unit.Count(site.api("requests?limit=1&" + query).Get("total").Int()); total != match[2] {
			t.Errorf("%s lists %s, and Who says %s", must(url.QueryUnescape(query)), total, match[2])
		}
	}
}

func TestWhoStaysShortWithManyNamesAndNoPeople(t *testing.T) {
	s := newScene("crowd")
	path := s.path(t)
	s.write(t, path, func(s *scene) {
		s.add(600, 0, time.Minute, func(i int, r *record.Request) { r.Client = fmt.Sprint("client-", i) })
	})
	site := browse(t, report.Options{}, path)
	short := site.page("who")
	if rows := strings.Count(short, "<tr"); rows != 2*(1+fewSenders) || !strings.Contains(short, "named a person") {
		t.Errorf("%d rows in %s", rows, short)
	}
	long := site.page(captured(short, `href="([^"]*)">Show more`)[0])
	if rows := strings.Count(long, "<tr"); rows != 2*(1+mostSenders) || strings.Contains(long, "Show more") {
		t.Errorf("%d rows when more are asked for", rows)
	}
	site.get("who?rows=many", http.StatusBadRequest)
}
