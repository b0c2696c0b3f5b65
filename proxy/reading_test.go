package proxy

import (
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"tacho/proxy/internal/measure"
)

func content(pieces ...string) (events string) {
	for _, p := range pieces {
		events += delta(fmt.Sprintf(`"content":%q`, p))
	}
	return events
}

func TestStreams(t *testing.T) {
	thought := func(key string) string {
		return strings.Repeat(delta(`"`+key+`":"x"`), 8) + content("y", "y") + finish("stop")
	}
	whole := content("é猫🙂") + finish("stop") + usage(2, 3) + done
	wholeWant := `{"outcome":"ok","answer_chars":3,"prompt_tokens":2,"completion_tokens":3}`
	for _, c := range []struct{ name, request, reply, want string }{
		{
			name:  "chunks are not tokens",
			reply: content("a", "b", "c") + finish("stop") + usage(4, 12) + done,
			want:  `{"completion_tokens":12,"completion_source":"reported","text_chunks":3,"reasoning_tokens":0}`,
		},
		{
			name:  "a count from chunks is an estimate",
			reply: content("a", "b", "c") + finish("stop") + done,
			want:  `{"completion_tokens":3,"completion_source":"estimated","prompt_tokens":null}`,
		},
		{
			name:  "reasoning_content",
			reply: thought("reasoning_content") + usage(5, 10) + done,
			want:  `{"reasoning_tokens":8,"reasoning_source":"estimated"}`,
		},
		{
			name:  "reasoning",
			reply: thought("reasoning") + usage(5, 10) + done,
			want:  `{"reasoning_tokens":8,"reasoning_source":"estimated"}`,
		},
		{
			name: "a reported zero beside a thought",
			reply: thought("reasoning") +
				`data: {"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":10,"reasoning_tokens":0}}` +
				"\n\n" + done,
			want: `{"reasoning_tokens":8,"reasoning_source":"estimated"}`,
		},
		{
			name: "reasoning never exceeds the total",
			reply: thought("reasoning") +
				`data: {"usage":{"prompt_tokens":5,"completion_tokens":10,"reasoning_tokens":99}}` + "\n\n" + done,
			want: `{"reasoning_tokens":10}`,
		},
		{
			name:  "one thought under two keys",
			reply: delta(`"reasoning":"abc","reasoning_content":"abc"`) + content("y") + finish("stop") + done,
			want:  `{"reasoning_chars":3}`,
		},
		{
			name: "one thought in a field and inline",
			reply: delta(`"reasoning_content":"abc","content":"<think>abc"`) + content("</think>y") + finish("stop") +
				done,
			want: `{"reasoning_chars":3,"answer_chars":1}`,
		},
		{
			name:  "a lone closing tag",
			reply: content("hmm", "</th", "ink>", "4") + finish("stop") + done,
			want:  `{"reasoning_chars":3,"answer_chars":1,"reasoning_source":"estimated"}`,
		},
		{
			name:  "both tags",
			reply: content("<th", "ink>", "hmm", "</th", "ink>", "4") + finish("stop") + done,
			want:  `{"reasoning_chars":3,"answer_chars":1}`,
		},
		{
			name:  "a closing tag after a reasoning field is text",
			reply: delta(`"reasoning":"abc"`) + content("use ", "</think>") + finish("stop") + done,
			want:  `{"reasoning_chars":3,"answer_chars":12}`,
		},
		{
			name:  "an answer about tags",
			reply: content("Put it in ", "<think>", " and ", "</think>", ".") + finish("stop") + done,
			want:  `{"reasoning_tokens":0,"answer_chars":31}`,
		},
		{
			name:  "an answer that starts like a tag",
			reply: content("<") + finish("stop") + done,
			want:  `{"answered":true,"answer_chars":1}`,
		},
		{
			name:  "an empty thought",
			reply: content("<think>", "\n\n", "</think>", "\n\n", "4") + finish("stop") + done,
			want:  `{"reasoning_tokens":0,"answered":true}`,
		},
		{
			name:    "only space after the thought",
			request: `"max_tokens":4`,
			reply:   content("<think>", "hm", "</think>", "\n\n") + finish("length") + usage(1, 4) + done,
			want:    `{"answered":false,"reasoning_tokens":4,"first_answer_ms":null}`,
		},
		{
			name:    "a thought hidden by the request",
			request: `"include_reasoning":false`,
			reply:   content("y") + finish("stop") + usage(5, 20) + done,
			want:    `{"reasoning_tokens":null,"completion_tokens":20}`,
		},
		{
			name:  "far more generated than shown",
			reply: content("y") + finish("stop") + usage(5, 900) + done,
			want:  `{"reasoning_tokens":null}`,
		},
		{
			name: "a tool call is an answer and a first token",
			reply: delta(`"tool_calls":[{"function":{"name":"f","arguments":"{}"}}]`) +
				finish("tool_calls") + usage(5, 9) + done,
			want: `{"answered":true,"truncated":false,"ttft_ms":[0,1e9],"first_answer_ms":[0,1e9]}`,
		},
		{
			name:  "no token, no first token",
			reply: delta(`"role":"assistant","content":""`) + ": ping\n\n" + finish("stop") + done,
			want:  `{"ttft_ms":null,"answered":false}`,
		},
		{
			name:    "a cut tool call",
			request: `"max_tokens":16`,
			reply: delta(`"tool_calls":[{"function":{"arguments":"{\"q\":\"ab"}}]`) +
				finish("tool_calls") + usage(9, 16) + done,
			want: `{"finish_reason":"tool_calls","truncated":true,"truncated_by":"request_cap"}`,
		},
		{
			name:    "length far below the cap",
			request: `"max_tokens":2000`,
			reply:   finish("length") + usage(4095, 1) + done,
			want:    `{"truncated":true,"truncated_by":"unknown"}`,
		},
		{
			name:  "an abort",
			reply: content("a") + finish("abort") + done,
			want:  `{"outcome":"upstream_error","truncated":null}`,
		},
		{
			name:  "a clean end without a finish",
			reply: content("a"),
			want:  `{"outcome":"upstream_error","truncated":null,"completion_tokens":1}`,
		},
		{
			name:  "an error event",
			reply: content("a") + `data: {"error":{"message":"oom"}}` + "\n\n",
			want:  `{"outcome":"upstream_error"}`,
		},
		{
			name:  "a finish without [DONE]",
			reply: content("a") + finish("stop"),
			want:  `{"outcome":"ok","truncated":false}`,
		},
		{
			name: "an event past the limit",
			reply: delta(`"tool_calls":[{"function":{"arguments":"`+strings.Repeat("a", 5<<20)+`"}}]`) +
				finish("tool_calls") + usage(5, 9) + done,
			want: `{"outcome":"ok","unmeasured":"event_too_large","prompt_tokens":5,"completion_tokens":9,` +
				`"answer_chars":null,"answered":null,"reasoning_tokens":null}`,
		},
		{
			name: "counts that cannot be true",
			reply: content("a") + finish("stop") + `data: {"usage":{"prompt_tokens":-4,"completion_tokens":1e30}}` +
				"\n\n" + done,
			want: `{"prompt_tokens":null,"completion_source":"estimated"}`,
		},
		{
			name:  "CRLF",
			reply: strings.ReplaceAll(whole, "\n", "\r\n"),
			want:  wholeWant,
		},
		{
			name:  "CR",
			reply: strings.ReplaceAll(whole, "\n", "\r"),
			want:  wholeWant,
		},
		{
			name:  "a BOM, and no space after the colon",
			reply: "\uFEFF" + strings.ReplaceAll(whole, "data: ", "data:"),
			want:  wholeWant,
		},
		{
			name:  "data on several lines, and other fields",
			reply: strings.ReplaceAll(whole, `"choices":`, "\nid: 7\n: note\ndata: \"choices\":"),
			want:  wholeWant,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, replying(c.reply))
			if _, got := r.post(chatPath, script("", streamed+","+cmp.Or(c.request, `"n":1`))); got != c.reply {
				t.Error("the reply changed")
			}
			check(t, r.record(), c.want)
		})
	}
}

