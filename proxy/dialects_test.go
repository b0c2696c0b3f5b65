package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

func runtimes() []record.Runtime {
	return []record.Runtime{record.VLLM, record.SGLang, record.LlamaCpp, record.Ollama}
}

func TestEveryAPIOfEveryServer(t *testing.T) {
	const messages = `"messages":[{"role":"user","content":%q}]`
	for _, api := range []struct {
		name         record.API
		only         record.Runtime
		path, fields string
	}{
		{record.Chat, "", chatPath, messages + `,"max_tokens":%d`},
		{record.Completions, "", "/v1/completions", `"prompt":%q,"max_tokens":%d`},
		{record.Responses, "", "/v1/responses", `"input":%q,"max_output_tokens":%d`},
		{record.Messages, "", "/v1/messages?beta=true", messages + `,"max_tokens":%d`},
		{record.OllamaChat, record.Ollama, "/api/chat", messages + `,"options":{"num_predict":%d}`},
		{record.OllamaGenerate, record.Ollama, "/api/generate", `"prompt":%q,"options":{"num_predict":%d}`},
		{record.LlamaCppCompletion, record.LlamaCpp, "/completion", `"prompt":%q,"n_predict":%d`},
	} {
		for _, runtime := range runtimes() {
			for _, stream := range []bool{false, true} {
				if api.only != "" && api.only != runtime {
					continue
				}
				t.Run(fmt.Sprint(runtime, " ", api.name, " ", stream), func(t *testing.T) {
					r := newRig(t, proxytest.New(proxytest.Options{Runtime: runtime, TokensPerChunk: 3}))
					ask := func(text string, limit int) *record.Request {
						r.post(api.path, fmt.Sprintf(`{"model":"sim","stream":%v,`+api.fields+"}", stream, text, limit))
						return r.record()
					}
					ask("say 1", 500) // the first stream may go unasked for usage
					whole := ask("think 60 say 30", 500)
					const want = `{"api":%q,"runtime":%q,"stream":%v,"served_model":"sim","outcome":"ok",
						"prompt_tokens":4,"completion_tokens":90,"completion_source":"reported",
						"reasoning_tokens":[60,63],"reasoning_chars":300,
						"truncated":false,"answered":true,"max_tokens":500,"context_window":32768}`
					check(t, whole, fmt.Sprintf(want, api.name, runtime, stream))
					estimated := whole.ReasoningSource == record.Estimated
					if estimated != (runtime == record.Ollama) || whole.TTFTMS.Known != stream {
						t.Errorf("reasoning is %s, ttft %v", whole.ReasoningSource, whole.TTFTMS)
					}
					reserve := 0
					if runtime == record.SGLang && api.name == record.Responses {
						reserve = 2 // it stops so far short of the cap
					}
					check(t, ask("think forever", 40+reserve),
						`{"truncated":true,"truncated_by":"request_cap","answered":false,"reasoning_tokens":40}`)
					check(t, ask("call 99", 20+reserve),
						`{"truncated":true,"truncated_by":"request_cap","completion_tokens":20}`)
					check(t, ask("call 9", 20), `{"truncated":false}`)
					for _, fault := range []proxytest.Fault{proxytest.Error, proxytest.EOF} {
						check(t, ask("say 3 fault "+string(fault), 20), `{"outcome":"upstream_error","truncated":null}`)
					}
				})
			}
		}
	}
}

