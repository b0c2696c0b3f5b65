package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

var screenshots = flag.String("screenshots", "", "save a picture of every page in this folder")

// A browser is a real headless Chromium. Any error in its console fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	allocated, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program(t, "chromium")), chromedp.NoSandbox, chromedp.WSURLReadTimeout(2*time.Minute))...)
	tab, _ := chromedp.NewContext(allocated)
	ctx, cancel := context.WithTimeout(tab, 5*time.Minute)
	b := &browser{t, ctx}
	b.open("about:blank")
	console, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range console {
			if err == nil && (message.Type == "error" || message.Type == chromedp.ConsoleException) {
				t.Errorf("in the console: %s (%s)", message.Text, message.URL)
			}
		}
	}()
	t.Cleanup(func() {
		chromedp.Cancel(tab)
		cancel()
		stop()
		<-done
	})
	return b
}

func (b *browser) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, action); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) open(url string) { b.t.Helper(); b.do(chromedp.Navigate(url)) }

func (b *browser) eval(expression string) string {
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")")))
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.innerText).join('|')", selector))
}

func (b *browser) follow(selector string) {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(selector))); err != nil {
		b.t.Fatal(err)
	}
}

// inspect checks the open page at two widths. charts is how many it must draw.
func (b *browser) inspect(name string, charts int) {
	b.t.Helper()
	const drawn = `[...document.querySelectorAll('.plot canvas')].filter(c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(v => v)).length`
	for _, look := range []struct {
		width  int64
		scheme string
	}{{1280, "light"}, {390, "dark"}, {1280, "dark"}, {390, "light"}} {
		b.do(chromedp.EmulateViewport(look.width, 800))
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}}))
		eventually(b.t, fmt.Sprintf("%s draws %d charts within %d px", name, charts, look.width), func() bool {
			return b.eval(drawn) == fmt.Sprint(charts) && b.eval("document.documentElement.scrollWidth <= innerWidth") == "true"
		})
		if *screenshots != "" {
			png := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
			os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, look.width, look.scheme)), png, 0o644)
		}
	}
	b.do(chromedp.EmulateViewport(1280, 800))
}

func (u *user) browse(args ...string) *serving {
	return startServing(u.t, u.command(append([]string{"ui", "--ui-listen", "127.0.0.1:0"}, args...)...))
}

func TestPagesInABrowser(t *testing.T) {
	u := seeded(t)
	s, b := u.browse(), newBrowser(t)
	const week = "from=2026-03-02&to=2026-03-09"
	for name, charts := range map[string]int{"presets?": 0, "preset?id=general&": 2, "capacity?": 3, "requests?": 0, "request?id=simulated-9&": 0, "?": 4} {
		b.open(s.ui + "/" + name + week)
		page, _, _ := strings.Cut(name, "?")
		b.inspect("demo-"+page, charts)
	}

	b.open(s.ui + "/?" + week)
	printed := u.do("report " + goldenWeek)
	labels, values := strings.Split(b.text(".verdict dt"), "|"), strings.Split(b.text(".verdict .value"), "|")
	for i, label := range labels {
		value, _, _ := strings.Cut(values[i], " was ")
		contains(t, printed, label+" "+value+" ")
	}
	if len(labels) != 7 {
		t.Errorf("the headlines are %q", labels)
	}

	b.follow(".items li a")
	if got := b.text("tbody td:nth-child(2), tbody td:nth-child(10)") + "|"; got != strings.Repeat("chat-ui|4,000|", 50) || !strings.Contains(b.text(".trouble"), "cut by cap") {
		t.Errorf("the first finding leads to %s", got)
	}
	b.follow("tbody a")
	contains(t, b.text("main"), "Wait", "Thinking", "reported by the server")
}

func TestFromFirstRunToALiveStreamInABrowser(t *testing.T) {
	const name = `<img src=x onerror=alert(1)>"'</td>`
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{Runtime: record.VLLM})
	s, b := u.serve(upstream), newBrowser(t)
	for _, page := range []string{"", "presets", "capacity", "requests", "live"} {
		b.open(s.ui + "/" + page)
		b.inspect("none-"+page, 0)
	}
	b.open(s.ui)
	contains(t, b.text("main"), "curl "+s.base+"/v1/chat/completions")
	b.open(s.ui + "/capacity")
	contains(t, b.text("main"), "tacho calibrate --upstream "+upstream)

	b.open(s.ui + "/live")
	ctx, leave := context.WithCancel(t.Context())
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, s.base+chatPath, strings.NewReader(script("think 40 say 0 fault hang", `"stream":true,"max_tokens":100`))))
	req.Header.Set("X-Tacho-Client", name)
	defer must(http.DefaultClient.Do(req)).Body.Close()
	eventually(t, "the stream appears", func() bool { return strings.Contains(b.text("#live td"), "~40|100") })
	contains(t, b.text("#live td"), name+"|thinking")
	b.inspect("one-live", 0)
	leave()
	eventually(t, "the stream ends", func() bool { return strings.Contains(b.text("#live"), "Nothing is in flight") })

	id := u.recordOf(t, name).Get("id").Str
	for page, charts := range map[string]int{"": 2, "presets": 0, "capacity": 0, "requests": 0, "request": 0} {
		b.open(s.ui + "/" + page + "?since=1h&id=" + id)
		if b.inspect("one-"+page, charts); b.eval("document.querySelectorAll('main img').length") != "0" {
			t.Errorf("a client's name became markup on /%s", page)
		}
		if strings.HasPrefix(page, "request") || page == "presets" {
			contains(t, b.text("main"), name)
		}
	}
}
