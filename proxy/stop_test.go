package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

func (r *rig) connections() int {
	r.listener.mu.Lock()
	defer r.listener.mu.Unlock()
	return len(r.listener.open)
}

// stopping runs Drain or Shutdown, and returns once the port is closed.
func (r *rig) stopping(ctx context.Context, stop func(context.Context)) (returned <-chan struct{}) {
	ended := make(chan struct{})
	go func() {
		stop(ctx)
		close(ended)
	}()
	eventually(r.t, "the port closes", func() bool {
		conn, err := net.Dial("tcp", r.addr)
		return err != nil || conn.Close() != nil
	})
	return ended
}

func stillRunning(t *testing.T, returned <-chan struct{}) {
	t.Helper()
	select {
	case <-returned:
		t.Fatal("it returned while a connection was open")
	default:
	}
}

func TestDrainCutsNothing(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		if req.URL.Path == chatPath {
			flush(w, content("a"))
			<-release
			flush(w, finish("stop")+done)
		}
	}))
	request := rawPost("/x", "{}")
	stream := must(r.send(chatPath, script("", streamed)))
	defer stream.Body.Close()
	unused := r.dial("")
	begun := r.dial(request[:9])
	reused := r.dial(request)
	reused.reply()
	idle := r.dial(request)
	idle.reply()
	eventually(t, "all are accepted", func() bool { return r.connections() == 5 })

	start := time.Now()
	drained := r.stopping(t.Context(), r.Drain)
	lastRequest := func(conn rawConn, text string) {
		t.Helper()
		io.WriteString(conn, text)
		if resp, _ := conn.reply(); resp.StatusCode != http.StatusOK || !resp.Close {
			t.Errorf("status %d, Connection: close is %v", resp.StatusCode, resp.Close)
		}
	}
	lastRequest(unused, request)
	lastRequest(reused, request)
	if _, err := idle.ReadByte(); !errors.Is(err, io.EOF) || time.Since(start) < drainIdle {
		t.Errorf("an idle connection ended after %v with %v", time.Since(start), err)
	}
	lastRequest(begun, request[9:])
	stillRunning(t, drained)

	close(release)
	if got, err := io.ReadAll(stream.Body); err != nil || !strings.HasSuffix(string(got), done) {
		t.Errorf("got %q, %v", got, err)
	}
	r.client.CloseIdleConnections()
	receive(t, drained)
	check(t, r.record(), `{"outcome":"ok"}`)
}

func TestShutdownEndsADrain(t *testing.T) {
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		flush(w, content("a"))
		<-req.Context().Done()
	}))
	stream := must(r.send(chatPath, script("", streamed)))
	defer stream.Body.Close()
	drained := r.stopping(t.Context(), r.Drain)
	r.stopNow()
	receive(t, drained)
	check(t, r.record(), `{"outcome":"shutdown"}`)
}

func TestADrainingProxyStopsSamplingAndStillCountsTokens(t *testing.T) {
	r := newRig(t, proxytest.New(proxytest.Options{Runtime: record.VLLM}))
	samples := func() int {
		r.sink.mu.Lock()
		defer r.sink.mu.Unlock()
		return len(r.sink.samples)
	}
	r.prober.Await(t.Context())
	conn := r.dial("")
	eventually(t, "it is accepted", func() bool { return r.connections() == 1 })
	drained := r.stopping(t.Context(), r.Drain)
	eventually(t, "the last reading is taken", func() bool { return samples() == 1 })

	io.WriteString(conn, rawPost(chatPath, script("think 7 say 3", withUsage)))
	conn.reply()
	check(t, r.record(), `{"reasoning_tokens":9,"reasoning_source":"tokenized"}`) // with its two tags
	receive(t, drained)
	r.stopNow()
	if n := samples(); n != 1 {
		t.Errorf("%d samples", n)
	}
}

func TestWaitingClientsGetThe503ThatIsRecorded(t *testing.T) {
	const clients = 60
	r := newRig(t, posts(func(_ http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	}))
	var waiting []rawConn
	for range clients {
		waiting = append(waiting, r.dial(rawPost(chatPath, "{}")))
	}
	eventually(t, "all are in flight", func() bool { return r.InFlight() == clients })
	r.stopNow()
	for _, conn := range waiting {
		if resp, _ := conn.reply(); resp.StatusCode != http.StatusServiceUnavailable {
			t.Error(resp.Status)
		}
		check(t, r.record(), `{"outcome":"shutdown","status":503}`)
	}
}
