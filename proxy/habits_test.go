package proxy

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

// sseOf frames each document as an event.
func sseOf(documents ...string) string {
	return "data: " + strings.Join(documents, "\n\ndata: ") + "\n\n"
}

// byLetter streams text in the given field of a delta, a character at a time.
func byLetter(field, text string) (events string) {
	for _, letter := range text {
		events += delta(fmt.Sprintf(`%q:%q`, field, string(letter)))
	}
	return events
}

// generated is one of SGLang's events. finish is JSON.
func generated(index int, text, ids string, tokens int, finish string) string {
	return fmt.Sprintf(`{"index":%d,"text":%q,"output_ids":[%s],"meta_info":{"prompt_tokens":5,"cached_tokens":1,`+
		`"completion_tokens":%d,"finish_reason":%s}}`, index, text, ids, tokens, finish)
}

// These are the habits of testdata/cases/reported.jsonl on the other APIs, and their near misses.
func TestHabitsOfServers(t *testing.T) {
	const (
		stop    = `{"type":"stop"}`
		notice  = "━━━━━\nllama-swap loading model: m\n..\nDone! (1.50s)\n━━━━━\n \n"
		thought = "<|channel|>analysis<|message|>hmm<|end|>"
		call    = "<|start|>assistant<|channel|>commentary to=functions.f <|constrain|>json<|message|>{}"
	)
	ending := finish("stop") + done
	for _, c := range []struct{ name, path, request, reply, want string }{
		{
			name:    "a loading notice, then a thought",
			path:    chatPath,
			request: `{}`,
			reply:   byLetter("reasoning_content", notice+"hmm") + ending,
			want:    `{"server_load_ms":1500,"reasoning_chars":3}`,
		},
		{
			name:    "a thought that starts like one",
			path:    chatPath,
			request: `{}`,
			reply:   byLetter("reasoning_content", "━━ so") + ending,
			want:    `{"server_load_ms":null,"reasoning_chars":5}`,
		},
		{
			name:    "Ollama's loading",
			path:    "/api/generate",
			request: `{}`,
			reply:   `{"done":true,"load_duration":2500000}`,
			want:    `{"server_load_ms":2.5}`,
		},
		{
			name:    "a made-up name first",
			path:    "/v1/completions",
			request: `{}`,
			reply: sseOf(`{"model":"ping","choices":[]}`, `{"model":"m","choices":[{"text":"a"}]}`,
				`{"model":"ping"}`) + ending,
			want: `{"served_model":"m"}`,
		},

		{
			name:    "zeros in a response",
			path:    "/v1/responses",
			request: `{}`,
			reply: `{"status":"completed","output":[{"type":"message","content":[{"text":"a b c"}]}],` +
				`"usage":{"input_tokens":0,"output_tokens":0}}`,
			want: `{"prompt_tokens":null,"completion_tokens":3,"completion_source":"estimated"}`,
		},
		{
			name:    "a zero in chat",
			path:    chatPath,
			request: `{}`,
			reply:   content("a", " b") + finish("stop") + usage(4, 0) + done,
			want:    `{"prompt_tokens":4,"completion_tokens":2,"completion_source":"estimated"}`,
		},
		{
			name:    "a true zero",
			path:    chatPath,
			request: `{}`,
			reply:   finish("stop") + usage(4, 0) + done,
			want:    `{"completion_tokens":0}`,
		},
		{
			name:    "a zero in reranking",
			path:    "/rerank",
			request: `{}`,
			reply:   `{"usage":{"total_tokens":0}}`,
			want:    `{"prompt_tokens":null}`,
		},
		{
			name:    "chat in Responses' spelling",
			path:    chatPath,
			request: `{}`,
			reply:   `{"usage":{"input_tokens":4,"output_tokens":2}}`,
			want:    `{"prompt_tokens":4,"completion_tokens":2}`,
		},
		{
			name:    "a message in chat's spelling",
			path:    "/v1/messages",
			request: `{}`,
			reply:   `{"type":"message","usage":{"prompt_tokens":4,"completion_tokens":2}}`,
			want:    `{"prompt_tokens":4,"completion_tokens":2}`,
		},

		{
			name:    "text only when done, and repeated",
			path:    "/v1/responses",
			request: `{}`,
			reply: sseOf(`{"type":"response.output_text.done","text":"abc"}`,
				`{"type":"response.output_item.done","item":{"type":"message","content":[{"text":"abc"}]}}`,
				`{"type":"response.completed","response":{"status":"completed"}}`),
			want: `{"answer_chars":3}`,
		},
		{
			name:    "a call's input in its first event",
			path:    "/v1/messages",
			request: `{}`,
			reply: sseOf(`{"type":"content_block_start","content_block":{"name":"f","input":{"a":1}}}`,
				`{"type":"message_stop"}`),
			want: `{"answer_chars":8}`,
		},
		{
			name:    "typed parts, unstreamed",
			path:    chatPath,
			request: `{}`,
			reply: `{"choices":[{"message":{"content":[{"type":"thinking","thinking":"hmm"},{"type":"text",` +
				`"text":"a"}]}}]}`,
			want: `{"reasoning_chars":3,"answer_chars":1}`,
		},
		{
			name:    "a streamed harmony call",
			path:    chatPath,
			request: `{}`,
			reply:   byLetter("content", thought+call) + ending,
			want:    `{"reasoning_chars":3,"answer_chars":3,"answered":true}`,
		},
		{
			name:    "two harmony thoughts",
			path:    chatPath,
			request: `{}`,
			reply:   byLetter("content", thought+"<|start|>assistant"+thought+"Yes") + ending,
			want:    `{"reasoning_chars":6,"answer_chars":3}`,
		},

		{
			name:    "an echo",
			path:    "/v1/completions",
			request: `{"prompt":"Use <think>:","echo":true}`,
			reply:   `{"choices":[{"text":"Use <think>:<think>hmm</think>a"}]}`,
			want:    `{"reasoning_chars":3,"answer_chars":1}`,
		},
		{
			name:    "an echo of tokens",
			path:    "/v1/completions",
			request: `{"prompt":[1,2],"echo":true}`,
			reply:   `{"choices":[{"text":"Hi <think>hmm</think>a"}]}`,
			want:    `{"reasoning_tokens":null}`,
		},
		{
			name:    "a prompt that opens the thought",
			path:    "/v1/completions",
			request: `{"prompt":"Hi<think>\n"}`,
			reply:   content("hmm", " so") + finish("length") + usage(2, 2) + done,
			want:    `{"reasoning_tokens":2,"answered":false}`,
		},
		{
			name:    "native prompts in a list",
			path:    "/completion",
			request: `{"prompt":["a","b"]}`,
			reply: `[{"index":0,"stop":true,"tokens_evaluated":3,"timings":{"predicted_n":1}},{"index":1,` +
				`"stop":true,"tokens_evaluated":4,"timings":{"predicted_n":1}}]`,
			want: `{"prompt_tokens":7}`,
		},
		{
			name:    "a list of which one is counted",
			path:    "/v1/completions",
			request: `{"prompt":["a","b"]}`,
			reply: `{"choices":[{"index":0,"text":"a"},{"index":1,"text":"b"}],"timings":{"prompt_n":3,` +
				`"predicted_n":1}}`,
			want: `{"prompt_tokens":null}`,
		},

		{
			name:    "cumulative text",
			path:    "/generate",
			request: `{"text":"a"}`,
			reply: sseOf(generated(0, " a", "1", 1, "null"), generated(0, " a a", "1,1", 2, "null"),
				generated(0, " a a", "1,1,2", 3, stop), "[DONE]"),
			want: `{"api":"sglang_generate","answer_chars":4,"completion_tokens":3,"prompt_tokens":5,` +
				`"truncated":false}`,
		},
		{
			name:    "incremental text",
			path:    "/generate",
			request: `{"text":"a"}`,
			reply: sseOf(generated(0, " a", "1", 1, "null"), generated(0, " a", "1", 2, "null"),
				generated(0, " ab", "2", 3, stop), "[DONE]"),
			want: `{"answer_chars":7,"completion_tokens":3}`,
		},
		{
			name:    "a batch with n",
			path:    "/generate",
			request: `{"text":["a","b"],"sampling_params":{"n":2,"max_new_tokens":9}}`,
			reply: "[" + generated(0, "a", "1", 1, stop) + "," + generated(1, "a", "1", 2, stop) + "," +
				generated(2, "a", "1", 3, stop) + "," + generated(3, "a", "1", 9, `{"type":"length"}`) + "]",
			want: `{"choices":4,"prompt_tokens":10,"cached_tokens":2,"completion_tokens":15,` +
				`"truncated_by":"request_cap"}`,
		},
		{
			name:    "SGLang's reranking",
			path:    "/v1/rerank",
			request: `{"documents":["a","b"]}`,
			reply:   `[{"meta_info":{"prompt_tokens":3}},{"meta_info":{"prompt_tokens":4}}]`,
			want:    `{"api":"rerank","prompt_tokens":7,"choices":null}`,
		},
		{
			name:    "only its best",
			path:    "/v1/rerank",
			request: `{"documents":["a","b"]}`,
			reply:   `[{"meta_info":{"prompt_tokens":3}}]`,
			want:    `{"prompt_tokens":null}`,
		},
		{
			name:    "scoring",
			path:    "/v1/score",
			request: `{}`,
			reply:   `{"usage":{"prompt_tokens":8}}`,
			want:    `{"api":"score","prompt_tokens":8,"completion_tokens":null}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			kind := "application/json"
			if strings.HasPrefix(c.reply, "data:") {
				kind = "text/event-stream"
			}
			r := newRig(t, replying(c.reply, "Content-Type", kind))
			r.post(c.path, c.request)
			rec := r.record()
			check(t, rec, c.want)
			check(t, rec, `{"outcome":"ok","error_kind":null}`)
		})
	}
}

func TestAnotherServersGenerateIsOnlyCounted(t *testing.T) {
	r := newRig(t, replying(`{"generated_text":"a"}`, "Content-Type", "application/json"))
	_, reply := r.post("/generate", `{"inputs":"hi"}`)
	r.stopNow()
	if reply != `{"generated_text":"a"}` || len(r.sink.requests) != 0 || r.sink.other.Load() != 1 {
		t.Errorf("got %s, %d records and %d others", reply, len(r.sink.requests), r.sink.other.Load())
	}
}

func TestACutAtTheWindowUnderAnotherLabel(t *testing.T) {
	for path, reply := range map[string]string{
		"/v1/responses": `{"status":"completed","usage":{"input_tokens":90,"output_tokens":%d}}`,
		"/v1/messages":  `{"type":"message","stop_reason":"tool_use","usage":{"input_tokens":90,"output_tokens":%d}}`,
		chatPath: `{"choices":[{"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":90,` +
			`"completion_tokens":%d}}`,
	} {
		opts := proxytest.Options{Runtime: record.LlamaCpp, Context: 100}
		r := newRig(t, answeringAs(opts, "application/json", func(request gjson.Result) string {
			return fmt.Sprintf(reply, request.Get("length").Int())
		}))
		r.post(path, `{"length":10}`)
		check(t, r.record(), `{"truncated":true,"truncated_by":"context"}`)
		r.post(path, `{"length":5}`)
		check(t, r.record(), `{"truncated":false}`)
	}
}

func TestSGLangSaysStopForACutOnOllamasAPI(t *testing.T) {
	const lines = `{"response":"a"}` + "\n" + `{"response":"b"}` + "\n" + `{"done":true,"done_reason":"stop"}` + "\n"
	opts := proxytest.Options{Runtime: record.SGLang}
	r := newRig(t, answeringAs(opts, "application/x-ndjson", func(gjson.Result) string { return lines }))
	r.post("/api/generate", `{"options":{"num_predict":3}}`)
	check(t, r.record(), `{"truncated_by":"request_cap"}`)
	r.post("/api/generate", `{"options":{"num_predict":4}}`)
	check(t, r.record(), `{"truncated":false}`)
}

func TestOllamasWindowIsTheOneThatItGranted(t *testing.T) {
	const longest = 8192
	var window atomic.Int64
	window.Store(2048)
	server := answeringAs(proxytest.Options{Runtime: record.Ollama}, "application/json",
		func(request gjson.Result) string {
			window.Store(min(request.Get("options.num_ctx").Int(), longest))
			return fmt.Sprintf(`{"done":true,"prompt_eval_count":%d}`, window.Load()/2+2)
		})
	r := newRig(t, overriding(server, map[string]func() string{"/api/ps": func() string {
		return fmt.Sprintf(`{"models":[{"name":"sim","context_length":%d}]}`, window.Load())
	}}))
	for _, asked := range []int{4096, 32768, 32768, 1024, 32768} {
		r.post("/api/chat", fmt.Sprintf(`{"model":"sim","options":{"num_ctx":%d}}`, asked))
		if rec := r.record(); rec.ContextWindow.V != int64(min(asked, longest)) || !rec.PromptTrimmed() {
			t.Errorf("num_ctx %d gave a window of %d; trimmed is %v", asked, rec.ContextWindow.V, rec.PromptTrimmed())
		}
	}
}

func TestACutReplyBeforeItIsKnownWhetherTheTemplateOpensAThought(t *testing.T) {
	r := newRig(t, proxytest.New(proxytest.Options{Runtime: record.VLLM}))
	for _, step := range []struct{ limit, want string }{{"3", "null"}, {"50", "0"}, {"3", "0"}} {
		r.post(chatPath, script("say 9", `"max_tokens":`+step.limit))
		check(t, r.record(), `{"reasoning_tokens":`+step.want+`}`)
	}
}

func TestVLLMsStreamsUndercountAThoughtInWideCharacters(t *testing.T) {
	const counts = `{"choices":[],"usage":{"prompt_tokens":4,"completion_tokens":30,"reasoning_tokens":2}}`
	opts := proxytest.Options{Runtime: record.VLLM}
	r := newRig(t, answeringAs(opts, "text/event-stream", func(request gjson.Result) string {
		thought := delta(`"reasoning":` + request.Get("thought").Raw)
		return thought + content("a") + finish("stop") + sseOf(counts) + done
	}))
	r.post(chatPath, `{"thought":"하나 둘 셋 넷 다섯"}`)
	check(t, r.record(), `{"reasoning_source":"tokenized","reasoning_tokens":[5,9]}`)
	r.post(chatPath, `{"thought":"one two three four five"}`)
	check(t, r.record(), `{"reasoning_source":"reported","reasoning_tokens":2}`)
}

func TestClaudeCodesChangingLineIsNoPartOfTheSystemPrompt(t *testing.T) {
	r := newRig(t, replying(`{}`))
	want := fmt.Sprintf(`{"system_prompt":%q}`, r.sink.Hash("Be brief."))
	const line = "x-anthropic-billing-header: cc_version=2.1.90.a; cc_entrypoint=cli; cch=1f;"
	texts := []string{`"Be brief."`, `"` + line + `\n\nBe brief."`, `"` + line + `Be brief."`}
	withParts := slices.Concat(texts, []string{`[{"text":"` + line + `"},{"text":"Be brief."}]`})
	for _, c := range []struct {
		path, request string
		systems       []string
	}{
		{"/v1/messages", `{"system":%s}`, withParts},
		{chatPath, `{"messages":[{"role":"system","content":%s}]}`, withParts},
		{"/v1/responses", `{"input":[{"role":"developer","content":%s}]}`, withParts},
		{"/v1/responses", `{"instructions":%s}`, texts},
		{"/api/generate", `{"system":%s}`, texts},
	} {
		for _, system := range c.systems {
			r.post(c.path, fmt.Sprintf(c.request, system))
			check(t, r.record(), want)
		}
	}
}

func TestACompressedRequestIsReadAndForwardedAsItCame(t *testing.T) {
	received := make(chan string, 1)
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		received <- string(must(io.ReadAll(req.Body)))
		io.WriteString(w, finish("stop")+done)
	}), oneMiB, func(o *Options) { o.AskUsage = AskAlways })
	request := script("hi", streamed+`,"max_tokens":7`)
	const unread = `{"cap_state":"unknown","unmeasured":"request_unreadable"}`
	for body, want := range map[string]string{
		gzipped(request): `{"model":"sim","max_tokens":7,"usage_injected":false,` +
			`"unmeasured":null}`,
		gzipped(request)[:20]:                         unread,
		gzipped(request + strings.Repeat(" ", 2<<20)): unread,
	} {
		r.post(chatPath, body, "Content-Encoding", "gzip")
		if receive(t, received) != body {
			t.Error("the request changed")
		}
		check(t, r.record(), want)
	}
}