func TestReplyShapes(t *testing.T) {
	for _, c := range []struct{ name, path, request, reply, want string }{
		{
			name:    "a filter is no cut",
			path:    "/v1/responses",
			request: `{}`,
			reply:   `{"status":"incomplete","incomplete_details":{"reason":"content_filter"}}`,
			want:    `{"truncated":false}`,
		},
		{
			name:    "a failed response",
			path:    "/v1/responses",
			request: `{}`,
			reply:   `{"status":"failed"}`,
			want:    `{"outcome":"upstream_error"}`,
		},
		{
			name:    "a queued response",
			path:    "/v1/responses",
			request: `{}`,
			reply:   `{"status":"queued"}`,
			want:    `{"truncated":null,"completion_tokens":null}`,
		},
		{
			name:    "a cap lowered by 2",
			path:    "/x/v1/responses",
			request: `{"max_output_tokens":50}`,
			reply:   `{"status":"completed","usage":{"output_tokens":48}}`,
			want:    `{"truncated":true}`,
		},
		{
			name:    "cached input",
			path:    "/v1/messages",
			request: `{"thinking":{"type":"enabled"}}`,
			reply: `{"type":"message","stop_reason":"end_turn","usage":{"input_tokens":1,` +
				`"cache_read_input_tokens":13,"cache_creation_input_tokens":4}}`,
			want: `{"prompt_tokens":18,"cached_tokens":13,"thinking":"on"}`,
		},
		{
			name:    "loading a model",
			path:    "/api/generate",
			request: `{"options":{"num_predict":0}}`,
			reply:   `{"done":true,"done_reason":"load"}`,
			want:    `{"outcome":"ok","truncated":null,"completion_tokens":0,"cap_state":"none"}`,
		},
		{
			name:    "a window of its own",
			path:    "/api/chat",
			request: `{"think":"high","options":{"num_ctx":100}}`,
			reply: `{"done":true,"done_reason":"length","prompt_eval_count":90,"eval_count":10,` +
				`"eval_duration":2000000}`,
			want: `{"truncated_by":"context","thinking":"high","server_decode_ms":2}`,
		},
		{
			name:    "native embeddings",
			path:    "/api/embed",
			request: `{}`,
			reply:   `{"embeddings":[[1]],"prompt_eval_count":7}`,
			want:    `{"api":"embeddings","prompt_tokens":7}`,
		},
		{
			name:    "several native choices",
			path:    "/completion",
			request: `{"n_cmpl":2}`,
			reply: `[{"index":0,"stop":true,"timings":{"predicted_n":3}},{"index":1,"stop":true,` +
				`"timings":{"predicted_n":4}}]`,
			want: `{"completion_tokens":7,"completion_source":"reported","choices":2}`,
		},
		{
			name:    "stripped harmony",
			path:    chatPath,
			request: `{}`,
			reply:   `{"choices":[{"message":{"content":"analysisHmm.assistantfinal42"}}]}`,
			want:    `{"answer_chars":2}`,
		},
		{
			name:    "a word like it",
			path:    chatPath,
			request: `{}`,
			reply:   `{"choices":[{"message":{"content":"use assistantfinal"}}]}`,
			want:    `{"reasoning_chars":0}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, replying(c.reply, "Content-Type", "application/json"))
			r.post(c.path, c.request)
			check(t, r.record(), c.want)
		})
	}
}

func TestUsageIsAskedOnlyOfStreamsAndShownOnlyToWhoAsked(t *testing.T) {
	for _, runtime := range append(runtimes(), "") {
		for _, ask := range []AskUsage{AskAuto, AskAlways, AskNever} {
			t.Run(fmt.Sprint(runtime, " ", ask), func(t *testing.T) {
				r := newRig(t, proxytest.New(proxytest.Options{Runtime: runtime}), func(o *Options) {
					o.AskUsage = ask
				})
				applies := ask == AskAlways || ask == AskAuto && runtime != record.LlamaCpp && runtime != ""
				for extra, lacksUsage := range map[string]bool{
					"":                                  false,
					`"stream":false`:                    false,
					withUsage:                           false,
					streamed:                            true,
					streamed + `,"stream_options":null`: true,
					streamed + `,"stream_options":{"include_usage":false}`: true,
				} {
					body := script("say 5", extra)
					r.post(chatPath, body) // the first of its kind may go unasked
					r.record()
					resp := must(r.client.Post(r.upstream.URL+chatPath, "", strings.NewReader(body)))
					direct := string(must(io.ReadAll(resp.Body)))
					resp.Body.Close()
					// Forcing it on llama.cpp moves the timings, as the docs say.
					status, got := r.post(chatPath, body)
					if status != http.StatusOK || got != direct && (runtime != record.LlamaCpp || ask != AskAlways) {
						t.Errorf("%s: the client got\n%s\nnot\n%s", extra, got, direct)
					}
					source := record.Reported
					if lacksUsage && !applies && runtime != record.LlamaCpp {
						source = record.Tokenized
						if runtime == "" || runtime == record.Ollama {
							source = record.Estimated
						}
					}
					const want = `{"usage_injected":%v,"completion_tokens":5,"completion_source":%q}`
					check(t, r.record(), fmt.Sprintf(want, applies && lacksUsage, source))
				}
			})
		}
	}
}

func TestAskingForUsageKeepsEveryOtherByte(t *testing.T) {
	const placeholder = `data: {"choices":[{"text":"a"}],"usage":{"prompt_tokens":0,"completion_tokens":0}}` + "\n\n"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		spell := func(s string) string { return strings.ReplaceAll(s, "\n", ending) }
		received := make(chan string, 1)
		r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
			received <- req.Header.Get("Accept-Encoding") + string(must(io.ReadAll(req.Body)))
			w.Header().Set("Content-Type", "text/event-stream")
			events := spell(": hi\n\n" + placeholder + finish("stop") + usage(5, 1) + done + "data: cut")
			for _, b := range []byte(events) {
				flush(w, string(b))
			}
		}), func(o *Options) { o.AskUsage = AskAlways })
		_, got := r.post(chatPath, `{ "stream": true, "stream_options": {"x": 1.0}, "seed": 1e3 }`,
			"Accept-Encoding", "gzip")
		want := spell(": hi\n\n" + `data: {"choices":[{"text":"a"}]}` + "\n\n" + finish("stop") + done + "data: cut")
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		sent := receive(t, received)
		if sent != `{ "stream": true, "stream_options": {"x": 1.0,"include_usage":true}, "seed": 1e3 }` {
			t.Errorf("the upstream got %s", sent)
		}
		check(t, r.record(), `{"prompt_tokens":5,"completion_tokens":1}`)
	}
}
