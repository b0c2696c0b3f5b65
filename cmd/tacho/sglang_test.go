//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const sglangRunning = "sglang:num_running_reqs"

// sglang starts a real SGLang.
func sglang(t testing.TB, args ...string) *tinyServer {
	t.Helper()
	// It looks for unstreamed requests whose client has left once in so many seconds, by default 4.
	t.Setenv("SGLANG_REQUEST_STATE_WAIT_TIMEOUT", "1")
	// Its warm-up and its /health each generate, which would be taken for a test's request.
	server := startTiny(t, "tinysglang", "/metrics", append(args, "--enable-metrics", "--skip-server-warmup")...)
	server.responsesReserve = 2
	return server
}

// sglangVarying matches the ids and times in SGLang's replies.
func sglangVarying() *regexp.Regexp {
	const times = `created|created_at|\w+_(time|ts|latency|duration|throughput)`
	return regexp.MustCompile(`[0-9a-f]{32}|call_\w+|"(` + times + `)":[^,}]+`)
}

func TestRealSGLangWithParsers(t *testing.T) {
	// SGLang stops two tokens short of its window.
	const window = tinyWindow + 2
	server := sglang(t, "--reasoning-parser", "qwen3", "--tool-call-parser", "qwen25", "--api-key", tinyServerKey,
		"--context-length", strconv.Itoa(window), "--max-running-requests", "3")
	// As its warm-up would, this brings the server's counters into being.
	server.generate(t, server.url, "warm-up", tinyRequest{api: "chat", text: "hi", limit: 1})
	rig := server.withTacho(t, "TACHO_UPSTREAM_KEY="+tinyServerKey)

	t.Run("counts", func(t *testing.T) {
		whole := slices.DeleteFunc(tinyToolCalls(), func(c tinyCase) bool { return c.cutBy != "" })
		rig.checkCounts(t, slices.Concat(tinyReplies(), tinyCuts(), whole)...)
	})
	t.Run("cut calls", func(t *testing.T) { checkSGLangCutCalls(t, rig) })
	t.Run("probes", func(t *testing.T) { checkSGLangProbes(t, rig, window) })
	t.Run("counts on its own routes", func(t *testing.T) { checkSGLangCounts(t, rig) })
	t.Run("the window on its own routes", func(t *testing.T) { checkSGLangWindow(t, rig, window) })
	t.Run("bytes", func(t *testing.T) { rig.checkSameBytes(t, sglangVarying()) })
	t.Run("bytes on its own routes", func(t *testing.T) { checkSGLangBytes(t, rig) })
	t.Run("errors", func(t *testing.T) { checkSGLangErrors(t, rig, window) })
	t.Run("a made-up model", func(t *testing.T) { checkSGLangMadeUpModel(t, rig, window) })
}

func TestRealSGLangWithoutParsers(t *testing.T) {
	rig := sglang(t, "--enable-cache-report").withTacho(t)

	t.Run("counts", func(t *testing.T) {
		capped := slices.DeleteFunc(tinyCuts(), func(c tinyCase) bool { return c.cutBy == "context" })
		rig.checkCounts(t, append(tinyReplies(), capped...)...)
	})
	t.Run("counts on its own routes", func(t *testing.T) { checkSGLangCounts(t, rig) })
	t.Run("bytes", func(t *testing.T) { rig.checkSameBytes(t, sglangVarying()) })
	t.Run("cache hits", func(t *testing.T) { checkSGLangCacheHits(t, rig) })
	t.Run("its default cap", func(t *testing.T) { checkSGLangDefaultCap(t, rig) })
	t.Run("leaving", func(t *testing.T) { rig.checkLeaving(t, sglangRunning) })
	t.Run("leaving its own routes", func(t *testing.T) { checkSGLangLeaving(t, rig) })
}

