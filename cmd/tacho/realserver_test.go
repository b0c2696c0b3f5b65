//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// vLLM and SGLang run in the tests as their makers publish them, but for the GPU. The NumPy worker that stands in
// for it writes down the ids that it samples, and this file judges tacho's records by those.

// Ids in tinythink's vocabulary.
const (
	endOfTurnID  = 507
	openThinkID  = 508
	closeThinkID = 509
	openToolID   = 510
)

// tinyServerKey is the key that clients send, and so the one to give a server that is to want one.
const tinyServerKey = "tiny-key"

// A tinyServer is a real vLLM or SGLang that serves tinythink. It is sent one request at a time.
type tinyServer struct {
	*process
	url       string
	truthFile string
	// responsesReserve is how many tokens the server takes off the cap of a request to /v1/responses.
	responsesReserve int
}

// startTiny starts tinyvllm or tinysglang, and waits until readyPath answers.
func startTiny(t testing.TB, name, readyPath string, args ...string) *tinyServer {
	t.Helper()
	path := program(t, name)
	// t.TempDir can be too long a place for a Unix socket.
	folder := must(os.MkdirTemp("", name))
	t.Cleanup(func() { os.RemoveAll(folder) })
	address := freeAddress()
	_, port, _ := net.SplitHostPort(address)
	s := &tinyServer{url: "http://" + address, truthFile: filepath.Join(folder, "truth.jsonl")}

	cmd := exec.Command(path, append([]string{"--port", port}, args...)...)
	cmd.Env = append(os.Environ(),
		"TMPDIR="+folder,
		"TINY_TRUTH="+s.truthFile,
		"TINY_TESTDATA="+must(filepath.Abs("../../testdata")))
	// The engine is a child of the server. Pdeathsig is for tests that time out, and so run no cleanup.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	s.process = start(t, cmd)
	t.Cleanup(func() { syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })

	// A first start compiles thousands of modules, which on a busy machine outlasts eventually.
	giveUp := time.After(10 * time.Minute)
	for !answers(s.url + readyPath) {
		select {
		case <-s.exited:
			t.Fatalf("%s exited before it was up", name)
		case <-giveUp:
			t.Fatalf("%s never came up", name)
		case <-time.After(200 * time.Millisecond):
		}
	}
	return s
}

// A workerTruth is what the worker did for one request.
type workerTruth struct {
	Prompt int   `json:"prompt"`
	Cached int   `json:"cached"`
	IDs    []int `json:"ids"`
}

// thought is the number of tokens spent thinking, tags included.
func (w workerTruth) thought() int {
	if !slices.Contains(w.IDs, openThinkID) {
		return 0
	}
	if end := slices.Index(w.IDs, closeThinkID); end >= 0 {
		return end + 1
	}
	return len(w.IDs)
}

// cut reports whether the model had more to say.
func (w workerTruth) cut() bool { return !slices.Contains(w.IDs, endOfTurnID) }

func (s *tinyServer) truths() (all []workerTruth) {
	// The file is missing until a request has ended.
	content, _ := os.ReadFile(s.truthFile)
	for line := range bytes.Lines(content) {
		var truth workerTruth
		// The last line may be half written.
		if json.Unmarshal(line, &truth) == nil {
			all = append(all, truth)
		}
	}
	return all
}

// truthOf calls send, which makes one request, and waits until the worker is done with it.
func (s *tinyServer) truthOf(t testing.TB, send func()) workerTruth {
	t.Helper()
	before := len(s.truths())
	send()
	s.await(t, "the worker ends the request", func() bool { return len(s.truths()) > before })
	return s.truths()[before]
}

// generate sends a request to base, which is the server or a tacho before it, in the name of a client.
func (s *tinyServer) generate(t testing.TB, base, client string, r tinyRequest) (reply string, truth workerTruth) {
	t.Helper()
	truth = s.truthOf(t, func() {
		var status int
		status, reply = r.send(t, base, client, tinyServerKey)
		if status != http.StatusOK {
			t.Fatalf("%s: status %d: %s", client, status, reply)
		}
	})
	return reply, truth
}

