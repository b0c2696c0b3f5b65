//go:build linux

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tacho/store/record"
)

// Each start of vLLM costs many seconds of CPU, so there is one test for each set of flags that cannot be combined.

func startVLLM(t testing.TB, args ...string) *tinyServer {
	t.Helper()
	return startTiny(t, "tinyvllm", "/health", args...)
}

// vllmServerLimit is more than tinyReplies need, and less than tinyWindow leaves a short prompt.
const vllmServerLimit = 105

// startNarrowVLLM starts a server whose window and own limit are soon reached.
func startNarrowVLLM(t testing.TB, args ...string) *tinyServer {
	t.Helper()
	limits := []string{
		"--max-model-len", strconv.Itoa(tinyWindow),
		"--override-generation-config", fmt.Sprintf(`{"max_new_tokens":%d}`, vllmServerLimit),
	}
	return startVLLM(t, slices.Concat(limits, args)...)
}

// vllmCuts adds to tinyCuts those of vLLM alone, which lowers a cap to what it allows without saying so.
func vllmCuts() []tinyCase {
	const text = "think forever"
	padded := tinyRequest{system: tinyPadding(), text: text, limit: 100}
	return append(tinyCuts(),
		tinyCase{topic: "window below the cap", request: padded, cutBy: "context"},
		tinyCase{topic: "limit", request: tinyRequest{text: text}, cutBy: "server_limit"},
		tinyCase{topic: "limit below the cap", request: tinyRequest{text: text, limit: 115}, cutBy: "server_limit"})
}

func vllmIDsAndTimes() *regexp.Regexp {
	return regexp.MustCompile(`"(id|item_id|signature)":"[^"]*"|"created(_at)?":\d+`)
}

func TestRealVLLMWithParsers(t *testing.T) {
	server := startNarrowVLLM(t, "--reasoning-parser", "qwen3", "--enable-prompt-tokens-details",
		"--enable-auto-tool-choice", "--tool-call-parser", "hermes")
	rig := server.withTacho(t)
	contains(t, rig.tacho.output(), "Server: vllm 0.33.0")

	t.Run("bytes", func(t *testing.T) { rig.checkSameBytes(t, vllmIDsAndTimes()) })
	t.Run("counts", func(t *testing.T) {
		rig.checkCounts(t, slices.Concat(tinyReplies(), vllmCuts(), tinyToolCalls())...)
	})
	t.Run("cached prompts", func(t *testing.T) {
		request := tinyRequest{api: "chat", system: tinyPadding(), text: "hi", limit: 2}
		rig.generate(t, rig.url, "first", request)
		wanted := map[string]string{}
		for _, r := range request.onEveryAPI() {
			name := r.name("cached")
			_, truth := rig.generate(t, rig.tacho.base, name, r)
			if truth.Cached == 0 {
				t.Errorf("%s missed the cache", name)
			}
			wanted[name] = fmt.Sprintf(`{"prompt_tokens":%d, "cached_tokens":%d}`, truth.Prompt, truth.Cached)
		}
		rig.checkRecords(t, wanted)
	})
	t.Run("errors", func(t *testing.T) {
		long := tinyRequest{text: strings.Repeat("hi ", tinyWindow), limit: 5}
		rig.checkError(t, "long prompt", long, "", "context_overflow")
		rig.checkError(t, "high cap", tinyRequest{text: "hi", limit: 2 * tinyWindow}, "", "context_overflow")
		rig.checkError(t, "wrong model", tinyRequest{model: "other", text: "hi", limit: 5}, "", "model_missing")
	})
}

// This is vLLM behind a gateway that bills: it wants a key, and sends usage unasked. It has no parsers.
func TestRealVLLMWithKeyAndForcedUsage(t *testing.T) {
	server := startNarrowVLLM(t, "--api-key", tinyServerKey, "--enable-force-include-usage")
	rig := server.withTacho(t, "TACHO_UPSTREAM_KEY="+tinyServerKey)

	t.Run("bytes", func(t *testing.T) { rig.checkSameBytes(t, vllmIDsAndTimes()) })
	t.Run("counts", func(t *testing.T) { rig.checkCounts(t, slices.Concat(tinyReplies(), vllmCuts())...) })
	t.Run("errors", func(t *testing.T) {
		rig.checkError(t, "wrong key", tinyRequest{text: "hi", limit: 5}, "another-key", "auth")
	})
	t.Run("tacho lacks the key", func(t *testing.T) {
		keyless := server.withTacho(t)
		contains(t, keyless.tacho.output(), "vllm 0.33.0", "TACHO_UPSTREAM_KEY")
		keyless.checkCounts(t, tinyReplies()[0])
		first := keyless.user.records()[0]
		check(t, first, `{"runtime":"vllm", "reasoning_source":"tokenized"}`)
	})
}