// checkSGLangProbes needs every request since the warm-up to have gone through tacho.
func checkSGLangProbes(t *testing.T, rig tinyRig, window int) {
	sampled := 0
	for _, truth := range rig.truths()[1:] {
		sampled += len(truth.IDs)
	}
	var report gjson.Result
	eventually(t, "tacho reads the server's count of tokens", func() bool {
		report = rig.user.report()
		return report.Get("utilization.0.server_tokens").Int() >= int64(sampled)
	})
	check(t, report.Get("utilization.0"), `{"server_tokens":%d, "seen_tokens":%[1]d, "peak_kv_use":[0,0.1],
		"waiting_share":[0,1], "draft_acceptance":null}`, sampled)
	check(t, report.Get("environment.0.values"), `{"runtime":"sglang", "version":"0.5.23", "model":"tinythink",
		"context_length":"%d", "batch_limit":"3", "speculative":"none", "tensor_parallel":"1"}`, window)
}

// checkSGLangCutCalls cuts tool calls, of which an unstreamed reply then has no trace.
func checkSGLangCutCalls(t *testing.T, rig tinyRig) {
	wanted := map[string]string{}
	for _, c := range slices.DeleteFunc(tinyToolCalls(), func(c tinyCase) bool { return c.cutBy == "" }) {
		for _, r := range c.request.onEveryAPI() {
			name := r.name(c.topic)
			_, truth := rig.generate(t, rig.tacho.base, name, r)
			if !truth.cut() || !slices.Contains(truth.IDs, openToolID) {
				t.Errorf("%s: the model strayed from its script: %v", name, truth.IDs)
			}
			wanted[name] = fmt.Sprintf(`{"completion_tokens":%d, "reasoning_tokens":[%d,%d], "answered":%v,
				"truncated_by":%q}`, len(truth.IDs), truth.thought()-4, truth.thought()+4, r.stream, c.cutBy)
		}
	}
	rig.checkRecords(t, wanted)
}

// An sglangRequest is a request to a route that SGLang has and vLLM lacks.
type sglangRequest struct {
	tinyRequest
	route string
}

func onSGLangRoutes(r tinyRequest) (all []sglangRequest) {
	for _, route := range []struct{ api, path string }{
		{api: "sglang_generate", path: "/generate"},
		{api: "ollama_chat", path: "/api/chat"},
		{api: "ollama_generate", path: "/api/generate"},
	} {
		r.api = route.api
		for _, r.stream = range []bool{false, true} {
			all = append(all, sglangRequest{tinyRequest: r, route: route.path})
		}
	}
	return all
}

func (r sglangRequest) body() string {
	// Unlike Ollama's, SGLang's /api/generate applies no template.
	prompt := fmt.Sprintf("<|im_start|>user\n%s<|im_end|>\n<|im_start|>assistant\n", r.text)
	options := fmt.Sprintf(`"model":"tinythink","options":{"temperature":0,"num_predict":%d}`, r.limit)
	var fields string
	switch r.api {
	case "ollama_chat":
		fields = fmt.Sprintf(`%s,"messages":[{"role":"user","content":%q}]`, options, r.text)
	case "ollama_generate":
		fields = fmt.Sprintf(`%s,"prompt":%q`, options, prompt)
	default:
		fields = fmt.Sprintf(`"text":%q,"sampling_params":{"temperature":0,"max_new_tokens":%d}`, prompt, r.limit)
	}
	return fmt.Sprintf(`{"stream":%v,%s}`, r.stream, fields)
}

// reportsCounts is false for the Ollama-style streams, which carry no count at all.
func (r sglangRequest) reportsCounts() bool { return r.api == "sglang_generate" || !r.stream }

func (r sglangRequest) generate(t *testing.T, rig tinyRig, base, client string) (reply string, truth workerTruth) {
	t.Helper()
	truth = rig.truthOf(t, func() {
		reply = post(t, base+r.route, r.body(), "X-Tacho-Client", client, "Authorization", "Bearer "+tinyServerKey)
	})
	return reply, truth
}

