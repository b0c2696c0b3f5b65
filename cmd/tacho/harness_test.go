package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
)

// These tests use the built binary, as a user does.

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// program finds an outside program. Without it the test skips, or fails in CI.
func program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name)
	}
	return path
}

func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing; .ci/run should have installed it", what)
	}
	t.Skipf("%s is missing; .ci/run shows how to install it", what)
}

// A user is a folder in which tacho is run.
type user struct {
	t      testing.TB
	binary string
	dir    string
	env    []string
}

// newUser's tacho has the race detector if the tests have it, except in a benchmark.
func newUser(t testing.TB) *user {
	t.Helper()
	if _, benchmark := t.(*testing.B); benchmark {
		return newPlainUser(t)
	}
	return &user{t: t, binary: binary, dir: t.TempDir(), env: []string{"TZ=UTC", watchRaces(t)}}
}

// newPlainUser's tacho never has the race detector, which multiplies its memory and time.
func newPlainUser(t testing.TB) *user {
	t.Helper()
	return &user{t: t, binary: plainBinary(t), dir: t.TempDir(), env: []string{"TZ=UTC"}}
}

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) write(name, content string) {
	if err := os.WriteFile(u.path(name), []byte(content), 0o600); err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(u.binary, args...)
	cmd.Dir = u.dir
	cmd.Env = u.env
	return cmd
}

func (u *user) try(args ...string) (stdout, stderr string, status int) {
	cmd := u.command(args...)
	var out, errs strings.Builder
	cmd.Stdout = &out
	cmd.Stderr = &errs
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		u.t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (u *user) run(args ...string) string {
	u.t.Helper()
	out, errs, status := u.try(args...)
	if status != 0 {
		u.t.Fatalf("tacho %v: status %d\n%s", args, status, errs)
	}
	return out
}

// fails checks the exit status, and that the error has each of the words.
func (u *user) fails(args string, status int, words ...string) {
	u.t.Helper()
	_, errs, got := u.try(strings.Fields(args)...)
	if got != status {
		u.t.Errorf("tacho %s: status %d, want %d\n%s", args, got, status, errs)
	}
	contains(u.t, errs, words...)
}

func (u *user) report(args ...string) gjson.Result {
	u.t.Helper()
	return gjson.Parse(u.run(append([]string{"report", "--format", "json"}, args...)...))
}

func (u *user) records(args ...string) (records []gjson.Result) {
	u.t.Helper()
	for line := range strings.Lines(u.run(append([]string{"export"}, args...)...)) {
		records = append(records, gjson.Parse(line))
	}
	return records
}

// recordOf waits for the record of the request with that X-Tacho-Client.
func (u *user) recordOf(t testing.TB, client string) (found gjson.Result) {
	t.Helper()
	eventually(t, "a record of "+client, func() bool {
		for _, r := range u.records() {
			if r.Get("client").Str == client {
				found = r
			}
		}
		return found.Exists()
	})
	return found
}

func contains(t testing.TB, text string, words ...string) {
	t.Helper()
	// Wrapping may have broken a phrase.
	flat := strings.Join(strings.Fields(text), " ")
	for _, word := range words {
		if !strings.Contains(flat, word) {
			t.Errorf("%q is not in:\n%s", word, text)
		}
	}
}

// check compares doc with want, a JSON object of paths and values in which a list
// of two numbers is an inclusive range.
func check(t testing.TB, doc gjson.Result, want string, args ...any) {
	t.Helper()
	want = fmt.Sprintf(want, args...)
	if !json.Valid([]byte(want)) {
		t.Fatalf("not JSON: %s", want)
	}
	for path, w := range gjson.Parse(want).Map() {
		got := doc.Get(path)
		holds := got.Exists() && got.Type == w.Type && got.String() == w.String()
		if w.IsArray() {
			holds = got.Type == gjson.Number && w.Get("0").Num <= got.Num && got.Num <= w.Get("1").Num
		}
		if !holds {
			t.Errorf("%s = %s, want %s", path, got.Raw, w.Raw)
		}
	}
}

// A process is a program running in the background.
type process struct {
	*exec.Cmd
	exited chan struct{}
	mu     sync.Mutex
	out    bytes.Buffer
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(b)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.String()
}

func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{Cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout = p
	cmd.Stderr = p
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { cmd.Wait(); close(p.exited) }()
	t.Cleanup(func() {
		p.stop()
		out := p.output()
		checkOutputForRaces(t, out)
		if t.Failed() {
			t.Logf("%s said:\n%s", filepath.Base(cmd.Path), out[max(0, len(out)-3000):])
		}
	})
	return p
}

func (p *process) stop() (status int) { return p.signal(syscall.SIGTERM) }

func (p *process) signal(s os.Signal) (status int) {
	p.Process.Signal(s)
	select {
	case <-p.exited:
	case <-time.After(time.Minute):
		p.Process.Kill()
		<-p.exited
	}
	return p.ProcessState.ExitCode()
}

func (p *process) await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	eventually(t, what, func() bool {
		select {
		case <-p.exited:
			if !holds() {
				t.Fatalf("it exited before: %s", what)
			}
		default:
		}
		return holds()
	})
}