func TestInlineTagsOfEveryModelFamily(t *testing.T) {
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		// One character a chunk puts a split everywhere in the tags.
		replying(content(strings.Split(req.URL.Query().Get("text"), "")...)+finish("stop")+done)(w, req)
	}))
	for _, text := range []string{
		"<think>hmm</think>42",
		"<seed:think>hmm</seed:think>42",
		"<mm:think>hmm</mm:think>42",
		"◁think▷hmm◁/think▷42",
		"<|START_THINKING|>hmm<|END_THINKING|>42",
		"[THINK]hmm[/THINK]42",
		"<|channel>thoughthmm<channel|>42",
		"<|channel|>analysis<|message|>hmm<|channel|>final<|message|>42",
		"hmm[/THINK]42",
	} {
		r.post(chatPath+"?text="+text, script("", streamed))
		if rec := r.record(); rec.ReasoningChars.V != 3 || rec.AnswerChars.V != 2 {
			t.Errorf("%s: %d characters of thought and %d of answer", text, rec.ReasoningChars.V, rec.AnswerChars.V)
		}
	}
}

func TestACutReplyFromAModelThatOpensThoughtsInThePrompt(t *testing.T) {
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.RawQuery == "whole" {
			replying(content("hmm", "</think>", "4")+finish("stop")+usage(1, 3)+done)(w, req)
		} else {
			replying(content("hmm", " so")+finish("length")+usage(1, 2)+done)(w, req)
		}
	}))
	r.post(chatPath, script("", streamed))
	check(t, r.record(), `{"reasoning_tokens":0}`)
	r.post(chatPath+"?whole", script("", streamed))
	r.record()
	r.post(chatPath, script("", streamed))
	check(t, r.record(), `{"reasoning_tokens":null,"answered":null,"truncated":true}`)
	r.post(chatPath, `{"model":"another","stream":true}`)
	check(t, r.record(), `{"reasoning_tokens":0}`)
}