// generateWhole sends the request through tacho, and returns the client whose reply can be counted. An Ollama-style
// stream omits the text of its last line. That is one token, unless the server lagged, and then it is tried again.
func (r sglangRequest) generateWhole(t *testing.T, rig tinyRig, topic string) (client string, truth workerTruth) {
	t.Helper()
	client = r.name(topic)
	for range 20 {
		var reply string
		reply, truth = r.generate(t, rig, rig.tacho.base, client)
		if r.reportsCounts() {
			return client, truth
		}
		var text strings.Builder
		for _, line := range documents(reply) {
			text.WriteString(line.Get("message.content").Str + line.Get("response").Str)
		}
		question := must(json.Marshal(map[string]string{"prompt": text.String()}))
		answer := post(t, rig.url+"/v1/tokenize", string(question), "Authorization", "Bearer "+tinyServerKey)
		if int(gjson.Get(answer, "count").Int()) >= len(truth.IDs)-1 {
			return client, truth
		}
		client += "+"
	}
	t.Fatalf("%s: every stream lost more than a token", client)
	return "", truth
}

func checkSGLangCounts(t *testing.T, rig tinyRig) {
	wanted := map[string]string{}
	for _, c := range append(tinyReplies(), tinyCuts()...) {
		if c.cutBy == "context" {
			continue
		}
		for _, r := range onSGLangRoutes(c.request) {
			name, truth := r.generateWhole(t, rig, c.topic)
			cause := "null"
			if c.cutBy != "" {
				cause = strconv.Quote(c.cutBy)
			}
			prompt := "null"
			if r.reportsCounts() {
				prompt = strconv.Itoa(truth.Prompt)
			}
			thought := truth.thought()
			wanted[name] = fmt.Sprintf(`{"api":%q, "stream":%v, "outcome":"ok", "prompt_tokens":%s,
				"completion_tokens":%d, "reasoning_tokens":[%d,%d], "answered":%v, "truncated":%v, "truncated_by":%s}`,
				r.api, r.stream, prompt, len(truth.IDs), thought-4, thought+4,
				thought < len(truth.IDs), truth.cut(), cause)
		}
	}
	rig.checkRecords(t, wanted)
}

// checkSGLangWindow asks for all the room that the window has, and gets two tokens fewer.
func checkSGLangWindow(t *testing.T, rig tinyRig, window int) {
	const prompt = 10
	wanted := map[string]string{}
	for _, r := range onSGLangRoutes(tinyRequest{text: "think forever", limit: window - prompt}) {
		name, truth := r.generateWhole(t, rig, "window")
		if truth.Prompt != prompt || len(truth.IDs) >= r.limit {
			t.Fatalf("%s: %d tokens followed a prompt of %d", name, len(truth.IDs), truth.Prompt)
		}
		wanted[name] = fmt.Sprintf(`{"completion_tokens":%d, "truncated_by":"context"}`, len(truth.IDs))
		if !r.reportsCounts() {
			// With no count of the prompt or the reply, this cut cannot be told from one by the cap.
			wanted[name] = fmt.Sprintf(`{"completion_tokens":[%d,%d], "truncated":true}`, len(truth.IDs), r.limit)
		}
	}
	rig.checkRecords(t, wanted)
}

func checkSGLangBytes(t *testing.T, rig tinyRig) {
	varying := sglangVarying()
	for _, r := range onSGLangRoutes(tinyRequest{text: "think 1 say 1", limit: 3}) {
		t.Run(r.name("cap 3"), func(t *testing.T) {
			ask := func(base string) string {
				reply, _ := r.generate(t, rig, base, "bytes")
				return varying.ReplaceAllString(reply, "…")
			}
			// A server that lags joins chunks, and the first request finds no prompt in the cache.
			var direct []string
			var got string
			for range 25 {
				direct = append(direct, ask(rig.url))
				got = ask(rig.tacho.base)
				if slices.Contains(direct, got) {
					return
				}
			}
			t.Errorf("through tacho:\n%s\ndirectly:\n%s", got, direct[len(direct)-1])
		})
	}
}

