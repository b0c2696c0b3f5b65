package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/tidwall/gjson"
)

// ollama starts a real Ollama that has the model, not yet loaded.
func ollama(t testing.TB) string {
	t.Helper()
	base, home := "http://"+freeAddress(), t.TempDir()
	p := start(t, ollamaCommand(t, base, home, "serve"))
	p.await(t, "Ollama is up", func() bool { return answers(base + "/api/version") })
	if out, err := ollamaCommand(t, base, home, "create", "tinythink", "-f", tinythink("Modelfile")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return base
}

func ollamaCommand(t testing.TB, base, home string, args ...string) *exec.Cmd {
	cmd := exec.Command(program(t, "ollama"), args...)
	// Ollama 0.24 can lose a slot for good when a client leaves a stream, so it gets
	// more slots than any test has clients that leave.
	cmd.Env = append(os.Environ(), "OLLAMA_HOST="+base, "OLLAMA_NO_CLOUD=1", "OLLAMA_NUM_PARALLEL=8", "HOME="+home)
	return cmd
}

// A realAPI is a request with places for a script and a cap, and where the
// server's own count stands in its reply.
type realAPI struct{ name, path, fields, count string }

const userMessage = `"messages":[{"role":"user","content":%q}]`

func sharedAPIs() []realAPI {
	return []realAPI{
		{"chat", chatPath, userMessage + `,"max_tokens":%d`, "usage.completion_tokens"},
		{"responses", "/v1/responses", `"input":%q,"max_output_tokens":%d`, "usage.output_tokens"},
		{"messages", "/v1/messages", userMessage + `,"max_tokens":%d`, "usage.output_tokens"},
	}
}

func (api realAPI) body(text string, limit int, stream bool) string {
	return fmt.Sprintf(`{"model":"tinythink","temperature":0,"stream":%v,`+api.fields+"}", stream, text, limit)
}

// checkAPI compares tacho's records with what the server says when asked directly.
func checkAPI(t *testing.T, u *user, direct, through string, api realAPI, want string) {
	for text, limit := range map[string]int{"think 6 say 3": 300, "think 3 say 9": 60} {
		for _, stream := range []bool{false, true} {
			name := fmt.Sprint(api.name, " ", limit, " ", stream)
			t.Run(name, func(t *testing.T) {
				reply := post(t, through+api.path, api.body(text, limit, stream), "X-Tacho-Client", name)
				own := last(reply, api.count, "response."+api.count, "timings.predicted_n")
				if !own.Exists() {
					own = last(post(t, direct+api.path, api.body(text, limit, false)), api.count)
				}
				rec := u.recordOf(t, name)
				check(t, rec, `{"api":%q,"outcome":"ok","stream":%v,"completion_source":"reported","completion_tokens":%s,
					"prompt_tokens":14,"truncated":%v,"answered":true,"context_window":2048}`, api.name, stream, own.Raw, limit == 60)
				check(t, rec, want)
			})
		}
	}
}

func TestRealOllama(t *testing.T) {
	u, direct := newUser(t), ollama(t)
	s := u.serve(direct, "--config", os.DevNull)
	contains(t, s.output(), "Server: ollama 0.", "added to streams that lack it")
	if _, loaded := get(t, direct+"/api/ps"); gjson.Get(loaded, "models.#").Int() != 0 {
		t.Errorf("probing loaded %s", loaded)
	}
	const options = `,"options":{"temperature":0,"num_predict":%d}`
	for _, api := range append(sharedAPIs(),
		realAPI{"completions", "/v1/completions", `"prompt":%q,"max_tokens":%d`, "usage.completion_tokens"},
		realAPI{"ollama_chat", "/api/chat", userMessage + options, "eval_count"},
		realAPI{"ollama_generate", "/api/generate", `"prompt":%q` + options, "eval_count"}) {
		checkAPI(t, u, direct, s.base, api, `{"runtime":"ollama"}`)
	}

	t.Run("the client sees the same events", func(t *testing.T) {
		varying := regexp.MustCompile(`"id":"[^"]*"|"created":\d+`)
		for path, body := range map[string]string{chatPath: script("think 2 say 2", `"stream":true`),
			"/v1/completions": `{"model":"tinythink","temperature":0,"stream":true,"prompt":"think 2 say 2"}`} {
			want, got := post(t, direct+path, body), post(t, s.base+path, body, "X-Tacho-Client", path)
			if varying.ReplaceAllString(got, "") != varying.ReplaceAllString(want, "") {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
			check(t, u.recordOf(t, path), `{"usage_injected":true,"completion_source":"reported"}`)
		}
	})
	t.Run("a cap that it ignores", func(t *testing.T) {
		post(t, s.base+chatPath, script("think 6 say 3", `"max_completion_tokens":20`), "X-Tacho-Client", "ignored")
		check(t, u.recordOf(t, "ignored"), `{"max_tokens":20,"completion_tokens":[70,110],"truncated":false}`)
	})
	t.Run("hosts and origins", func(t *testing.T) {
		status, reply := get(t, s.base+"/api/tags", "Host", "llm.example")
		if contains(t, reply, "allowed_hosts"); status != http.StatusForbidden {
			t.Errorf("a foreign Host got %d", status)
		}
		if status, _ := get(t, s.base+"/api/tags", "Origin", "https://app.example"); status != http.StatusForbidden {
			t.Errorf("a foreign Origin got %d", status)
		}
		s.awaitOutput(t, "OLLAMA_ORIGINS")
		other := newUser(t)
		other.env = append(other.env, "TACHO_ALLOWED_HOSTS=LLM.example")
		for _, base := range []string{other.serve(direct).base, newUser(t).serve(host(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))).base} {
			if status, _ := get(t, base+"/api/tags", "Host", "llm.example:443"); status != http.StatusOK {
				t.Errorf("an allowed Host, or any before another server, got %d", status)
			}
		}
	})
}
