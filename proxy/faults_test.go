package proxy

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// rawUpstream answers each POST with these bytes, and hangs up.
func rawUpstream(reply string) http.HandlerFunc {
	return posts(func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		io.WriteString(conn, reply)
		conn.Close()
	})
}

func TestWhatAnUpstreamMaySend(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
	for reply, want := range map[string]int{
		"": 502, "\x00\xffgarbage\r\n\r\n": 502, "HTTP/1.1 200 OK\r\nContent-": 502, "HTTP/1.1 099 Odd\r\n\r\n": 502,
		"HTTP/1.1 101 Unasked\r\n\r\n": 502, "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 2<<20): 502,
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n{}": 502,
		"HTTP/1.1 103 Early Hints\r\n\r\n" + ok:                               200, "HTTP/1.0 200 OK\r\n\r\n{}": 200,
		ok + "HTTP/1.1 418 Extra\r\nContent-Length: 0\r\n\r\n": 200,
	} {
		hungUp := make(chan struct{}, 1)
		r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
			rawUpstream(reply)(w, req)
			hungUp <- struct{}{}
		}))
		for range 2 {
			if status, _ := r.post(chatPath, "{}"); status != want {
				t.Errorf("%.40q: status %d, want %d", reply, status, want)
			}
			r.record()
			// A close that crosses the next request is a reset, and rightly a 502.
			receive(t, hungUp)
		}
	}
}

func TestConnectionsAreReusedButNotAfterARestart(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("connections are only reused on Linux")
	}
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) { io.WriteString(w, req.RemoteAddr) }))
	from := func() string {
		status, peer := r.post("/", "x")
		eventually(t, "the connection is idle", func() bool {
			r.Proxy.upstream.mu.Lock()
			defer r.Proxy.upstream.mu.Unlock()
			return len(r.Proxy.upstream.idle) > 0
		})
		return fmt.Sprint(status, " ", peer)
	}
	first := from()
	second := from()
	r.upstream.CloseClientConnections()
	if third := from(); first != second || third == first || !strings.HasPrefix(third, "200") {
		t.Error(first, second, third)
	}
}

func TestAnUpstreamThatAnswersBeforeItHasRead(t *testing.T) {
	held := make(chan net.Conn, 1)
	r := newRig(t, posts(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		io.WriteString(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
		held <- conn
	}), func(o *Options) { o.Bodies = NewBodyLimits(40<<20, 40<<20) })
	status, reply := r.post(chatPath, strings.Repeat("x", 30<<20))
	if status != http.StatusRequestEntityTooLarge || reply != "no" {
		t.Error(status, reply)
	}
	eventually(t, "the body's memory is free", func() bool { return r.held() == 0 })
	receive(t, held).Close()
}

func TestClientsThatStall(t *testing.T) {
	var forwarded atomic.Int64
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		forwarded.Add(1)
		for req.Context().Err() == nil {
			flush(w, content(strings.Repeat("x", 1<<16)))
		}
	}), func(o *Options) { o.ClientTimeout = 200 * time.Millisecond })
	half := rawPost(chatPath, strings.Repeat("x", 100_000))
	for _, sent := range []string{half[:30], half[:len(half)-99_990], half[:len(half)-5]} {
		if resp, _ := r.dial(sent).reply(); resp.StatusCode/100 != 4 || forwarded.Load() > 0 {
			t.Errorf("after %d bytes: status %d, %d forwarded", len(sent), resp.StatusCode, forwarded.Load())
		}
	}
	trickling := r.dial("POST / HTTP/1.1\r\n")
	eventually(t, "a trickle is cut off", func() bool { _, err := io.WriteString(trickling, "a"); return err != nil })

	r.dial(strings.Replace(rawPost(chatPath, "{}"), "Host:", "X-Tacho-Client: deaf\r\nHost:", 1))
	for rec := r.record(); rec.Client != "deaf"; rec = r.record() {
		check(t, rec, `{"outcome":"rejected"}`)
	}
	if r.InFlight() != 0 {
		t.Error("a client that reads nothing still holds the upstream")
	}
}

type panickySink struct{ *memorySink }

func (panickySink) Hash(string) string { panic("CANARY") }

func TestAPanicInAReaderCostsOnlyTheMeasurement(t *testing.T) {
	r := newRig(t, simulated(), func(o *Options) { o.Sink = panickySink{memorySink: o.Sink.(*memorySink)} })
	status, reply := r.post(chatPath, `{"stream":true,"messages":[{"role":"system","content":"x"}]}`)
	if status != http.StatusOK || !strings.HasSuffix(reply, done) {
		t.Error(status, reply)
	}
	check(t, r.record(), `{"unmeasured":"internal_fault","outcome":"ok","completion_tokens":null}`)
}

