package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func TestTheAPI(t *testing.T) {
	u := seeded(t)
	s := u.browse()
	const week = "?from=2026-03-02&to=2026-03-09&"
	fetch := func(path string) gjson.Result { _, reply := get(t, s.ui+path); return gjson.Parse(reply) }
	printed := u.report(strings.Fields(goldenWeek)...)
	if got := fetch("/api/report" + week); got.Get("@ugly").Raw != printed.Get("@ugly").Raw {
		t.Errorf("the API's report differs: %s", got.Raw)
	}
	check(t, fetch("/api/requests"+week+"preset=general&show=cut&limit=1000"), `{"requests.#":%s,"next_offset":null}`, printed.Get("presets.0.capped").Raw)
	for _, sort := range []string{"started_at", "latency_ms&order=asc", "prompt_tokens"} {
		// It reaches past the rejected requests, which are all as quick.
		first := fetch("/api/requests" + week + "limit=50&sort=" + sort)
		second := fetch("/api/requests" + week + "limit=5&offset=5&sort=" + sort)
		check(t, second, `{"requests.0.id":%s,"next_offset":10}`, first.Get("requests.5.id").Raw)
		key, _, ascending := strings.Cut(sort, "&")
		if first.Get("requests.0."+key).Less(first.Get("requests.49."+key), true) != ascending {
			t.Errorf("not sorted by %s", sort)
		}
	}
	if _, got := get(t, s.ui+"/export"+week+"format=csv&client=summariser"); strings.Count(got, "\n") != 421 {
		t.Errorf("exported %d lines", strings.Count(got, "\n"))
	}
	for query, name := range map[string]string{"report?since=soon": "since", "report?form=1h": "form", "requests?limit=0": "limit",
		"requests?sort=id": "sort", "requests?show=x": "show", "requests?offset=-1": "offset", "requests?to=x": "to"} {
		if status, reply := get(t, s.ui+"/api/"+query); status != http.StatusBadRequest || !strings.Contains(gjson.Get(reply, "error").Str, name) {
			t.Errorf("%s: %d %s", query, status, reply)
		}
	}
}

func TestWhoMaySeeTheUI(t *testing.T) {
	u := seeded(t)
	u.fails("ui --ui-listen 0.0.0.0:0", 2, "TACHO_UI_TOKEN")
	u.fails("serve --upstream http://127.0.0.1:1 --ui-listen :0", 2, "TACHO_UI_TOKEN")
	u.env = append(u.env, "TACHO_UI_TOKEN=sesame", "TACHO_ALLOWED_HOSTS=gpu.example")
	s := u.browse()
	password := "Basic " + base64.StdEncoding.EncodeToString([]byte("me:sesame"))
	for _, c := range []struct {
		method, path, host, credentials string
		want                            int
	}{
		{"GET", "/", "", "", 401}, {"GET", "/api/report", "", "Bearer sesam", 401}, {"GET", "/healthz", "", "", 200},
		{"GET", "/", "", password, 200}, {"GET", "/", "gpu.example:80", "Bearer sesame", 200},
		{"GET", "/", "evil.example", password, 403}, {"GET", "/", "localhost.evil.example", password, 403},
		{"POST", "/", "", password, 405}, {"GET", "/nothing", "", password, 404},
	} {
		if status, _, _ := call(c.method, s.ui+c.path, "", "Host", c.host, "Authorization", c.credentials, "X-Forwarded-Host", "localhost"); status != c.want {
			t.Errorf("%+v: %d", c, status)
		}
	}
}

// BenchmarkPages sets pages over 100,000 requests against `tacho report`, and the
// list of requests against that of a small database.
func BenchmarkPages(b *testing.B) {
	filled := func(n int) *user {
		u := newUser(b)
		var in strings.Builder
		for i := range n {
			in.WriteString(line(fmt.Sprint(i), fmt.Sprintf(`"client":"c%d","truncated":false,"completion_tokens":%d,"started_at":%q`,
				i%20, i%999, time.Now().Add(-time.Duration(i)*5*time.Second).Format(time.RFC3339))))
		}
		u.write("in", in.String())
		u.do("import in")
		return u
	}
	timed := func(times int, do func()) float64 {
		start := time.Now()
		for range times {
			do()
		}
		return time.Since(start).Seconds() / float64(times)
	}
	large := filled(100_000)
	ui, small := large.browse().ui, filled(1000).browse().ui
	printed, first := timed(3, func() { large.do("report") }), timed(1, func() { get(b, ui) })
	b.ReportMetric(first/printed, "first/report")
	b.ReportMetric(first/timed(10, func() { get(b, ui) }), "first/again")
	b.ReportMetric(timed(30, func() { get(b, ui+"/requests") })/timed(30, func() { get(b, small+"/requests") }), "list-100k/1k")
}