func TestRequests(t *testing.T) {
	r := newRig(t, replying(done))
	brief := `{"system_prompt":"` + r.sink.Hash("be brief") + `"}`
	for body, want := range map[string]string{
		`{}`: `{"cap_state":"none","max_tokens":null,"thinking":null,"system_prompt":null,` +
			`"model":null}`,
		`{"max_tokens":null}`: `{"cap_state":"none"}`,
		`{"max_tokens":-1}`:   `{"cap_state":"none","max_tokens":null}`,
		`{"max_tokens":"9"}`:  `{"cap_state":"unknown","max_tokens":null}`,
		`{"max_tokens":9`:     `{"cap_state":"unknown","unmeasured":"request_unreadable"}`,

		`{"max_completion_tokens":7,"max_tokens":9}`:                  `{"cap_state":"set","max_tokens":7}`,
		`{"max_tokens":9,"max_completion_tokens":null}`:               `{"max_tokens":9}`,
		`{"max_tokens":1,"max_\u0074okens":2}`:                        `{"max_tokens":2}`,
		`{"temperature":0,"top_p":0.9,"n":3}`:                         `{"temperature":0,"top_p":0.9,"choices":3}`,
		`{"chat_template_kwargs":{"enable_thinking":false}}`:          `{"thinking":"off"}`,
		`{"chat_template_kwargs":{"thinking":true}}`:                  `{"thinking":"on"}`,
		`{"reasoning_effort":"none"}`:                                 `{"thinking":"off"}`,
		`{"reasoning":{"effort":"High"}}`:                             `{"thinking":"high"}`,
		`{"messages":[{"role":"user","content":"\"max_tokens\":5"}]}`: `{"max_tokens":null}`,

		`{"messages":[{"role":"system","content":"be brief"}]}`:                                  brief,
		`{"messages":[{"role":"developer","content":[{"type":"text","text":"be\u0020brief"}]}]}`: brief,
	} {
		t.Run(body, func(t *testing.T) {
			r.post("/router/openai"+chatPath+"/?x=1", body)
			check(t, r.record(), want)
		})
	}
}

func TestCompressedReplies(t *testing.T) {
	type packer interface {
		io.WriteCloser
		Flush() error
	}
	for encoding, pack := range map[string]func(io.Writer) packer{
		"gzip":    func(w io.Writer) packer { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) packer { return zlib.NewWriter(w) },
		"br":      func(w io.Writer) packer { return brotli.NewWriter(w) },
		"zstd":    func(w io.Writer) packer { return must(zstd.NewWriter(w)) },
	} {
		for kind, parts := range map[string][]string{
			"text/event-stream": {content("a"), finish("stop"), usage(7, 2), done},
			"application/json": {
				`{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}],`,
				`"usage":{"prompt_tokens":7,"completion_tokens":2}}`,
			},
		} {
			t.Run(encoding+" "+kind, func(t *testing.T) {
				var packed strings.Builder
				z := pack(&packed)
				for _, part := range parts {
					io.WriteString(z, part)
					z.Flush()
				}
				z.Close()
				r := newRig(t, replying(packed.String(), "Content-Type", kind, "Content-Encoding", encoding))
				resp := must(r.send(chatPath, "{}", "Accept-Encoding", "gzip, br"))
				defer resp.Body.Close()
				if string(must(io.ReadAll(resp.Body))) != packed.String() ||
					resp.Header.Get("Content-Encoding") != encoding {
					t.Error("the body or its encoding changed")
				}
				check(t, r.record(),
					`{"outcome":"ok","prompt_tokens":7,"completion_tokens":2,"answer_chars":1,"unmeasured":null}`)
			})
		}
	}
	for _, encoding := range []string{"lzma", "gzip"} {
		r := newRig(t, replying("not what it claims to be", "Content-Encoding", encoding))
		if _, got := r.post(chatPath, "{}"); got != "not what it claims to be" {
			t.Errorf("got %q", got)
		}
		check(t, r.record(), `{"outcome":"ok","completion_tokens":null,"truncated":null,"unmeasured":"undecodable"}`)
	}
}

func TestALongReplyCostsNoMoreMemoryThanAShortOne(t *testing.T) {
	for path, c := range map[string]struct{ kind, start, piece string }{
		chatPath:         {"text/event-stream", "", content(strings.Repeat(" word", 40))},
		"/v1/embeddings": {"application/json", `{"data":[{"embedding":[`, strings.Repeat("0.12345,", 30)},
	} {
		heap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		reply := measure.NewReply(measure.ReadRequest(measure.Recognise(path, ""), []byte("{}"), nil),
			http.Header{"Content-Type": {c.kind}})
		reply.Write([]byte(c.start), 0)
		before := heap()
		for range 20_000 {
			reply.Write([]byte(c.piece), 0)
		}
		if kept := heap() - before; kept > 500_000 {
			t.Errorf("%s: %d bytes kept of a 4 MB text", path, kept)
		}
		runtime.KeepAlive(reply)
	}
}
