//go:build linux

package main

import (
	"context"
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

// These checks hold for any tinyServer.

// A tinyRig is a real server with a tacho before it.
type tinyRig struct {
	*tinyServer
	user  *user
	tacho *serving
}

// withTacho starts a tacho that has these environment variables.
func (s *tinyServer) withTacho(t testing.TB, env ...string) tinyRig {
	t.Helper()
	u := newUser(t)
	u.env = append(u.env, env...)
	return tinyRig{tinyServer: s, user: u, tacho: u.serve(s.url)}
}

// checkRecords compares the record of each client with what is wanted of it. Checking at the end spares each request
// the wait for tacho's next write.
func (rig tinyRig) checkRecords(t *testing.T, wanted map[string]string) {
	t.Helper()
	var records []gjson.Result
	eventually(t, "a record of each request", func() bool {
		found := 0
		records = rig.user.records()
		for _, record := range records {
			if _, ok := wanted[record.Get("client").Str]; ok {
				found++
			}
		}
		return found >= len(wanted)
	})
	for _, record := range records {
		client := record.Get("client").Str
		if want, ok := wanted[client]; ok {
			t.Run(client, func(t *testing.T) { check(t, record, "%s", want) })
		}
	}
}

// A tinyCase is a request, and the cause of its reply's cut if there is to be one.
type tinyCase struct {
	topic   string
	request tinyRequest
	cutBy   string
}

// tinyWindow is the number of tokens at which a server must end a sequence for tinyCuts to hold.
const tinyWindow = 128

// tinyReplies end by themselves, within tinyWindow.
func tinyReplies() []tinyCase {
	return []tinyCase{
		{topic: "English", request: tinyRequest{text: "think 5 say 3", limit: 100}},
		{topic: "Korean", request: tinyRequest{text: "think 2 say 2 in korean", limit: 100}},
	}
}

// tinyPadding is a system prompt that leaves a request for the weather 44 tokens of tinyWindow. Its call takes 46.
func tinyPadding() string { return strings.Repeat("hi ", 51) }

// tinyCuts are cut by their cap or by tinyWindow.
func tinyCuts() []tinyCase {
	return []tinyCase{
		{topic: "cap in the thought", request: tinyRequest{text: "think forever", limit: 30}, cutBy: "request_cap"},
		{topic: "cap in the answer", request: tinyRequest{text: "think 2 say 9", limit: 40}, cutBy: "request_cap"},
		{topic: "window", request: tinyRequest{system: tinyPadding(), text: "think forever"}, cutBy: "context"},
	}
}

// tinyToolCalls need a server with a parser for tools.
func tinyToolCalls() []tinyCase {
	const text = "weather in Oslo"
	padded := tinyRequest{system: tinyPadding(), text: text, tool: true}
	return []tinyCase{
		{topic: "tool call", request: tinyRequest{text: text, tool: true, limit: 80}},
		{topic: "cap in a call", request: tinyRequest{text: text, tool: true, limit: 44}, cutBy: "request_cap"},
		{topic: "window in a call", request: padded, cutBy: "context"},
	}
}

// checkCounts sends each case on every API, and compares its record with the ids that the worker sampled.
func (rig tinyRig) checkCounts(t *testing.T, cases ...tinyCase) {
	wanted := map[string]string{}
	for _, c := range cases {
		for _, r := range c.request.onEveryAPI() {
			name := r.name(c.topic)
			_, truth := rig.generate(t, rig.tacho.base, name, r)
			if truth.cut() != (c.cutBy != "") || r.tool != slices.Contains(truth.IDs, openToolID) {
				t.Errorf("%s: the model strayed from its script: %v", name, truth.IDs)
			}
			cause := "null"
			if c.cutBy != "" {
				cause = strconv.Quote(c.cutBy)
			}
			thought := truth.thought()
			wanted[name] = fmt.Sprintf(`{"api":%q, "stream":%v, "outcome":"ok", "prompt_tokens":%d,
				"completion_tokens":%d, "completion_source":"reported", "reasoning_tokens":[%d,%d],
				"answered":%v, "truncated":%v, "truncated_by":%s}`,
				r.api, r.stream, truth.Prompt, len(truth.IDs), thought-4, thought+4,
				thought < len(truth.IDs), truth.cut(), cause)
		}
	}
	rig.checkRecords(t, wanted)
}

// checkSameBytes compares what a client gets through tacho with what it gets directly. varying matches ids and times.
func (rig tinyRig) checkSameBytes(t *testing.T, varying *regexp.Regexp) {
	// A server that lags joins chunks, so two streams can differ by chance unless they have a single token.
	attempts := map[int]int{1: 1, 4: 25}
	for _, limit := range []int{1, 4} {
		for _, r := range (tinyRequest{text: "think 1 say 1", limit: limit}).onEveryAPI() {
			if r.api == "responses" {
				r.limit += rig.responsesReserve
			}
			extras := []string{""}
			if r.stream && (r.api == "chat" || r.api == "completions") {
				extras = append(extras, `"stream_options":{}`, `"stream_options":{"include_usage":true}`)
			}
			for _, r.extra = range extras {
				t.Run(r.name(fmt.Sprintf("cap %d %s", limit, r.extra)), func(t *testing.T) {
					rig.compareBytes(t, r, varying, attempts[limit])
				})
			}
		}
	}
}

func (rig tinyRig) compareBytes(t *testing.T, r tinyRequest, varying *regexp.Regexp, attempts int) {
	ask := func(base string) string {
		reply, _ := rig.generate(t, base, "bytes", r)
		return varying.ReplaceAllString(reply, "…")
	}
	// After this, each finds the prompt in the cache.
	ask(rig.url)
	var direct []string
	var got string
	for range attempts {
		direct = append(direct, ask(rig.url))
		got = ask(rig.tacho.base)
		if slices.Contains(direct, got) {
			return
		}
	}
	t.Errorf("through tacho:\n%s\ndirectly:\n%s", got, direct[len(direct)-1])
}

// leave sends a request through tacho, and hangs up once impatient says so.
func (rig tinyRig) leave(t testing.TB, client string, r tinyRequest, impatient func() bool) workerTruth {
	t.Helper()
	return rig.truthOf(t, func() {
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		body := strings.NewReader(r.body())
		req := must(http.NewRequestWithContext(ctx, http.MethodPost, rig.tacho.base+r.path(), body))
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("X-Tacho-Client", client)
		go func() {
			if resp, err := http.DefaultClient.Do(req); err == nil {
				io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
			}
		}()
		rig.await(t, "the client runs out of patience", impatient)
	})
}

// checkLeaving needs a server with a window of thousands of tokens. running names its gauge of requests in the batch.
func (rig tinyRig) checkLeaving(t *testing.T, running string) {
	const limit = 4000
	wanted := map[string]string{}
	for _, r := range (tinyRequest{text: "think forever", limit: limit}).onEveryAPI() {
		name := r.name("leaves")
		truth := rig.leave(t, name, r, func() bool { return rig.metric(t, running) > 0 })
		if !truth.cut() || len(truth.IDs) > limit/2 {
			t.Errorf("%s: the server went on for %d tokens", name, len(truth.IDs))
		}
		rig.await(t, "the slot is free", func() bool { return rig.metric(t, running) == 0 })
		wanted[name] = `{"outcome":"client_left", "truncated":null}`
	}
	rig.checkRecords(t, wanted)
}

// checkError sends, on every API, a request that the server refuses.
func (rig tinyRig) checkError(t *testing.T, topic string, request tinyRequest, key, kind string) {
	wanted := map[string]string{}
	for _, r := range request.onEveryAPI() {
		name := r.name(topic)
		status, _ := r.send(t, rig.tacho.base, name, key)
		wanted[name] = fmt.Sprintf(`{"status":%d, "error_kind":%q}`, status, kind)
	}
	rig.checkRecords(t, wanted)
}