func TestAWebSocket(t *testing.T) {
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if conn, err := websocket.Accept(w, req, nil); err == nil {
			stream := websocket.NetConn(req.Context(), conn, websocket.MessageText)
			io.WriteString(stream, "hi ")
			io.Copy(stream, stream)
			stream.Close()
		}
	}), func(o *Options) { o.ClientTimeout = 300 * time.Millisecond })
	conn, _, err := websocket.Dial(t.Context(), "ws://"+r.addr+"/v1/realtime", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.CloseNow()
	stream := websocket.NetConn(t.Context(), conn, websocket.MessageText)
	got := make([]byte, 8)
	<-time.After(2 * r.opts.ClientTimeout) // a tunnel may be silent for as long as it likes
	io.WriteString(stream, "there")
	_, err = io.ReadFull(stream, got)
	if string(got) != "hi there" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestUploadsTrailersHeadAndExpect(t *testing.T) {
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body := must(io.ReadAll(req.Body))
		if req.Method == http.MethodHead {
			w.Header().Set("Content-Length", "99")
			return
		}
		w.Header().Set("Trailer", "Sum")
		w.Write(body)
		w.Header().Set("Sum", "of "+req.Trailer.Get("Sum"))
	}))
	var form bytes.Buffer
	parts := multipart.NewWriter(&form)
	must(parts.CreateFormFile("file", "a.wav")).Write(bytes.Repeat([]byte{0, 0xff, '\r', '\n'}, 2<<20))
	parts.WriteField("model", "whisper")
	parts.Close()
	_, got := r.post("/v1/audio/transcriptions", form.String(), "Content-Type", parts.FormDataContentType())
	if got != form.String() {
		t.Error("an upload changed")
	}

	conn := r.dial("HEAD / HTTP/1.1\r\nHost: t\r\n\r\n")
	if resp := must(http.ReadResponse(conn.Reader, &http.Request{Method: http.MethodHead})); resp.ContentLength != 99 {
		t.Errorf("HEAD: %+v", resp)
	}
	io.WriteString(conn,
		"POST / HTTP/1.1\r\nHost: t\r\nExpect: 100-continue\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n")
	if resp, _ := conn.reply(); resp.StatusCode != http.StatusContinue {
		t.Fatal(resp.Status)
	}
	io.WriteString(conn, "2\r\nhi\r\n0\r\nSum: 7\r\n\r\n")
	if resp, body := conn.reply(); body != "hi" || resp.Trailer.Get("Sum") != "of 7" {
		t.Errorf("%q, %v", body, resp.Trailer)
	}
}

func TestABodyNeverBecomesASecondRequest(t *testing.T) {
	const hidden = "GET /hidden HTTP/1.1\r\nHost: t\r\n\r\n"
	var smuggled atomic.Int64
	r := newRig(t, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/hidden" {
			smuggled.Add(1)
		}
	}), func(o *Options) { o.Bodies = NewBodyLimits(100, 100) })
	length := func(n int) string { return fmt.Sprintf("Content-Length: %d\r\n", n) }
	chunks := fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(hidden), hidden)
	for _, request := range []string{
		"POST / HTTP/1.1\r\nHost: t\r\n" + length(5+len(hidden)) + "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n" +
			hidden,
		"POST / HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n" + length(4) + "\r\n" + chunks,
		"POST / HTTP/1.1\r\nHost: t\r\n" + length(0) + length(len(hidden)) + "\r\n" + hidden,
		"POST / HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: identity\r\n" + length(len(hidden)) + "\r\n" + hidden,
		"POST / HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: gzip, chunked\r\n\r\n" + hidden,
		"POST / HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n" + hidden,
		"POST / HTTP/1.1\r\nHost: t\r\nConnection: Content-Length\r\n" + length(len(hidden)) + "\r\n" + hidden,
		"GET / HTTP/1.1\r\nHost: t\r\n" + length(len(hidden)) + "\r\n" + hidden,
		"HEAD / HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks,
		rawPost("/", strings.Repeat(hidden, 9)),
		rawPost("/", strings.Repeat(hidden, 90_000)),
		rawPost(chatPath, strings.Repeat(hidden, 9)),
	} {
		conn := r.dial(request + "GET / HTTP/1.1\r\nHost: t\r\nConnection: close\r\n\r\n")
		io.Copy(io.Discard, conn)
		if smuggled.Swap(0) > 0 {
			t.Errorf("a second request came of %q", request)
		}
	}
}

