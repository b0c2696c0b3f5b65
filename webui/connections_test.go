package webui

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func startOn(t *testing.T, ln net.Listener, opts Options) *Server {
	opts.AllowsHost = func(string) bool { return true }
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	s := Start(ln, opts)
	t.Cleanup(s.Stop)
	return s
}

func dial(t *testing.T, s *Server) net.Conn {
	conn := must(net.Dial("tcp", s.ln.Addr().String()))
	t.Cleanup(func() { conn.Close() })
	return conn
}

// ask returns once the reply's head has come.
func ask(conn net.Conn, path string) *http.Response {
	must(io.WriteString(conn, "GET "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n"))
	return must(http.ReadResponse(bufio.NewReader(conn), nil))
}

func bodyOf(resp *http.Response) string { return string(must(io.ReadAll(resp.Body))) }

func TestDrainFinishesWhatWasAccepted(t *testing.T) {
	t.Parallel()
	entered, release := make(chan struct{}), make(chan struct{})
	s := startOn(t, listen(), Options{Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(entered)
		<-release
		io.WriteString(w, "whole")
	})})
	fresh, kept, silent, busy := dial(t, s), dial(t, s), dial(t, s), dial(t, s)
	bodyOf(ask(kept, "/healthz"))
	bodyOf(ask(silent, "/healthz"))
	slow := make(chan *http.Response)
	go func() { slow <- ask(busy, "/metrics") }()
	<-entered

	drained := make(chan struct{})
	go func() {
		s.Drain(t.Context())
		close(drained)
	}()
	<-s.done
	for name, conn := range map[string]net.Conn{"new": fresh, "idle": kept} {
		if resp := ask(conn, "/healthz"); resp.StatusCode != http.StatusOK || !resp.Close {
			t.Errorf("on a connection that was %s: status %d, closing %v", name, resp.StatusCode, resp.Close)
		}
	}
	if _, err := silent.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("a silent connection ended with %v", err)
	}
	select {
	case <-drained:
		t.Error("Drain returned with a reply in progress")
	default:
	}
	close(release)
	if resp := <-slow; bodyOf(resp) != "whole" || !resp.Close {
		t.Errorf("the reply in progress: status %d, closing %v", resp.StatusCode, resp.Close)
	}
	<-drained
}

func TestDrainAndStopComeInAnyOrder(t *testing.T) {
	for range 10 {
		startOn(t, listen(), Options{}).Drain(t.Context())
		s := startOn(t, listen(), Options{})
		s.Stop()
		s.Drain(t.Context())
	}
	s := startOn(t, listen(), Options{})
	conn := dial(t, s)
	bodyOf(ask(conn, "/healthz"))
	ended, end := context.WithCancel(t.Context())
	end()
	s.Drain(ended)
	go s.Stop()
	s.Drain(t.Context())
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the connection is still in use")
	}
}

type exhaustedListener struct {
	net.Listener
	accepts atomic.Int32
}

func (l *exhaustedListener) Accept() (net.Conn, error) {
	if l.accepts.Add(1) <= 2 {
		return nil, &net.OpError{Op: "accept", Err: syscall.EMFILE}
	}
	return l.Listener.Accept()
}

func TestTheUIOutlastsALackOfDescriptors(t *testing.T) {
	s := startOn(t, &exhaustedListener{Listener: listen()}, Options{})
	if resp := ask(dial(t, s), "/healthz"); resp.StatusCode != http.StatusOK {
		t.Errorf("status %d", resp.StatusCode)
	}
}
