//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// This closes the loop: each trouble is caused on the real server, named, alerted and, where advice can, mended.
// Slow steps make a queue of little work, so the test is mostly idle.
func TestRealVLLMTroublesAreNamedAndAlerted(t *testing.T) {
	t.Parallel()
	server := startTinyWith(t, []string{"TINY_STEP_MS=100"}, "tinyvllm", "/health",
		"--max-num-seqs", "8", "--max-model-len", "256")
	hook := startAlertHook(t)
	rig := troubledRig{tinyRig: server.withTacho(t, "TACHO_ALERT_WEBHOOK_URL="+hook.url), hook: hook}

	// Each expects the next post to be its own, so a repeat or a false alarm fails it.
	t.Run("a flood", rig.checkFlood)
	t.Run("an overflowing prompt", rig.checkOverflow)
	t.Run("a frozen engine", rig.checkFreeze)
}

type troubledRig struct {
	tinyRig
	hook alertHook
}

func shortTinyStream(tokens int) tinyRequest {
	return tinyRequest{api: "chat", stream: true, text: "think forever", limit: tokens}
}

// keepAsking has a client keep that many requests in flight. stop lets those finish.
func (rig troubledRig) keepAsking(t *testing.T, client string, atOnce int, r tinyRequest) (stop func()) {
	asking, stopAsking := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for asking.Err() == nil && !t.Failed() {
				rig.askPatiently(t, client, r)
			}
		})
	}
	stop = func() {
		stopAsking()
		workers.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// askPatiently has no timeout but the test's end.
func (rig troubledRig) askPatiently(t *testing.T, client string, r tinyRequest) {
	url := rig.tacho.base + r.path()
	req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(r.body())))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Tacho-Client", client)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Errorf("%s: %v", client, err)
		return
	}
	defer resp.Body.Close()
	if reply, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != http.StatusOK {
		t.Errorf("%s: status %d: %v %s", client, resp.StatusCode, err, reply)
	}
}

// awaitTokens waits until the server has generated that many more tokens.
func (rig troubledRig) awaitTokens(t *testing.T, tokens float64) {
	t.Helper()
	const counter = "vllm:generation_tokens_total"
	// Its page is costly to make, so this looks less often than eventually would.
	for wanted := rig.metric(t, counter) + tokens; rig.metric(t, counter) < wanted; time.Sleep(2 * time.Second) {
		if t.Failed() {
			t.FailNow()
		}
	}
}

func (rig troubledRig) awaitAlert(t *testing.T, kind string, began time.Time) (message string) {
	t.Helper()
	post := rig.hook.next(t)
	t.Logf("after %v: %s", time.Since(began).Round(time.Second), post.Get("text"))
	check(t, post, `{"status":"firing", "kind":%q, "upstream":"default"}`, kind)
	return post.Get("message").Str
}

// findingSince looks at a report that holds every request so far.
func (rig troubledRig) findingSince(t *testing.T, kind string, from time.Time) gjson.Result {
	t.Helper()
	last := fmt.Sprint("last ", time.Now().UnixNano())
	rig.askPatiently(t, last, shortTinyStream(1))
	rig.user.recordOf(t, last)
	report := rig.user.report("--from", from.Format(time.RFC3339Nano))
	finding := report.Get(fmt.Sprintf(`findings.#(kind==%q)`, kind))
	t.Logf("%s among %s requests: %s", kind, report.Get("totals.requests"), finding.Get("message"))
	return finding
}

// advisedNumber returns what the pattern's group matches in a finding's message.
func advisedNumber(t *testing.T, finding gjson.Result, pattern string) int {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(finding.Get("message").Str)
	if match == nil {
		t.Fatalf("%q is not in the finding %s", pattern, finding)
	}
	return must(strconv.Atoi(match[1]))
}

func (rig troubledRig) checkFlood(t *testing.T) {
	chat := shortTinyStream(8)
	batch := shortTinyStream(16)
	// For five streams, this is long enough for two readings of the server's queue.
	const tokens = 1100
	for range 3 {
		rig.askPatiently(t, "chat", chat)
	}

	began := time.Now()
	stopChat := rig.keepAsking(t, "chat", 1, chat)
	stopBatch := rig.keepAsking(t, "batch", 32, batch)
	contains(t, rig.awaitAlert(t, "saturated", began), "batch")
	rig.awaitTokens(t, tokens)
	stopBatch()
	stopChat()
	finding := rig.findingSince(t, "saturated", began)
	check(t, finding, `{"client":"batch", "severity":"high"}`)
	contains(t, finding.Get("message").Str, "chat", "--max-num-seqs")

	atOnce := advisedNumber(t, finding, `Have batch send at most (\d+) at once`)
	mended := time.Now()
	stopChat = rig.keepAsking(t, "chat", 1, chat)
	stopBatch = rig.keepAsking(t, "batch", atOnce, batch)
	rig.awaitTokens(t, tokens)
	stopBatch()
	stopChat()
	if rig.findingSince(t, "saturated", mended).Exists() {
		t.Errorf("with %d at once, the finding is still there", atOnce)
	}
}

func (rig troubledRig) checkOverflow(t *testing.T) {
	withPrompt := func(words int) tinyRequest {
		r := shortTinyStream(4)
		r.system = strings.Repeat("hi ", words)
		return r
	}
	began := time.Now()
	for range 8 {
		withPrompt(300).send(t, rig.tacho.base, "agent", "")
	}
	contains(t, rig.awaitAlert(t, "failing_requests", began), "agent", "context_overflow")
	finding := rig.findingSince(t, "failing_requests", began)
	check(t, finding, `{"client":"agent", "requests":8}`)
	contains(t, finding.Get("message").Str, "context_overflow", "Shorten them", "--max-model-len")

	// The template, the question and the cap take the rest.
	words := advisedNumber(t, finding, `window of (\d+) tokens`) - 40
	mended := time.Now()
	for range 8 {
		rig.askPatiently(t, "agent", withPrompt(words))
	}
	if rig.findingSince(t, "failing_requests", mended).Exists() {
		t.Error("with prompts that fit, the finding is still there")
	}
}

func (rig troubledRig) checkFreeze(t *testing.T) {
	began := time.Now()
	thaw := rig.freezeEngine()
	defer thaw()
	stopFirst := rig.keepAsking(t, "chat", 1, shortTinyStream(8))
	rig.tacho.await(t, "the first request is stuck", func() bool {
		_, metrics := get(t, rig.tacho.ui+"/metrics")
		return strings.Contains(metrics, `tacho_requests_in_flight{upstream="default"} 1`)
	})
	stopSecond := rig.keepAsking(t, "chat", 1, shortTinyStream(8))
	contains(t, rig.awaitAlert(t, "stalled", began), "generated nothing")
	thaw()
	stopFirst()
	stopSecond()
	contains(t, rig.findingSince(t, "stalled", began).Get("message").Str, "generated nothing", "vLLM", "chat")
}