func (p *process) awaitOutput(t testing.TB, text string) {
	t.Helper()
	p.await(t, "it says "+text, func() bool { return strings.Contains(p.output(), text) })
}

// A serving is a running `tacho serve`.
type serving struct {
	*process
	base  string   // the first upstream's
	bases []string // without /v1
	ui    string
}

func (u *user) serve(upstream string, args ...string) *serving {
	u.t.Helper()
	return startServing(u.t, u.serveCommand(upstream, args...))
}

func (u *user) serveCommand(upstream string, args ...string) *exec.Cmd {
	if upstream != "" {
		args = append([]string{"--upstream", upstream, "--listen", "127.0.0.1:0"}, args...)
	}
	return u.command(append([]string{"serve", "--ui-listen", "127.0.0.1:0"}, args...)...)
}

func startServing(t testing.TB, cmd *exec.Cmd) *serving {
	t.Helper()
	s := &serving{process: start(t, cmd)}
	s.awaitOutput(t, "Database: ")
	for _, m := range regexp.MustCompile(`Base URL for clients: (\S+)/v1`).FindAllStringSubmatch(s.output(), -1) {
		s.bases = append(s.bases, m[1])
		s.base = s.bases[0]
	}
	if m := regexp.MustCompile(`Web UI: (\S+)`).FindStringSubmatch(s.output()); m != nil {
		s.ui = m[1]
	}
	return s
}

func simulate(t testing.TB, opts proxytest.Options) (*proxytest.Server, string) {
	sim := proxytest.New(opts)
	return sim, host(t, sim)
}

func host(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

func freeAddress() string {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	defer ln.Close()
	return ln.Addr().String()
}

const chatPath = "/v1/chat/completions"

// script is a chat request. extra is more JSON fields.
func script(text, extra string) string {
	if extra != "" {
		extra = "," + extra
	}
	return fmt.Sprintf(`{"model":"tinythink","temperature":0,"messages":[{"role":"user","content":%q}]%s}`, text, extra)
}

// call sends a request. header holds names and values in turn.
func call(method, url, body string, header ...string) (status int, reply string, err error) {
	req := must(http.NewRequest(method, url, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	if name := req.Header.Get("Host"); name != "" {
		req.Host = name
	}
	resp, err := (&http.Client{Timeout: 2 * time.Minute}).Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(got), err
}

// post returns the body of a successful reply.
func post(t testing.TB, url, body string, header ...string) string {
	t.Helper()
	status, reply, err := call(http.MethodPost, url, body, header...)
	if err != nil || status != http.StatusOK {
		t.Errorf("POST %s: %d %v %s", url, status, err, reply)
	}
	return reply
}

func get(t testing.TB, url string, header ...string) (status int, reply string) {
	t.Helper()
	status, reply, err := call(http.MethodGet, url, "", header...)
	if err != nil {
		t.Fatal(err)
	}
	return status, reply
}

func answers(url string) bool {
	status, _, err := call(http.MethodGet, url, "")
	return err == nil && status == http.StatusOK
}