func checkSGLangErrors(t *testing.T, rig tinyRig, window int) {
	long := tinyRequest{text: strings.Repeat("a ", window), limit: 3}
	// SGLang has other words for each of these.
	for topic, r := range map[string]tinyRequest{
		"a prompt past the window":    long,
		"a prompt at the window":      {text: strings.Repeat("a ", window-13), limit: 3},
		"a cap past the window":       {text: "hi", limit: 10 * window},
		"a prompt and a cap, past it": {text: "hi", limit: window},
	} {
		rig.checkError(t, topic, r, tinyServerKey, "context_overflow")
	}
	rig.checkError(t, "a wrong key", tinyRequest{text: "hi", limit: 3}, "wrong", "auth")
	rig.checkError(t, "a bad top_p", tinyRequest{text: "hi", limit: 3, extra: `"top_p":7`}, tinyServerKey, "other")

	wanted := map[string]string{}
	for _, r := range onSGLangRoutes(long) {
		name := r.name("too long")
		// On the Ollama-style routes SGLang gives no reason: it answers 500, or breaks off the stream.
		kind := "other"
		if r.api == "sglang_generate" {
			kind = "context_overflow"
		}
		call(http.MethodPost, rig.tacho.base+r.route, r.body(),
			"X-Tacho-Client", name, "Authorization", "Bearer "+tinyServerKey)
		wanted[name] = fmt.Sprintf(`{"error_kind":%q}`, kind)
	}
	rig.checkRecords(t, wanted)
}

// checkSGLangMadeUpModel sends a name that SGLang repeats in its reply, and that only its responses API refuses.
func checkSGLangMadeUpModel(t *testing.T, rig tinyRig, window int) {
	wanted := map[string]string{}
	for _, r := range (tinyRequest{model: "gpt-4o", text: "hi", limit: 3}).onEveryAPI() {
		name := r.name("made up")
		r.send(t, rig.tacho.base, name, tinyServerKey)
		wanted[name] = fmt.Sprintf(`{"model":"gpt-4o", "served_model":"tinythink", "context_window":%d}`, window)
		if r.api == "responses" {
			wanted[name] = `{"outcome":"rejected", "error_kind":"model_missing"}`
		}
	}
	rig.checkRecords(t, wanted)
}

func checkSGLangCacheHits(t *testing.T, rig tinyRig) {
	request := tinyRequest{system: tinyPadding(), text: "think 1 say 1", limit: 3}
	wanted := map[string]string{}
	for _, r := range request.onEveryAPI() {
		name := r.name("cached")
		rig.generate(t, rig.url, name, r)
		_, truth := rig.generate(t, rig.tacho.base, name, r)
		if truth.Cached == 0 {
			t.Errorf("%s: the radix cache had none of the prompt", name)
		}
		wanted[name] = fmt.Sprintf(`{"prompt_tokens":%d, "cached_tokens":%d}`, truth.Prompt, truth.Cached)
	}
	rig.checkRecords(t, wanted)
}

// checkSGLangDefaultCap sends /generate no cap, and so meets the one that the server sets.
func checkSGLangDefaultCap(t *testing.T, rig tinyRig) {
	const body = `{"text":"<|im_start|>user\nthink forever<|im_end|>\n<|im_start|>assistant\n",
		"sampling_params":{"temperature":0}}`
	reply := post(t, rig.tacho.base+"/generate", body, "X-Tacho-Client", "no cap")
	check(t, rig.user.recordOf(t, "no cap"), `{"cap_state":"none", "truncated_by":"server_limit",
		"completion_tokens":%s}`, gjson.Get(reply, "output_ids.#").Raw)
}

func checkSGLangLeaving(t *testing.T, rig tinyRig) {
	const limit = 4000
	wanted := map[string]string{}
	for _, r := range onSGLangRoutes(tinyRequest{text: "think forever", limit: limit}) {
		name := r.name("leaves")
		truth := rig.truthOf(t, func() {
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			body := strings.NewReader(r.body())
			req := must(http.NewRequestWithContext(ctx, http.MethodPost, rig.tacho.base+r.route, body))
			req.Header.Set("Content-Type", "application/json")
			req.Header.Set("X-Tacho-Client", name)
			go func() {
				if resp, err := http.DefaultClient.Do(req); err == nil {
					io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
				}
			}()
			rig.await(t, "the request runs", func() bool { return rig.metric(t, sglangRunning) > 0 })
		})
		if !truth.cut() || len(truth.IDs) > limit/2 {
			t.Errorf("%s: the server went on for %d tokens", name, len(truth.IDs))
		}
		rig.await(t, "the slot is free", func() bool { return rig.metric(t, sglangRunning) == 0 })
		wanted[name] = `{"outcome":"client_left", "truncated":null}`
	}
	rig.checkRecords(t, wanted)
}
