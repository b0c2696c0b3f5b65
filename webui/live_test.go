package webui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tacho/internal/browsertest"
	"tacho/store"
	"tacho/store/record"
)

// A flight stands in for the proxy beside the UI.
type flight struct {
	mu       sync.Mutex
	requests []record.Live
	fault    error
	// hang is locked to keep Live from answering.
	hang sync.RWMutex
}

func (f *flight) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func flying(id, client, model string) record.Live {
	return record.Live{Phase: record.Answering, Request: record.Request{
		ID:               id,
		StartedAt:        time.Now(),
		Upstream:         "default",
		Client:           client,
		Model:            model,
		CompletionTokens: tokens(40),
		MaxTokens:        tokens(100),
	}}
}

func (f *flight) site(t *testing.T, token string) site {
	set := must(store.OpenSet(t.Context(), oddDB()))
	t.Cleanup(func() { set.Close() })
	return site{t: t, server: startOn(t, listen(), Options{
		Token: token,
		Open:  func(context.Context) (Source, func(), error) { return set, func() {}, nil },
		Live: func() (live []record.Live) {
			f.hang.RLock()
			defer f.hang.RUnlock()
			f.change(func() { live = slices.Clone(f.requests) })
			return live
		},
		Health: func() (h store.Health) {
			f.change(func() { h.Fault = f.fault })
			return h
		},
	})}
}

const (
	isLive = "document.querySelector('#live-fault').hidden && document.querySelector('#live .answer').checkVisibility()"
	// isStale also wants the warning in sight, and no sentence that claims the present.
	isStale = `(w => w.checkVisibility() && w.getBoundingClientRect().top >= 0 && w.getBoundingClientRect().top < 300)(
		document.querySelector('#live-fault')) && !document.querySelector('#live .answer').checkVisibility()`
)

// hurry makes the page ask again as soon as it can, from now on.
func hurry(tab *browsertest.Tab) {
	tab.Eval("live.dataset.everyMs = 20, document.dispatchEvent(new Event('visibilitychange'))")
	tab.Wait(isLive)
}

func TestLiveKeepsSelectionAndFocusAndFollowsHealth(t *testing.T) {
	f := &flight{}
	for i, client := range oddClients {
		f.requests = append(f.requests, flying(fmt.Sprint(i), client, oddModels[i%len(oddModels)]))
	}
	f.requests[2].Phase = record.Thinking
	f.requests[3].User = "night.shift.on-call-rota@research.example.org"
	tab := f.site(t, "").open("live")
	tab.Shows(".answer", "6 requests are in flight: 1 thinking, 5 answering")
	namesAreWhole(t, tab)
	tab.Inspect("odd-live")

	hurry(tab)
	tab.Focus(`[data-key="1"] .model a`)
	tab.Eval(`getSelection().selectAllChildren(document.querySelector('[data-key="1"] .client'))`)
	f.change(func() {
		f.requests = append(f.requests[1:], flying("new", "late", "m"))
		f.requests[0].CompletionTokens = tokens(77)
		f.fault = errors.New("the disk is full")
	})
	tab.WaitText("main", "Not recording")
	tab.Shows("#live", "late", "~77")
	held := tab.Eval("getSelection() + '|' + document.activeElement.innerText")
	if held != oddClients[1]+"|"+oddModels[1] {
		t.Errorf("the selection and the focus are %q", held)
	}
	if got := tab.Eval("[...live.querySelectorAll('[data-key]')].map(r => r.dataset.key)"); got != "1,2,3,4,5,new" {
		t.Errorf("the rows are %s", got)
	}
	f.change(func() {
		f.requests = nil
		f.fault = nil
	})
	tab.Wait("!document.body.innerText.includes('Not recording') && !live.querySelector('tr')")
	tab.Shows(".answer", "Nothing is in flight.")
}

func TestLiveNeverShowsOldRowsAsCurrent(t *testing.T) {
	f := &flight{}
	for i := range 60 {
		f.requests = append(f.requests, flying(fmt.Sprint(i), "app", "qwen"))
	}
	site := f.site(t, "")
	tab := site.open("live")
	hurry(tab)
	whileHung := func(do func()) {
		f.hang.Lock()
		defer f.hang.Unlock()
		do()
		tab.Wait(isStale)
	}

	whileHung(func() {
		tab.Eval("scrollTo(0, 1000), live.dataset.patienceMs = 50")
		tab.Eval("document.dispatchEvent(new Event('visibilitychange'))")
		tab.WaitText("#live-fault", "tacho does not answer")
		tab.Eval("live.dataset.patienceMs = 60000")
	})
	tab.Wait(isLive)

	// With a minute's patience, only being hidden can make it stale.
	whileHung(func() {
		tab.Eval("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
		tab.Eval("document.dispatchEvent(new Event('visibilitychange')), delete document.hidden")
		tab.Eval("document.dispatchEvent(new Event('visibilitychange'))")
	})
	tab.Wait(isLive)

	tab.Open(site.url("requests?since=1h"))
	f.change(func() { f.requests = nil })
	tab.Eval("setTimeout(() => history.back())")
	tab.Wait("window.live && " + isLive)
	tab.Shows(".answer", "Nothing is in flight.")
}

func TestLiveSaysWhenItsTokenIsRefused(t *testing.T) {
	f := &flight{requests: []record.Live{flying("1", "app", "qwen")}}
	var target atomic.Pointer[url.URL]
	target.Store(must(url.Parse(f.site(t, "old").url(""))))
	restarted := must(url.Parse(f.site(t, "new").url("")))
	toTarget := func(r *httputil.ProxyRequest) { r.SetURL(target.Load()) }
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: toTarget})
	t.Cleanup(front.Close)
	tab := chromium.Tab(t)
	tab.ExpectError("status of 401")
	tab.Open(strings.Replace(front.URL, "//", "//me:old@", 1) + "/live")
	hurry(tab)
	target.Store(restarted)
	tab.WaitText("#live-fault", "no longer accepts this browser's token")
	tab.Wait(isStale)
	tab.Inspect("stale-live")
}

func TestLiveObeysItsFilters(t *testing.T) {
	f := &flight{requests: []record.Live{
		flying("a", "client-1", "qwen:latest"), flying("b", "client-12", "llama"), flying("c", "", "llama"),
		flying("d", oddClients[0]+"9", "llama"),
	}}
	f.requests[1].User = "kim"
	f.requests[2].Upstream = "other"
	site := f.site(t, "")
	for filter, want := range map[string]string{
		"":                            "abcd",
		"client=client-1":             "a",
		"client=CLIENT":               "ab",
		"client=(unnamed)":            "c",
		"model=qwen":                  "a",
		"user=kim":                    "b",
		"upstream=oth":                "c",
		"client=client-1&model=llama": "",
		// It is the whole name of a client that is idle now.
		"client=" + url.QueryEscape(oddClients[0]): "",
	} {
		page := site.page("live?" + filter)
		for _, shown := range []string{page, site.page(captured(page, `data-source="([^"]*)"`)[0])} {
			if got := strings.Join(captured(shown, `data-key="(\w)"`), ""); got != want {
				t.Errorf("%s shows %q, want %q", filter, got, want)
			}
		}
	}
	resp := must(http.Get(site.url("live")))
	resp.Body.Close()
	if got := resp.Header.Get("Cache-Control"); got != "no-store" {
		t.Errorf("the page may be kept: %s", got)
	}
}
