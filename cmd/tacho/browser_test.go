package main

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"tacho/internal/browsertest"
	"tacho/proxy/proxytest"
	"tacho/store/record"
)

var chromium browsertest.Browser

// drawnCharts counts the charts that have something on them.
const drawnCharts = `[...document.querySelectorAll('.plot canvas')]
	.filter(c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(v => v)).length`

func (u *user) browse(args ...string) *serving {
	return startServing(u.t, u.command(append([]string{"ui", "--ui-listen", "127.0.0.1:0"}, args...)...))
}

func TestPagesInABrowser(t *testing.T) {
	u := seeded(t)
	s, b := u.browse(), chromium.Tab(t)
	b.Open(s.ui + "/?from=2026-03-02&to=2026-03-09")
	b.Wait(drawnCharts + " >= 4")
	printed := u.do("report " + goldenWeek)
	labels, values := strings.Split(b.Text(".verdict dt"), "|"), strings.Split(b.Text(".verdict .value"), "|")
	for i, label := range labels {
		value, _, _ := strings.Cut(values[i], " was ")
		contains(t, printed, label+" "+value+" ")
	}
	if len(labels) != 7 {
		t.Errorf("the headlines are %q", labels)
	}

	b.Follow(".items li a")
	// A user's name may follow the client's in its cell.
	const cells = "[...document.querySelectorAll('.client, [data-label=Cap]')]"
	got := b.Eval(cells + ".map(c => c.firstChild.data + '|').join('')")
	if got != strings.Repeat("chat-ui|4,000|", 50) || !strings.Contains(b.Text(".trouble"), "cut by cap") {
		t.Errorf("the first finding leads to %s", got)
	}
	b.Follow("tbody a")
	contains(t, b.Text("main"), "Wait", "Thinking", "reported by the server")
}

func TestFromFirstRunToALiveStreamInABrowser(t *testing.T) {
	const name = `<img src=x onerror=alert(1)>"'</td>`
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{Runtime: record.VLLM})
	s, b := u.serve(upstream), chromium.Tab(t)
	b.Open(s.ui)
	contains(t, b.Text("main"), "curl "+s.base+"/v1/chat/completions")
	eventually(t, "the upstream's address is recorded, and in the command to calibrate it", func() bool {
		b.Open(s.ui + "/capacity")
		return strings.Contains(b.Text("main"), "tacho calibrate --upstream "+upstream)
	})

	b.Open(s.ui + "/live")
	ctx, leave := context.WithCancel(t.Context())
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, s.base+chatPath, strings.NewReader(script("think 40 say 0 fault hang", `"stream":true,"max_tokens":100`))))
	req.Header.Set("X-Tacho-Client", name)
	defer must(http.DefaultClient.Do(req)).Body.Close()
	eventually(t, "the stream appears", func() bool { return strings.Contains(b.Text("#live td"), "~40|100") })
	contains(t, b.Text("#live td"), name+"|thinking")
	b.Inspect("one-live")
	leave()
	eventually(t, "the stream ends", func() bool { return strings.Contains(b.Text("#live"), "Nothing is in flight") })

	id := u.recordOf(t, name).Get("id").Str
	for _, page := range []string{"", "presets", "capacity", "requests", "request"} {
		b.Open(s.ui + "/" + page + "?since=1h&id=" + id)
		if b.Eval("document.querySelectorAll('main img').length") != "0" {
			t.Errorf("a client's name became markup on /%s", page)
		}
		if strings.HasPrefix(page, "request") || page == "presets" {
			contains(t, b.Text("main"), name)
		}
	}
}
