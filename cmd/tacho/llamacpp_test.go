package main

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

func tinythink(file string) string { return must(filepath.Abs("../../testdata/tinythink/" + file)) }

// llamaCpp starts a real llama-server.
func llamaCpp(t testing.TB, args ...string) string {
	t.Helper()
	address := freeAddress()
	_, port, _ := net.SplitHostPort(address)
	p := start(t, exec.Command(program(t, "llama-server"), append([]string{"-m", tinythink("tinythink.gguf"),
		"--host", "127.0.0.1", "--port", port, "-t", "1", "-np", "4", "-c", "8192", "--metrics"}, args...)...))
	p.await(t, "llama-server is up", func() bool { return answers("http://" + address + "/health") })
	return "http://" + address
}

// documents returns the JSON documents of a reply, streamed or not.
func documents(reply string) (docs []gjson.Result) {
	for line := range strings.Lines(reply) {
		line = strings.TrimPrefix(line, "data: ")
		if strings.HasPrefix(line, "{") {
			docs = append(docs, gjson.Parse(line))
		}
	}
	return docs
}

// last returns the last value that a reply gave at any of the paths.
func last(reply string, paths ...string) (value gjson.Result) {
	for _, doc := range documents(reply) {
		for _, path := range paths {
			if v := doc.Get(path); v.Exists() {
				value = v
			}
		}
	}
	return value
}

func TestRealLlamaCppChat(t *testing.T) {
	u := newUser(t)
	direct := llamaCpp(t)
	s := u.serve(direct)
	for _, c := range []struct{ name, text, limit, want string }{
		{
			name:  "finished",
			text:  "think 6 say 3",
			limit: "null",
			want:  `{"truncated":false,"answered":true,"finish_reason":"stop","reasoning_tokens":[52,62]}`,
		},
		{
			name:  "cut",
			text:  "think 3 say 9",
			limit: "60",
			want:  `{"truncated":true,"truncated_by":"request_cap","answered":true,"reasoning_tokens":[27,33]}`,
		},
		{
			name:  "cut while thinking",
			text:  "think forever",
			limit: "50",
			want:  `{"truncated":true,"truncated_by":"request_cap","answered":false,"reasoning_tokens":50}`,
		},
	} {
		own := gjson.Get(post(t, direct+chatPath, script(c.text, `"max_tokens":`+c.limit)), "usage")
		for _, stream := range []bool{false, true} {
			name := fmt.Sprint(c.name, " ", stream)
			t.Run(name, func(t *testing.T) {
				reply := post(t, s.base+chatPath,
					script(c.text, fmt.Sprintf(`"max_tokens":%s,"stream":%v`, c.limit, stream)), "X-Tacho-Client", name)
				rec := u.recordOf(t, name)
				check(t, rec, c.want)
				check(t, rec,
					`{"outcome":"ok","stream":%v,"completion_source":"reported","prompt_tokens":%s,`+
						`"completion_tokens":%s,"server_decode_ms":%s}`,
					stream, own.Get("prompt_tokens").Raw, own.Get("completion_tokens").Raw,
					last(reply, "timings.predicted_ms").Raw)
			})
		}
	}
	contains(t, u.run("report"), "Answers cut 66.7% 4 of 6", "2 before any answer")
}

func TestRealLlamaCppAPIs(t *testing.T) {
	u := newUser(t)
	direct := llamaCpp(t)
	s := u.serve(direct)
	contains(t, s.output(), "Server: llama.cpp b", "never added")
	const prompt = `"prompt":"<|im_start|>user\n%s<|im_end|>\n<|im_start|>assistant\n"`
	for _, api := range append(sharedAPIs(),
		realAPI{"completions", "/v1/completions", prompt + `,"max_tokens":%d`, "usage.completion_tokens"},
		realAPI{"llamacpp_completion", "/completion", prompt + `,"n_predict":%d`, "tokens_predicted"}) {
		checkAPI(t, u, direct, s.base, api, `{"runtime":"llama.cpp","reasoning_source":"tokenized"}`)
	}

	closer := gjson.Get(post(t, direct+"/tokenize", `{"content":"</think>"}`), "tokens.0").Int()
	estimating := newUser(t)
	// Told that it is Ollama, tacho asks no tokenizer.
	estimating.write("tacho.toml", "[[upstream]]\nruntime = 'ollama'")
	blind := estimating.serve(direct, "--config", "tacho.toml")
	for _, text := range []string{
		"think 6 say 3",
		"think 15 say 8",
		"think 5 say 2 in korean",
		"think 3 say 6 in korean",
	} {
		request := fmt.Sprintf(`{"temperature":0,"return_tokens":true,`+prompt+"}", text)
		ids := gjson.Get(post(t, direct+"/completion", request), "tokens").Array()
		truth := float64(slices.IndexFunc(ids, func(id gjson.Result) bool { return id.Int() == closer }) + 1)
		for _, stream := range []bool{false, true} {
			name := fmt.Sprint(text, stream)
			body := script(text, fmt.Sprintf(`"stream":%v`, stream))
			post(t, s.base+chatPath, body, "X-Tacho-Client", name)
			check(t, u.recordOf(t, name), `{"reasoning_source":"tokenized","reasoning_tokens":[%g,%g]}`,
				truth-4, truth+4)
			post(t, blind.base+chatPath, body, "X-Tacho-Client", name)
			estimate := estimating.recordOf(t, name)
			check(t, estimate, `{"reasoning_source":"estimated","reasoning_tokens":[%g,%g]}`, truth*0.9, truth*1.1)
			t.Logf("%s: generated %g, tokenized %s, estimated %s", name, truth,
				u.recordOf(t, name).Get("reasoning_tokens"), estimate.Get("reasoning_tokens"))
		}
	}
}

