package webui

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"tacho/internal/browsertest"
	"tacho/report"
)

func TestTheNavigationFitsAPhoneAndHasHostsOnlyIfThereAreSeveral(t *testing.T) {
	const tabs = "Overview|Capacity|Changes|Who|Presets|Requests|Live"
	tab := oddSite(t).open("presets")
	if got := tab.Text("header nav a"); got != tabs {
		t.Errorf("one host has %s", got)
	}
	tab.Open(browse(t, report.Options{}, oddDB(), idleDB()).url("live"))
	if got := tab.Text("header nav a"); got != tabs+"|Hosts" {
		t.Errorf("two hosts have %s", got)
	}
	tab.Open(browse(t, report.Options{}, upstreamsDB()).url("live"))
	if got := tab.Text("header nav a"); got != tabs+"|Hosts" {
		t.Errorf("one host's several upstreams have %s", got)
	}
	tab.Resize(browsertest.Narrow)
	const inSight = `[...document.querySelectorAll('header nav a')].map(a => a.getBoundingClientRect())
		.every(box => box.right <= innerWidth && box.height >= 24 && box.width >= 44)`
	if tab.Eval(inSight) != "true" {
		t.Error("on a phone a tab is out of sight, or too small for a thumb")
	}
}

func TestTrailingSlashesWorkUnderAFrontProxysPrefix(t *testing.T) {
	s := oddSite(t)
	front := httptest.NewServer(http.StripPrefix("/tacho", httputil.NewSingleHostReverseProxy(must(url.Parse(s.url(""))))))
	defer front.Close()
	for path, want := range map[string]string{
		"/requests/?since=30d": "/tacho/requests?since=30d",
		"/presets//":           "/tacho/presets",
		"/Live/":               "/tacho/live",
		"/api/report/":         "/tacho/api/report/",
	} {
		resp := must(http.Get(front.URL + "/tacho" + path))
		resp.Body.Close()
		if got := resp.Request.URL.RequestURI(); got != want || resp.StatusCode != http.StatusOK {
			t.Errorf("%s leads to %s, with %d", path, got, resp.StatusCode)
		}
	}
	tab := chromium.Tab(t)
	tab.ExpectError("status of 404")
	tab.Open(front.URL + "/tacho/no/such/page/")
	if got := tab.Eval("getComputedStyle(document.querySelector('header nav')).display"); got != "flex" {
		t.Errorf("a page that is not found has no styles: %s", got)
	}
	tab.Shows(".alert", "tacho has no page at /no/such/page/")
	tab.Follow(".alert a")
	if tab.Eval("location.pathname") != "/tacho/" {
		t.Errorf("it leads back to %s", tab.Eval("location.href"))
	}
}

func TestEveryPageStatesItsZone(t *testing.T) {
	s := browse(t, report.Options{Zone: time.FixedZone("JST", 9*3600)}, oddDB())
	for path := range s.server.pages {
		resp := must(http.Get(s.url(path)))
		if !strings.Contains(bodyOf(resp), "JST (UTC&#43;09:00)") {
			t.Errorf("/%s does not", path)
		}
		resp.Body.Close()
	}
}

func TestRequestsAreShownInTheZoneThatThePageStates(t *testing.T) {
	tokyo := time.FixedZone("JST", 9*3600)
	s := browse(t, report.Options{Zone: tokyo}, oddDB())
	started := s.api("requests?order=asc").Get("requests.0.started_at").Time().In(tokyo)
	for path, want := range map[string]string{
		"requests?order=asc": ">" + started.Format("Jan 2 15:04:05") + "<",
		"requests":           "Started (JST)",
		"request?id=odd1":    started.Format("2006-01-02 15:04:05.000 JST"),
	} {
		if !strings.Contains(s.page(path), want) {
			t.Errorf("/%s lacks %q", path, want)
		}
	}
}
