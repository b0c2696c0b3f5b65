package main

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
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
		if line = strings.TrimPrefix(line, "data: "); strings.HasPrefix(line, "{") {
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
		{"finished", "think 6 say 3", "null", `{"truncated":false,"answered":true,"finish_reason":"stop","reasoning_tokens":[52,62]}`},
		{"cut", "think 3 say 9", "60", `{"truncated":true,"truncated_by":"request_cap","answered":true,"reasoning_tokens":[27,33]}`},
		{"cut while thinking", "think forever", "50", `{"truncated":true,"truncated_by":"request_cap","answered":false,"reasoning_tokens":50}`},
	} {
		own := gjson.Get(post(t, direct+chatPath, script(c.text, `"max_tokens":`+c.limit)), "usage")
		for _, stream := range []bool{false, true} {
			name := fmt.Sprint(c.name, " ", stream)
			t.Run(name, func(t *testing.T) {
				reply := post(t, s.base+chatPath, script(c.text, fmt.Sprintf(`"max_tokens":%s,"stream":%v`, c.limit, stream)), "X-Tacho-Client", name)
				rec := u.recordOf(t, name)
				check(t, rec, c.want)
				check(t, rec, `{"outcome":"ok","stream":%v,"completion_source":"reported","prompt_tokens":%s,"completion_tokens":%s,"server_decode_ms":%s}`,
					stream, own.Get("prompt_tokens").Raw, own.Get("completion_tokens").Raw, last(reply, "timings.predicted_ms").Raw)
			})
		}
	}
	contains(t, u.run("report"), "Answers cut 66.7% 4 of 6", "2 before any answer")
}
