package main

import (
	"database/sql"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
)

func TestAMissedWeekIsSentOnceAfterARestart(t *testing.T) {
	u := newUser(t)
	posted := make(chan string, 10)
	u.seed(time.Now())
	cut := `"client":"<!channel>","truncated":true,"truncated_by":"context","started_at":"` +
		time.Now().Add(-4*24*time.Hour).Format(time.RFC3339) + `"`
	u.write("in", line("a", cut)+line("b", cut)+line("c", cut))
	u.do("import in")
	var calls atomic.Int64
	hook := host(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		posted <- string(must(io.ReadAll(r.Body)))
	}))
	// Its day was the day before yesterday, so none comes due while the test runs.
	u.env = append(u.env,
		"TACHO_WEBHOOK_URL="+hook+"/CANARY",
		"TACHO_WEBHOOK_FORMAT=slack",
		"TACHO_REPORT_FOLDER=reports",
		"TACHO_REPORT_SCHEDULE=0 8 * * "+time.Now().UTC().AddDate(0, 0, -2).Format("Mon"))
	_, upstream := simulate(t, proxytest.Options{})
	db := must(sql.Open("sqlite", u.path("tacho.db")+"?_pragma=busy_timeout(9000)"))
	defer db.Close()
	s := u.serve(upstream)
	eventually(t, "both have their place in the schedule", func() (both bool) {
		db.QueryRow("SELECT count(*) = 2 FROM meta WHERE key LIKE 'bookmark %'").Scan(&both)
		return both
	})
	s.stop()
	if calls.Load() > 0 {
		t.Fatal("it sent a report before one was due")
	}

	must(db.Exec("UPDATE meta SET value = value - 7 * 86400000000 WHERE key LIKE 'bookmark %'"))
	s = u.serve(upstream)
	contains(t, gjson.Get(<-posted, "text").Str, "Real utilization: ", "cut at max_tokens=4000", "&lt;!channel&gt;")
	s.awaitOutput(t, `delivered the scheduled report" to=webhook`)
	s.awaitOutput(t, `delivered the scheduled report" to=folder`)
	s.stop()
	if strings.Contains(s.output(), "CANARY") || !strings.Contains(s.output(), "answered 502") {
		t.Error("the log has the URL, or lacks the failure")
	}
	s = u.serve(upstream)
	post(t, s.base+chatPath, script("", ""), "X-Tacho-Client", "later")
	u.recordOf(t, "later")
	s.stop()
	files := must(filepath.Glob(u.path("reports/*.html")))
	if calls.Load() != 2 || len(files) != 1 {
		t.Fatalf("%d calls, and the files %v", calls.Load(), files)
	}
	contains(t, string(must(os.ReadFile(files[0]))), "observed for 6 d 19 h")
}

func TestReportsComeOnScheduleAsJSON(t *testing.T) {
	u := newUser(t)
	posted := make(chan gjson.Result, 100)
	u.env = append(u.env, "TACHO_REPORT_SCHEDULE=@every 1s",
		"TACHO_WEBHOOK_URL="+host(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			posted <- gjson.ParseBytes(must(io.ReadAll(r.Body)))
		})))
	_, upstream := simulate(t, proxytest.Options{})
	u.serve(upstream)
	first := <-posted
	check(t, <-posted, `{"period.from":%s,"totals.requests":0,"findings.#":0}`, first.Get("period.to").Raw)
	u.env = []string{"TACHO_REPORT_SCHEDULE=weekly"}
	u.fails("serve --upstream "+upstream, 2, "TACHO_REPORT_SCHEDULE", "0 8 * * mon")
}

func TestABookmarkInTheFutureDoesNotSilenceTheReport(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "TACHO_REPORT_SCHEDULE=@every 1s", "TACHO_REPORT_FOLDER=reports")
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream)
	s.awaitOutput(t, "delivered the scheduled report")
	s.stop()
	os.RemoveAll(u.path("reports"))

	db := must(sql.Open("sqlite", u.path("tacho.db")))
	must(db.Exec("UPDATE meta SET value = value + 365 * 86400000000 WHERE key LIKE 'bookmark %'"))
	db.Close()
	u.serve(upstream).await(t, "another report", func() bool {
		return len(must(filepath.Glob(u.path("reports/*.html")))) > 0
	})
}