// This is vLLM as it comes, with a window in which a thought runs for long.
func TestRealVLLMWithDefaults(t *testing.T) {
	server := startVLLM(t)

	t.Run("counts", func(t *testing.T) { server.withTacho(t).checkCounts(t, tinyReplies()...) })
	t.Run("leaving", func(t *testing.T) { server.withTacho(t).checkLeaving(t, "vllm:num_requests_running") })
	t.Run("unstreamed timeouts", func(t *testing.T) { checkVLLMTimeouts(t, server.withTacho(t)) })
	// Without a flag, only this API says what was cached.
	t.Run("agent", func(t *testing.T) { checkMendedAgent(t, server.url, record.Responses, `"max_output_tokens":2`) })
}

// tacho sees no token of an unstreamed reply whose client leaves, while the server counts them all.
func checkVLLMTimeouts(t *testing.T, rig tinyRig) {
	const counter = "vllm:generation_tokens_total"
	kept := 0
	for range 4 {
		_, truth := rig.generate(t, rig.tacho.base, "patient", tinyRequest{api: "chat", text: "think 5 say 3"})
		kept += len(truth.IDs)
	}
	wasted := 0
	for range 4 {
		patience := rig.metric(t, counter) + 200
		request := tinyRequest{api: "chat", text: "think forever"}
		truth := rig.leave(t, "impatient", request, func() bool { return rig.metric(t, counter) >= patience })
		wasted += len(truth.IDs)
	}
	// It reads the counters a last time as it stops.
	rig.tacho.stop()

	report := rig.user.report()
	// Without the server's count, there could be no false alarm. It omits what was sampled as a client left.
	check(t, report, `{"utilization.0.server_tokens":[%d,%d]}`, wasted, kept+wasted)
	if bypass := report.Get(`findings.#(kind=="bypass_traffic")`); bypass.Exists() {
		t.Errorf("no traffic went around tacho, yet: %s", bypass.Get("message"))
	}
	finding := report.Get(`findings.#(kind=="wasted_generation")`)
	check(t, finding, `{"client":"impatient", "evidence.requests":4, "evidence.tokens":[%d,%d]}`,
		wasted*8/10, wasted*12/10)
}

func TestRealVLLMPooling(t *testing.T) {
	rig := startVLLM(t, "--runner", "pooling").withTacho(t)
	const want = `{"api":%q, "outcome":"ok", "served_model":"tinythink", "prompt_tokens":%d, "truncated":null}`
	truth := rig.truthOf(t, func() {
		post(t, rig.tacho.base+"/v1/embeddings", `{"input":"think 6 say 3"}`, "X-Tacho-Client", "embeddings")
	})
	wanted := map[string]string{"embeddings": fmt.Sprintf(want, "embeddings", truth.Prompt)}

	// vLLM embeds a query once, but counts it for each document. So these are judged by its count, not the worker's.
	const (
		rerank = `{"query":"think 6", "documents":["say 3", "hi"]}`
		score  = `{"text_1":"think 6", "text_2":["say 3", "hi"]}`
	)
	for _, c := range []struct{ api, path, body string }{
		{api: "rerank", path: "/rerank", body: rerank},
		{api: "rerank", path: "/v1/rerank", body: rerank},
		{api: "rerank", path: "/v2/rerank", body: rerank},
		{api: "score", path: "/score", body: score},
		{api: "score", path: "/v1/score", body: score},
	} {
		reply := post(t, rig.tacho.base+c.path, c.body, "X-Tacho-Client", c.path)
		wanted[c.path] = fmt.Sprintf(want, c.api, last(reply, "usage.total_tokens").Int())
	}
	rig.checkRecords(t, wanted)
}
