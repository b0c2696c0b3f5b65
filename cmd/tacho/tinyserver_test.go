//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// vLLM and SGLang run in the tests as their makers publish them, but for the GPU. The NumPy worker that stands in
// for it writes down the ids that it samples, and realserver_test.go judges tacho's records by those.

// Ids in tinythink's vocabulary.
const (
	endOfTurnID  = 507
	openThinkID  = 508
	closeThinkID = 509
	openToolID   = 510
)

// tinyServerKey is the key that clients send, and so the one to give a server that is to want one.
const tinyServerKey = "tiny-key"

// A tinyServer is a real vLLM or SGLang that serves tinythink. Its truths need one request at a time.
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
	return startTinyWith(t, nil, name, readyPath, args...)
}

// startTinyWith is startTiny with more environment variables.
func startTinyWith(t testing.TB, env []string, name, readyPath string, args ...string) *tinyServer {
	t.Helper()
	path := program(t, name)
	// t.TempDir can be too long a place for a Unix socket.
	folder := must(os.MkdirTemp("", name))
	t.Cleanup(func() { os.RemoveAll(folder) })
	address := freeAddress()
	_, port, _ := net.SplitHostPort(address)
	s := &tinyServer{url: "http://" + address, truthFile: filepath.Join(folder, "truth.jsonl")}

	cmd := exec.Command(path, append([]string{"--port", port}, args...)...)
	cmd.Env = append(slices.Concat(os.Environ(), env),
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

// freezeEngine stops the server's children. Its HTTP front end goes on answering, as when a real engine hangs.
func (s *tinyServer) freezeEngine() (thaw func()) {
	pid := s.Process.Pid
	syscall.Kill(-pid, syscall.SIGSTOP)
	syscall.Kill(pid, syscall.SIGCONT)
	return func() { syscall.Kill(-pid, syscall.SIGCONT) }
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
