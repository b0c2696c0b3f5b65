package proxy

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
)

// A handStream is a stream whose bytes a test writes itself, as the upstream.
type handStream struct {
	*rig
	server *net.TCPConn
	client rawConn
	reply  *http.Response
}

// handRig's upstream answers each request with a stream's header, and then hands over its connection.
func handRig(t *testing.T, configure ...func(*Options)) (open func() handStream) {
	taken := make(chan net.Conn)
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n"+
			"Transfer-Encoding: chunked\r\n\r\n")
		taken <- conn
	}), configure...)
	return func() handStream {
		before := len(r.steadyStreams())
		s := handStream{rig: r, client: r.dial(rawPost(chatPath, script("hi", streamed)))}
		s.server = receive(t, taken).(*net.TCPConn)
		t.Cleanup(func() { s.server.Close() })
		s.reply = must(http.ReadResponse(s.client.Reader, nil))
		eventually(t, "the loop carries the stream", func() bool { return len(r.steadyStreams()) > before })
		return s
	}
}

func (r *rig) steadyStreams() (streams []*steadyStream) {
	r.listener.loop.mu.Lock()
	defer r.listener.loop.mu.Unlock()
	for _, m := range r.listener.loop.members {
		if s, steady := m.member.(*steadyStream); steady {
			streams = append(streams, s)
		}
	}
	return streams
}

func chunk(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

// pass writes raw, and waits until the client has want.
func (s handStream) pass(raw, want string) {
	s.t.Helper()
	io.WriteString(s.server, raw)
	got := make([]byte, len(want))
	if _, err := io.ReadFull(s.reply.Body, got); err != nil || string(got) != want {
		s.t.Fatalf("the client got %.80q and %v, want %.80q", got, err, want)
	}
}

func TestAStreamGoesOnWhereTheLoopLeavesIt(t *testing.T) {
	token := delta(`"content":"a"`)
	long := delta(`"content":"` + strings.Repeat("a", 2*replyBuffer) + `"`)
	for name, leave := range map[string]func(handStream){
		"a large chunk":     func(s handStream) { s.pass(chunk(long), long) },
		"a chunk extension": func(s handStream) { s.pass(strings.Replace(chunk(token), "\r", ";x=y\r", 1), token) },
		"a late line end": func(s handStream) {
			s.pass(strings.TrimSuffix(chunk(token), "\r\n"), token)
			s.pass("\r\n", "")
		},
		"the loop's failure": func(s handStream) {
			s.listener.loop.close()
			s.pass(chunk(token), token)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := handRig(t)()
			s.pass(chunk(token)+chunk(token)[:9], token)
			s.pass(chunk(token)[9:], token)
			if len(s.steadyStreams()) != 1 {
				t.Fatal("a split chunk took the stream from the loop")
			}
			leave(s)
			eventually(t, "the loop lets go", func() bool { return len(s.steadyStreams()) == 0 })
			s.pass(chunk(token), token)
			io.WriteString(s.server, chunk(finish("stop")+done)+"0\r\nX-Sum: 1\r\n\r\n")
			if rest := must(io.ReadAll(s.reply.Body)); string(rest) != finish("stop")+done {
				t.Errorf("the stream ended in %q", rest)
			}
			if got := s.reply.Trailer.Get("X-Sum"); got != "1" {
				t.Errorf("the trailer is %q", got)
			}
			check(t, s.record(), `{"outcome":"ok","text_chunks":4}`)
		})
	}
}

