package main

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	uploadBytes  = 2e9
	largeReplies = 50
	// maxPeakMB is the memory that tacho must stay under in each case.
	maxPeakMB = 120
)

// bulkReplies are unstreamed replies of 11 MB, by what their bulk is.
var bulkReplies = sync.OnceValue(func() map[string][]byte {
	const reply = `{"choices":[{"message":{"content":"%s"},"logprobs":{"content":[%s{}]},"finish_reason":"stop"}],` +
		`"usage":{"prompt_tokens":3,"completion_tokens":8000}}`
	const logprob = `{"token":"tok","logprob":-0.12345,"bytes":[116,111,107]},`
	logprobs := strings.Repeat(logprob, 11_000_000/len(logprob))
	return map[string][]byte{
		"logprobs": fmt.Appendf(nil, reply, strings.Repeat("tok ", 8000), logprobs),
		"text":     fmt.Appendf(nil, reply, strings.Repeat("tok ", 11_000_000/4), ""),
	}
})

// serveBulk answers with the reply that the query names, or else with the body's size.
func serveBulk(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body) // the client checks the size
	reply, ok := bulkReplies()[r.URL.RawQuery]
	if !ok {
		reply = strconv.AppendInt(nil, size, 10)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	_, _ = w.Write(reply) // the client checks this too
}

// runBulk starts tacho afresh for each case, as a peak never falls.
func runBulk() (err error) {
	l, err := newLab(false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	plain := l.tacho.command
	l.tacho.command = func(addr string) *exec.Cmd {
		command := plain(addr)
		command.Env = append(os.Environ(), "TACHO_MAX_BODY=16MiB", "TACHO_MAX_BUFFERED=32MiB")
		return command
	}
	var missed error
	for _, c := range []struct {
		name string
		load func() error
	}{
		{name: "A 2 GB upload", load: l.tacho.upload},
		{name: "50 replies of 11 MB of logprobs", load: func() error { return l.tacho.fetchLarge("logprobs") }},
		{name: "50 replies of 11 MB of text", load: func() error { return l.tacho.fetchLarge("text") }},
	} {
		l.tacho.stop()
		if err := l.tacho.start(); err != nil {
			return err
		}
		if err := c.load(); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		peak, err := l.tacho.peakMB()
		if err != nil {
			return err
		}
		fmt.Printf("%s: at most %.0f MB\n", c.name, peak)
		if peak >= maxPeakMB {
			missed = fmt.Errorf("tacho took over %d MB", maxPeakMB)
		}
	}
	return missed
}

// filler is an endless body, of whatever the reader's buffer held.
type filler struct{}

func (filler) Read(p []byte) (int, error) { return len(p), nil }

func (c *contender) upload() error {
	return c.exchange("/bulk/api/blobs", io.LimitReader(filler{}, uploadBytes), strconv.AppendInt(nil, uploadBytes, 10))
}

func (c *contender) fetchLarge(kind string) error {
	var group errgroup.Group
	for range largeReplies {
		group.Go(func() error {
			return c.exchange("/bulk/v1/chat/completions?"+kind, strings.NewReader("{}"), bulkReplies()[kind])
		})
	}
	return group.Wait()
}

// exchange posts body, and checks the reply without holding it.
func (c *contender) exchange(path string, body io.Reader, want []byte) error {
	resp, err := http.Post("http://"+c.addr+path, "application/json", body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, resp.Body); err != nil {
		return err
	}
	if sum.Sum32() != crc32.ChecksumIEEE(want) {
		return fmt.Errorf("a wrong reply, with status %d", resp.StatusCode)
	}
	return nil
}

// peakMB is the most resident memory that the contender has had.
func (c *contender) peakMB() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.process.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, line, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kib float64
	_, err = fmt.Sscan(string(line), &kib)
	return kib * 1024 / 1e6, err
}
