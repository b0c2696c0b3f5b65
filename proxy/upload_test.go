package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

const blobPath = "/api/blobs/sha256:00"

func tinyLimits(o *Options) { o.Bodies = NewBodyLimits(100, 100) }

// A framing spells an upload of size bytes that comes in pieces.
type framing struct {
	header func(size int) string
	piece  func(text string) string
	end    string
}

func framings() map[string]framing {
	const start = "POST " + blobPath + " HTTP/1.1\r\nHost: t\r\n"
	return map[string]framing{
		"length": {
			header: func(size int) string { return fmt.Sprintf("%sContent-Length: %d\r\n\r\n", start, size) },
			piece:  func(text string) string { return text },
		},
		"chunked": {
			header: func(int) string { return start + "Transfer-Encoding: chunked\r\n\r\n" },
			piece:  func(text string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(text), text) },
			end:    "0\r\n\r\n",
		},
	}
}

func TestAnUploadIsStreamedWithoutALimit(t *testing.T) {
	for name, f := range framings() {
		t.Run(name, func(t *testing.T) {
			begun := make(chan struct{}, 1)
			r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
				io.ReadFull(req.Body, make([]byte, 2))
				begun <- struct{}{}
				fmt.Fprint(w, 2+must(io.Copy(io.Discard, req.Body)))
			}), tinyLimits)
			rest := strings.Repeat("x", 5<<20)
			conn := r.dial("")
			for range 2 {
				io.WriteString(conn, f.header(2+len(rest))+f.piece("ab"))
				receive(t, begun)
				io.WriteString(conn, f.piece(rest)+f.end)
				if resp, got := conn.reply(); got != fmt.Sprint(2+len(rest)) || resp.Close {
					t.Errorf("got %q, and Connection: close is %v", got, resp.Close)
				}
			}
			if status, _ := r.post(blobPath, rest[:1000]); status != http.StatusOK {
				t.Errorf("a small body over max_body got %d", status)
			}
		})
	}
}

func TestAnUploadThatBreaksOffNeverLooksWhole(t *testing.T) {
	for name, f := range framings() {
		for _, how := range []string{"dies", "stalls"} {
			t.Run(name+" "+how, func(t *testing.T) {
				read := make(chan error, 1)
				r := newRig(t, posts(func(_ http.ResponseWriter, req *http.Request) {
					_, err := io.Copy(io.Discard, req.Body)
					read <- err
				}), func(o *Options) { o.ClientTimeout = 300 * time.Millisecond })
				conn := r.dial(f.header(1<<20) + f.piece("ab"))
				if how == "dies" {
					conn.Close()
				} else if resp, _ := conn.reply(); resp.StatusCode != http.StatusBadRequest || !resp.Close {
					t.Errorf("%+v", resp)
				}
				if receive(t, read) == nil {
					t.Error("the server saw a whole request")
				}
			})
		}
	}
}

func TestAnUploadThatIsRefusedEarly(t *testing.T) {
	for name, f := range framings() {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if req.URL.Path == "/hidden" {
					t.Error("a body became a request")
				}
				http.NewResponseController(w).EnableFullDuplex()
				w.Header().Set("Connection", "close")
				w.Header().Set("Content-Length", "2")
				w.WriteHeader(http.StatusUnauthorized)
				flush(w, "no")
			}))
			rest := strings.Repeat("GET /hidden HTTP/1.1\r\nHost: t\r\n\r\n", 600_000)
			start := f.header(2+len(rest)) + f.piece("ab")
			waits := r.dial(start)
			// This one looks for its reply only once it has sent everything.
			sendsAll := r.dial(start)
			if _, err := io.WriteString(sendsAll, f.piece(rest)+f.end); err != nil {
				t.Error(err)
			}
			for _, conn := range []rawConn{waits, sendsAll} {
				if resp, got := conn.reply(); resp.StatusCode != http.StatusUnauthorized || got != "no" {
					t.Errorf("got %d %q", resp.StatusCode, got)
				}
				conn.Close()
			}
		})
	}
}

func TestAServerThatAgreesEarlyStillGetsTheWholeUpload(t *testing.T) {
	const size = 1 << 20
	got := make(chan int64, 1)
	r := newRig(t, posts(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		io.WriteString(conn,
			"HTTP/1.1 202 Accepted\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nSum: 7\r\n\r\n")
		n, _ := io.CopyN(io.Discard, buffered, size)
		got <- n
	}))
	conn := r.dial(framings()["length"].header(size) + "a")
	if resp, body := conn.reply(); body != "ok" || resp.Trailer.Get("Sum") != "7" || !resp.Close {
		t.Errorf("%q, %+v", body, resp)
	}
	conn.Write(make([]byte, size-1))
	if n := receive(t, got); n != size {
		t.Errorf("the server got %d bytes", n)
	}
	conn.Close()
}

func TestAClientThatLeavesAfterItsUploadFreesTheUpstream(t *testing.T) {
	read := make(chan struct{})
	freed := make(chan struct{})
	r := newRig(t, posts(func(_ http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		close(read)
		<-req.Context().Done()
		close(freed)
	}))
	conn := r.dial(rawPost(blobPath, strings.Repeat("x", 1<<20)))
	receive(t, read)
	conn.Close()
	receive(t, freed)
}

func TestUploadingClientsGetA503AtTheEndOfTheGrace(t *testing.T) {
	begun := make(chan struct{})
	r := newRig(t, posts(func(_ http.ResponseWriter, req *http.Request) {
		close(begun)
		io.Copy(io.Discard, req.Body)
	}))
	body := strings.Repeat("x", 1<<20)
	streamedOn := r.dial(rawPost(blobPath, body)[:200_000])
	held := r.dial(rawPost(chatPath, body)[:200_000])
	receive(t, begun)
	eventually(t, "the body is being read", func() bool { return r.held() > 199_000 })
	r.stopNow()
	for _, conn := range []rawConn{streamedOn, held} {
		if resp, _ := conn.reply(); resp.StatusCode != http.StatusServiceUnavailable {
			t.Error(resp.Status)
		}
	}
	check(t, r.record(), `{"outcome":"shutdown","status":503}`)
}