// metric adds up the series of that name on the server's /metrics.
func (s *tinyServer) metric(t testing.TB, name string) (sum float64) {
	t.Helper()
	_, page := get(t, s.url+"/metrics")
	series := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `(?:\{.*\})? (\S+)$`)
	for _, match := range series.FindAllStringSubmatch(page, -1) {
		sum += must(strconv.ParseFloat(match[1], 64))
	}
	return sum
}

// tinyAPIs are the APIs that both servers have, by their names in a record.
func tinyAPIs() []string { return []string{"chat", "completions", "responses", "messages"} }

// A tinyRequest is a request that can be spelt in any of tinyAPIs.
type tinyRequest struct {
	api    string
	stream bool
	model  string // default "tinythink"
	system string
	text   string
	limit  int    // 0 for no cap
	tool   bool   // offers get_weather
	extra  string // more JSON fields
}

func (r tinyRequest) path() string {
	if r.api == "chat" {
		return chatPath
	}
	return "/v1/" + r.api
}

func (r tinyRequest) body() string {
	if r.model == "" {
		r.model = "tinythink"
	}
	fields := []string{fmt.Sprintf(`"model":%q,"temperature":0,"stream":%v`, r.model, r.stream), r.promptFields()}
	capField := "max_tokens"
	if r.api == "responses" {
		capField = "max_output_tokens"
	}
	if r.limit > 0 {
		fields = append(fields, fmt.Sprintf("%q:%d", capField, r.limit))
	}
	if r.tool {
		fields = append(fields, `"tools":[`+r.toolDefinition()+`]`)
	}
	if r.extra != "" {
		fields = append(fields, r.extra)
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func (r tinyRequest) promptFields() string {
	const (
		message = `{"role":%q,"content":%q}`
		turn    = "<|im_start|>%s\n%s<|im_end|>\n"
	)
	messages := fmt.Sprintf(message, "user", r.text)
	prompt := fmt.Sprintf(turn, "user", r.text) + "<|im_start|>assistant\n"
	if r.system != "" {
		if r.api == "messages" {
			return fmt.Sprintf(`"system":%q,"messages":[%s]`, r.system, messages)
		}
		messages = fmt.Sprintf(message, "system", r.system) + "," + messages
		prompt = fmt.Sprintf(turn, "system", r.system) + prompt
	}
	switch r.api {
	case "completions":
		return fmt.Sprintf(`"prompt":%q`, prompt)
	case "responses":
		return `"input":[` + messages + `]`
	}
	return `"messages":[` + messages + `]`
}

func (r tinyRequest) toolDefinition() string {
	const schema = `{"type":"object","properties":{"city":{"type":"string"}}}`
	switch r.api {
	case "responses":
		return `{"type":"function","name":"get_weather","parameters":` + schema + `}`
	case "messages":
		return `{"name":"get_weather","input_schema":` + schema + `}`
	}
	return `{"type":"function","function":{"name":"get_weather","parameters":` + schema + `}}`
}

func (r tinyRequest) send(t testing.TB, base, client, key string) (status int, reply string) {
	t.Helper()
	header := []string{"X-Tacho-Client", client, "Authorization", "Bearer " + key}
	status, reply, err := call(http.MethodPost, base+r.path(), r.body(), header...)
	if err != nil {
		t.Fatal(err)
	}
	return status, reply
}

// onEveryAPI spells the request in each API that can express it, streamed and not.
func (r tinyRequest) onEveryAPI() (all []tinyRequest) {
	for _, r.api = range tinyAPIs() {
		alwaysCapped := r.api == "completions" || r.api == "messages"
		if r.tool && r.api == "completions" || r.limit == 0 && alwaysCapped {
			continue
		}
		for _, r.stream = range []bool{false, true} {
			all = append(all, r)
		}
	}
	return all
}

// name names a test of the request, and the client by which its record is found.
func (r tinyRequest) name(topic string) string {
	if r.stream {
		return topic + ", " + r.api + ", streamed"
	}
	return topic + ", " + r.api
}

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