func TestNoRequestReachesAnotherHost(t *testing.T) {
	var strays atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer other.Close()
	host := strings.TrimPrefix(other.URL, "http://")
	r := newRig(t, http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	for _, line := range []string{
		"GET " + other.URL + "/",
		"GET //" + host + "/",
		"GET @" + host + "/",
		"GET /\\" + host,
		"CONNECT " + host,
		"GET /",
	} {
		header := "Host: " + host + "\r\nX-Forwarded-Host: " + host + "\r\nConnection: close\r\n\r\n"
		io.Copy(io.Discard, r.dial(line+" HTTP/1.1\r\n"+header))
	}
	r.stopNow()
	if strays.Load() > 0 {
		t.Errorf("%d requests went astray", strays.Load())
	}
}

func TestPastAForwardingLimitTheRefusalIsQuickAndClear(t *testing.T) {
	r := newRig(t, simulated(), func(o *Options) { o.Bodies = NewBodyLimits(1<<20, 1<<20) })
	const post = "POST /v1/completions HTTP/1.1\r\nHost: t\r\n"
	for sent, word := range map[string]string{
		post + "Content-Length: 999999999\r\n\r\n":                                         "max_body",
		post + "Expect: 100-continue\r\nContent-Length: 999999999\r\n\r\n":                 "max_body",
		post + "Transfer-Encoding: chunked\r\n\r\n200000\r\n" + strings.Repeat("x", 2<<20): "max_body",
		"GET / HTTP/1.1\r\nHost: t\r\nX: " + strings.Repeat("x", 40<<10) + "\r\n\r\n":      "32 KiB",
	} {
		conn := r.dial(sent)
		_, body := conn.reply()
		conn.Close()
		if !strings.Contains(body, word) {
			t.Errorf("%.70q: %s", sent, body)
		}
	}
}

func TestPastAMeasuringLimitTrafficStillPasses(t *testing.T) {
	deep := strings.Repeat("[", 3e6) + strings.Repeat("]", 3e6)
	var bomb bytes.Buffer
	z := must(gzip.NewWriterLevel(&bomb, gzip.BestSpeed))
	for range 257 {
		z.Write(bytes.Repeat([]byte("x"), 1<<20))
	}
	z.Close()
	for _, c := range []struct{ name, request, reply, header, value, want string }{
		{
			name:    "depth",
			request: `{"x":` + deep + `,"max_tokens":5}`,
			reply:   `{"x":` + deep + `,"usage":{"completion_tokens":3}}`,
			header:  "Content-Type",
			value:   "application/json",
			want:    `{"max_tokens":5,"completion_tokens":3}`,
		},
		{
			name:    "size",
			request: "{}",
			reply:   `{"x":"` + strings.Repeat("x", 33<<20) + `"}`,
			header:  "Content-Type",
			value:   "application/json",
			want:    `{"unmeasured":"reply_too_large","outcome":"ok"}`,
		},
		{
			name:    "expansion",
			request: "{}",
			reply:   bomb.String(),
			header:  "Content-Encoding",
			value:   "gzip",
			want:    `{"unmeasured":"reply_too_large","completion_tokens":null}`,
		},
		{
			name:    "choices",
			request: "{}",
			reply:   `data: {"choices":[{"index":99999999,"finish_reason":"stop"}]}` + "\n\n" + done,
			header:  "X",
			value:   "y",
			want:    `{"unmeasured":"too_many_choices"}`,
		},
		{
			name:    "names",
			request: `{"model":"` + strings.Repeat("m", 9999) + `"}`,
			reply:   done,
			header:  "X",
			value:   "y",
			want:    `{"model":"` + strings.Repeat("m", 200) + `"}`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			reply := replying(c.reply, c.header, c.value)
			r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				io.Copy(io.Discard, req.Body)
				reply(w, req)
			}))
			if _, got := r.post(chatPath, c.request); got != c.reply {
				t.Error("the reply changed")
			}
			check(t, r.record(), c.want)
		})
	}
}

func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"/a?b", "//x/%zz", "http://x@y/z", "*", "@x", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		sent, _ := target(&url.URL{Scheme: "http", Host: "upstream"}, raw)
		if !strings.HasPrefix(sent, "/") && !strings.HasPrefix(sent, "*") {
			t.Errorf("%q is sent as %q, which names a host", raw, sent)
		}
	})
}
