package main

import (
	byteorder "encoding/binary"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// ollama starts a real Ollama that has the model, not yet loaded.
func ollama(t testing.TB) string {
	t.Helper()
	base := "http://" + freeAddress()
	home := t.TempDir()
	p := start(t, ollamaCommand(t, base, home, "serve"))
	p.await(t, "Ollama is up", func() bool { return answers(base + "/api/version") })
	out, err := ollamaCommand(t, base, home, "create", "tinythink", "-f", tinythink("Modelfile")).CombinedOutput()
	if err != nil {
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
				check(t, rec,
					`{"api":%q,"outcome":"ok","stream":%v,"completion_source":"reported","completion_tokens":%s,
					"prompt_tokens":14,"truncated":%v,"answered":true,"context_window":2048}`,
					api.name, stream, own.Raw, limit == 60)
				check(t, rec, want)
			})
		}
	}
}

// embeddingModelfile writes the model with the pooling type by which Ollama knows one that embeds.
func embeddingModelfile(t *testing.T) string {
	const (
		entriesAt   = 16 // in a GGUF file's header
		headerSize  = 24
		typeUint32  = 4
		meanPooling = 1
		alignment   = 32
	)
	order := byteorder.LittleEndian
	entry := func(key string) []byte {
		named := append(order.AppendUint64(nil, uint64(len(key))), key...)
		return order.AppendUint32(order.AppendUint32(named, typeUint32), meanPooling)
	}
	added := entry("qwen3.pooling_type")
	// A second entry keeps the tensors aligned.
	filler := "general.filler"
	for (len(added)+len(entry(filler)))%alignment != 0 {
		filler += "r"
	}
	model := must(os.ReadFile(tinythink("tinythink.gguf")))
	order.PutUint64(model[entriesAt:], order.Uint64(model[entriesAt:])+2)
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"embed.gguf": slices.Concat(model[:headerSize], added, entry(filler), model[headerSize:]),
		"Modelfile":  []byte("FROM ./embed.gguf\nPARAMETER num_ctx 256\nPARAMETER num_thread 1\n"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "Modelfile")
}

func TestRealOllamaEmbeddings(t *testing.T) {
	u := newUser(t)
	direct := ollama(t)
	create := ollamaCommand(t, direct, t.TempDir(), "create", "embedder", "-f", embeddingModelfile(t))
	if out, err := create.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s := u.serve(direct)
	for _, path := range []string{"/api/embed", "/v1/embeddings"} {
		reply := post(t, s.base+path, `{"model":"embedder","input":["think 6","say 3"]}`, "X-Tacho-Client", path)
		rec := u.recordOf(t, path)
		own := last(reply, "prompt_eval_count", "usage.prompt_tokens").Int()
		check(t, rec, `{"api":"embeddings","outcome":"ok","prompt_tokens":%d,"completion_tokens":null}`, own)
		if loading := last(reply, "load_duration"); loading.Exists() {
			check(t, rec, `{"server_load_ms":[%g,%g]}`, loading.Float()/1e6-0.01, loading.Float()/1e6+0.01)
		}
	}
	long := fmt.Sprintf(`{"model":"embedder","truncate":false,"input":%q}`, strings.Repeat("think ", 3000))
	if _, _, err := call(http.MethodPost, s.base+"/api/embed", long, "X-Tacho-Client", "long"); err != nil {
		t.Fatal(err)
	}
	check(t, u.recordOf(t, "long"), `{"outcome":"rejected","error_kind":"context_overflow"}`)
}

func TestRealOllama(t *testing.T) {
	u := newUser(t)
	direct := ollama(t)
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
			want := post(t, direct+path, body)
			got := post(t, s.base+path, body, "X-Tacho-Client", path)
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
	t.Run("errors", func(t *testing.T) {
		for _, path := range []string{chatPath, "/api/chat", "/v1/messages"} {
			name := "missing " + path
			body := `{"model":"absent","max_tokens":5,"messages":[{"role":"user","content":"hi"}]}`
			if _, _, err := call(http.MethodPost, s.base+path, body, "X-Tacho-Client", name); err != nil {
				t.Fatal(err)
			}
			check(t, u.recordOf(t, name), `{"outcome":"rejected","error_kind":"model_missing"}`)
		}
	})
	t.Run("a window above the model's own", func(t *testing.T) {
		body := script("think 2 say 2", `"stream":false,"options":{"num_ctx":1000000}`)
		reply := post(t, s.base+"/api/chat", body, "X-Tacho-Client", "lowered")
		_, loaded := get(t, direct+"/api/ps")
		window := gjson.Get(loaded, "models.0.context_length").Int()
		loadMS := last(reply, "load_duration").Float() / 1e6
		if window >= 1000000 || loadMS == 0 {
			t.Fatalf("Ollama loaded a window of %d in %g ms", window, loadMS)
		}
		check(t, u.recordOf(t, "lowered"), `{"context_window":%d,"server_load_ms":[%g,%g]}`,
			window, loadMS-0.01, loadMS+0.01)
	})
	t.Run("hosts and origins", func(t *testing.T) {
		status, reply := get(t, s.base+"/api/tags", "Host", "llm.example")
		contains(t, reply, "allowed_hosts")
		if status != http.StatusForbidden {
			t.Errorf("a foreign Host got %d", status)
		}
		if status, _ := get(t, s.base+"/api/tags", "Origin", "https://app.example"); status != http.StatusForbidden {
			t.Errorf("a foreign Origin got %d", status)
		}
		s.awaitOutput(t, "OLLAMA_ORIGINS")
		other := newUser(t)
		other.env = append(other.env, "TACHO_ALLOWED_HOSTS=LLM.example")
		for _, base := range []string{
			other.serve(direct).base,
			newUser(t).serve(host(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))).base,
		} {
			if status, _ := get(t, base+"/api/tags", "Host", "llm.example:443"); status != http.StatusOK {
				t.Errorf("an allowed Host, or any before another server, got %d", status)
			}
		}
	})
}