func TestASteadyStreamThatBreaksIsBrokenForTheClientToo(t *testing.T) {
	token := delta(`"content":"a"`)
	for name, c := range map[string]struct {
		outcome string
		happen  func(handStream)
	}{
		"a close right after a chunk": {"upstream_error", func(s handStream) {
			io.WriteString(s.server, chunk(token))
			s.server.Close()
		}},
		"a close within a chunk": {"upstream_error", func(s handStream) {
			io.WriteString(s.server, chunk(token)[:9])
			s.server.Close()
		}},
		"a reset": {"upstream_error", func(s handStream) {
			s.server.SetLinger(0)
			s.server.Close()
		}},
		"a malformed chunk": {"upstream_error", func(s handStream) { io.WriteString(s.server, "xyz\r\n") }},
		"a shutdown":        {"shutdown", func(s handStream) { s.stopNow() }},
		"the client's leaving": {"client_left", func(s handStream) {
			s.client.Conn.(*net.TCPConn).CloseWrite()
			s.server.SetReadDeadline(time.Now().Add(patience))
			if _, err := io.Copy(io.Discard, s.server); err != nil {
				s.t.Errorf("the upstream was not freed: %v", err)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := handRig(t)()
			s.pass(chunk(token), token)
			c.happen(s)
			if _, err := io.ReadAll(s.reply.Body); err == nil {
				t.Error("the client saw a clean end")
			}
			check(t, s.record(), `{"outcome":"`+c.outcome+`"}`)
			if len(s.steadyStreams()) != 0 {
				t.Error("the loop still holds the stream")
			}
		})
	}
}

func TestEachChunkOfASteadyStreamIsASignOfLife(t *testing.T) {
	s := handRig(t, func(o *Options) { o.UpstreamTimeout = time.Hour })()
	timer := s.steadyStreams()[0].silence.timer
	if !timer.Stop() {
		t.Fatal("the limit on silence was not running")
	}
	s.pass(chunk(": alive\n\n"), ": alive\n\n")
	if !timer.Reset(0) {
		t.Error("the chunk did not start the limit again")
	}
	if _, err := io.ReadAll(s.reply.Body); err == nil {
		t.Error("the client saw a clean end")
	}
	check(t, s.record(), `{"outcome":"upstream_error"}`)
}

func TestAClientThatStopsReadingHoldsUpNoOtherStream(t *testing.T) {
	open := handRig(t)
	stalled, other := open(), open()
	var sent bytes.Buffer
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for i := 0; ; i++ {
			select {
			case <-stop:
				io.WriteString(stalled.server, "0\r\n\r\n")
				return
			default:
			}
			comment := fmt.Sprintf(": %2000d\n\n", i)
			sent.WriteString(comment)
			io.WriteString(stalled.server, chunk(comment))
		}
	}()
	eventually(t, "the client's buffers fill", func() bool { return len(other.steadyStreams()) == 1 })
	other.pass(chunk(delta(`"content":"a"`)), delta(`"content":"a"`))
	close(stop)
	got := must(io.ReadAll(stalled.reply.Body))
	receive(t, stopped)
	if !bytes.Equal(got, sent.Bytes()) {
		t.Errorf("the slow client got %d bytes that are not the %d sent", len(got), sent.Len())
	}
}

func TestARecordThatIsSlowToHandOverHoldsUpNoOtherStream(t *testing.T) {
	handing, proceed := make(chan struct{}, 2), make(chan struct{})
	open := handRig(t, func(o *Options) {
		o.Trace = func(*record.Request, string, string) {
			handing <- struct{}{}
			<-proceed
		}
	})
	defer close(proceed)
	first, other := open(), open()
	io.WriteString(first.server, chunk(finish("stop")+done))
	receive(t, handing)
	other.pass(chunk(delta(`"content":"a"`)), delta(`"content":"a"`))
}

func TestAStreamPassesWholeHoweverItIsCut(t *testing.T) {
	open := handRig(t)
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		const tokens = 40
		var body, raw strings.Builder
		for range tokens {
			body.WriteString(delta(`"content":"` + strings.Repeat("a", 1+random.IntN(600)) + `"`))
		}
		body.WriteString(finish("stop") + done)
		for rest := body.String(); rest != ""; {
			n := min(len(rest), 1+random.IntN(1+int(seed)*250))
			raw.WriteString(chunk(rest[:n]))
			rest = rest[n:]
		}
		raw.WriteString("0\r\n\r\n")

		s := open()
		go func() {
			for rest := raw.String(); rest != ""; runtime.Gosched() {
				n := min(len(rest), 1+random.IntN(1000))
				io.WriteString(s.server, rest[:n])
				rest = rest[n:]
			}
		}()
		if got := must(io.ReadAll(s.reply.Body)); string(got) != body.String() {
			t.Fatalf("seed %d: the client got %d bytes that are not the %d sent", seed, len(got), body.Len())
		}
		check(t, s.record(), fmt.Sprintf(`{"outcome":"ok","text_chunks":%d}`, tokens))
	}
}
