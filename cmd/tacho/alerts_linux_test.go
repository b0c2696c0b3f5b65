package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
)

// An alertHook is a webhook that keeps what it is posted.
type alertHook struct {
	url   string
	posts chan gjson.Result
}

func startAlertHook(t testing.TB) alertHook {
	posts := make(chan gjson.Result, 100)
	url := host(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		posts <- gjson.ParseBytes(must(io.ReadAll(r.Body)))
	}))
	return alertHook{url: url, posts: posts}
}

// next waits for as long as a stall takes to show, and the two minutes that an alert may then take.
func (h alertHook) next(t testing.TB) gjson.Result {
	t.Helper()
	select {
	case post := <-h.posts:
		return post
	case <-time.After(4 * time.Minute):
		t.Fatal("no alert came")
		return gjson.Result{}
	}
}

func TestAnAlertIsPostedOnceAcrossHandovers(t *testing.T) {
	t.Parallel()
	hook := startAlertHook(t)
	_, upstream := simulate(t, proxytest.Options{})
	u := newUser(t)
	const route = "[[upstream]]\nname = %q\nurl = %q\nlisten = '127.0.0.1:0'\n"
	u.write("tacho.toml", fmt.Sprintf("alert_webhook_url = '%s/CANARY'\n", hook.url)+
		fmt.Sprintf(route, "a", upstream)+fmt.Sprintf(route, "b", upstream))
	l := u.startLineage(u.serveCommand("", "--config", "tacho.toml"))
	bases := l.find(`Base URL for clients: (\S+)/v1`)
	fail := func(base string) {
		for range 10 {
			status, _, err := call(http.MethodPost, base+chatPath, script("fault error", ""),
				"X-Tacho-Client", "<!channel> https://evil.example")
			if status != http.StatusInternalServerError {
				t.Fatalf("status %d: %v", status, err)
			}
		}
	}

	fail(bases[0])
	fired := hook.next(t)
	check(t, fired, `{"status":"firing", "kind":"failing_requests", "upstream":"a"}`)
	contains(t, fired.Get("text").Str, "&lt;!channel&gt; https[:]//evil[.]example")
	if age := time.Since(fired.Get("since").Time()); age < 0 || age > 10*time.Minute {
		t.Errorf("since is %s", fired.Get("since"))
	}
	l.awaitLog("delivered an alert", 1)

	// The successor must know without the file, as when the disk is what is wrong.
	if err := os.Remove(u.path("tacho.db-alerts.json")); err != nil {
		t.Fatal(err)
	}
	l.handOver()
	l.awaitOnlyLatest()
	_, metrics := get(t, l.ui+"/metrics")
	contains(t, metrics,
		`tacho_alert_firing{kind="failing_requests",upstream="a"} 1`,
		`tacho_alert_firing{kind="failing_requests",upstream="b"} 0`)

	// Posts keep their order, so a repeat for a would come before the one for b.
	fail(bases[0])
	fail(bases[1])
	eventually(t, "the failures are recorded", func() bool { return len(u.records()) == 30 })
	l.handOver()
	check(t, hook.next(t), `{"status":"firing", "kind":"failing_requests", "upstream":"b"}`)
	if strings.Contains(l.log(), "CANARY") {
		t.Error("the log has the webhook's URL")
	}
}