func TestRealLlamaCppEmbeddings(t *testing.T) {
	u := newUser(t)
	s := u.serve(llamaCpp(t, "--embeddings", "--pooling", "mean"))
	reply := post(t, s.base+"/v1/embeddings", `{"input":["think 6","say 3"]}`, "X-Tacho-Client", "e")
	check(t, u.recordOf(t, "e"), `{"api":"embeddings","outcome":"ok","prompt_tokens":%s}`,
		last(reply, "usage.prompt_tokens").Raw)
}

func TestRealLlamaCppInfill(t *testing.T) {
	// The model has no tokens for filling in, so it is lent three of its other special ones.
	const lent = "tokenizer.ggml.fim_pre_token_id=int:508,tokenizer.ggml.fim_suf_token_id=int:509," +
		"tokenizer.ggml.fim_mid_token_id=int:510"
	u := newUser(t)
	s := u.serve(llamaCpp(t, "--override-kv", lent))
	for _, stream := range []bool{false, true} {
		name := fmt.Sprint("infill ", stream)
		body := fmt.Sprintf(`{"input_prefix":"think 6","input_suffix":"say 3","n_predict":20,"ignore_eos":true,
			"grammar":"root ::= [a-z ]+","stream":%v}`, stream)
		reply := post(t, s.base+"/infill", body, "X-Tacho-Client", name)
		check(t, u.recordOf(t, name), `{"api":"llamacpp_completion","outcome":"ok","stream":%v,"prompt_tokens":%d,
			"completion_tokens":20,"truncated_by":"request_cap"}`, stream, last(reply, "tokens_evaluated").Int())
	}
}

func TestRealLlamaCppReranking(t *testing.T) {
	u := newUser(t)
	s := u.serve(llamaCpp(t, "--reranking"))
	for _, path := range []string{"/v1/rerank", "/reranking"} {
		reply := post(t, s.base+path, `{"query":"think","documents":["think 6","say 3"]}`, "X-Tacho-Client", path)
		check(t, u.recordOf(t, path), `{"api":"rerank","outcome":"ok","prompt_tokens":%d}`,
			last(reply, "usage.prompt_tokens").Int())
	}
}

func TestRealLlamaCppErrors(t *testing.T) {
	u := newUser(t)
	s := u.serve(llamaCpp(t, "--api-key", "secret"))
	long := strings.Repeat("think ", 3000)
	for _, api := range sharedAPIs() {
		for _, stream := range []bool{false, true} {
			for key, want := range map[string]string{"secret": "context_overflow", "wrong": "auth"} {
				name := fmt.Sprint(api.name, stream, key)
				header := []string{"X-Tacho-Client", name, "Authorization", "Bearer " + key}
				_, _, err := call(http.MethodPost, s.base+api.path, api.body(long, 5, stream), header...)
				if err != nil {
					t.Fatal(err)
				}
				check(t, u.recordOf(t, name), `{"error_kind":%q}`, want)
			}
		}
	}
}

func TestRealLlamaCppDropsItsConnectionAfterEachStream(t *testing.T) {
	s := newUser(t).serve(llamaCpp(t))
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 25 {
				post(t, s.base+chatPath, script("hi", `"stream":true,"max_tokens":2`))
			}
		})
	}
	clients.Wait()
}
