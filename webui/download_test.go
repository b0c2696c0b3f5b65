package webui

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tacho/store"
	"tacho/store/record"
)

type scan func(visit func(*record.Request) error) error

// A scriptedSource is an empty database, but for its requests.
type scriptedSource struct {
	Source
	scan scan
}

func (s scriptedSource) Requests(
	_ context.Context, span record.Span, visit func(*record.Request) error, _ ...string,
) error {
	if !span.Contains(largeRequest().StartedAt) {
		return nil
	}
	return s.scan(visit)
}

// largeRequest fills a download's buffer.
func largeRequest() *record.Request {
	return &record.Request{ID: strings.Repeat("x", 1<<16), StartedAt: time.Now().Add(-time.Hour)}
}

func scripted(t *testing.T, scan scan) Options {
	db := must(store.Create(t.Context(), filepath.Join(t.TempDir(), "t.db")))
	t.Cleanup(func() { db.Close() })
	return Options{Open: func(context.Context) (Source, func(), error) {
		return scriptedSource{Source: db, scan: scan}, func() {}, nil
	}}
}

func TestPausedDownloadsHoldUpNoOtherAndAreBounded(t *testing.T) {
	s := startOn(t, listen(), scripted(t, func(visit func(*record.Request) error) (err error) {
		endless := largeRequest()
		for err == nil {
			err = visit(endless)
		}
		return err
	}))
	for i := range maxDownloads {
		if status := ask(dial(t, s), "/export").StatusCode; status != http.StatusOK {
			t.Fatalf("download %d: status %d", i, status)
		}
	}
	resp := ask(dial(t, s), "/export")
	if resp.StatusCode != http.StatusServiceUnavailable || resp.Header.Get("Retry-After") == "" {
		t.Errorf("one too many: status %d, %v", resp.StatusCode, resp.Header)
	}
	if status := ask(dial(t, s), "/api/requests?to=2001-01-01").StatusCode; status != http.StatusOK {
		t.Errorf("a listing: status %d", status)
	}
	s.conns.closeAll()
	if err := s.downloads.Acquire(t.Context(), maxDownloads); err != nil {
		t.Error(err)
	}
}

func TestAFailedDownloadDoesNotLookComplete(t *testing.T) {
	fail := make(chan struct{})
	s := startOn(t, listen(), scripted(t, func(visit func(*record.Request) error) error {
		visit(largeRequest())
		<-fail
		return errors.New("the disk failed")
	}))
	for _, version := range []string{"HTTP/1.1", "HTTP/1.0"} {
		conn := dial(t, s)
		io.WriteString(conn, "GET /export "+version+"\r\nHost: localhost\r\n\r\n")
		resp := must(http.ReadResponse(bufio.NewReader(conn), nil))
		fail <- struct{}{}
		if _, err := io.ReadAll(resp.Body); err == nil {
			t.Errorf("over %s it looked complete", version)
		}
	}
}

func TestAPanicCostsOneReply(t *testing.T) {
	const secret = "a user's text"
	lines, log, _ := os.Pipe()
	defer lines.Close()
	opts := scripted(t, func(func(*record.Request) error) error { panic(secret) })
	opts.Log = slog.New(slog.NewTextHandler(log, nil))
	opts.Metrics = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(secret) })
	opts.Health = func() store.Health { panic(secret) } // which the error page asks for too
	s := startOn(t, listen(), opts)
	// The second round would wait for any turn that the first had kept.
	for range 2 {
		for _, path := range []string{"/", "/api/report", "/api/requests?order=asc", "/export", "/metrics", "/live"} {
			resp := ask(dial(t, s), path)
			body := bodyOf(resp)
			if resp.StatusCode != http.StatusInternalServerError || strings.Contains(body, secret) {
				t.Errorf("%s: status %d, %s", path, resp.StatusCode, body)
			}
		}
	}
	lines.SetReadDeadline(time.Now().Add(time.Minute))
	for reader, logged := bufio.NewReader(lines), ""; !strings.Contains(logged, "panic=string"); {
		logged = must(reader.ReadString('\n'))
		if strings.Contains(logged, secret) {
			t.Errorf("logged: %s", logged)
		}
	}
}
