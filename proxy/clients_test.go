package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// A tricklingConn sends 1,000 bytes at a time, once it has a pause to make between them.
type tricklingConn struct {
	net.Conn
	pause time.Duration
}

func (c *tricklingConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		time.Sleep(c.pause)
		var n int
		n, err = c.Conn.Write(p[written:min(written+1000, len(p))])
		written += n
	}
	return written, err
}

func TestAClientThatKeepsMovingIsNeverCut(t *testing.T) {
	const timeout = time.Second
	flood := strings.Repeat("x", 12<<20)
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	for _, scheme := range []string{"http", "https"} {
		connect := func(t *testing.T) (rawConn, *tricklingConn) {
			r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
				io.Copy(io.Discard, req.Body)
				if req.URL.Path == "/flood" {
					io.WriteString(w, flood)
				}
			}), func(o *Options) {
				o.ClientTimeout = timeout
				o.UpstreamTimeout = timeout
				if scheme == "https" {
					o.TLS = &tls.Config{Certificates: certified.TLS.Certificates}
				}
			})
			socket := &tricklingConn{Conn: r.dial("").Conn}
			var conn net.Conn = socket
			if scheme == "https" {
				conn = tls.Client(socket, &tls.Config{InsecureSkipVerify: true, DynamicRecordSizingDisabled: true})
			}
			return rawConn{Conn: conn, Reader: bufio.NewReader(conn)}, socket
		}
		for name, path := range map[string]string{"held": chatPath, "streamed": blobPath} {
			t.Run(scheme+" "+name+" upload", func(t *testing.T) {
				t.Parallel()
				conn, socket := connect(t)
				body := strings.Repeat("x", 100_000)
				io.WriteString(conn, strings.TrimSuffix(rawPost(path, body), body))
				// One TLS record, and the 8 KB that fasthttp waits for, each outlast the timeout.
				socket.pause = timeout / 6
				io.WriteString(conn, body[:9000])
				socket.pause = 0
				io.WriteString(conn, body[9000:])
				if resp, reply := conn.reply(); resp.StatusCode != http.StatusOK {
					t.Error(resp.Status, reply)
				}
			})
		}
		t.Run(scheme+" download", func(t *testing.T) {
			t.Parallel()
			conn, _ := connect(t)
			io.WriteString(conn, rawPost("/flood", ""))
			resp := must(http.ReadResponse(conn.Reader, nil))
			const steps, step = 20, 50_000
			for range steps {
				io.CopyN(io.Discard, resp.Body, step)
				time.Sleep(timeout / 10)
			}
			if n, err := io.Copy(io.Discard, resp.Body); steps*step+int(n) != len(flood) {
				t.Error(n, err)
			}
		})
	}
}

func TestAnHTTP10ClientNeverGetsChunks(t *testing.T) {
	events := content("a") + finish("stop")
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		if req.URL.RawQuery == "length" {
			io.WriteString(w, events+usage(1, 1)+done)
			return
		}
		w.Header().Set("Trailer", "Sum")
		flush(w, events+usage(1, 1)+done)
		w.Header().Set("Sum", "7")
	}), func(o *Options) { o.AskUsage = AskAlways })
	asking := script("", withUsage)
	notAsking := script("", streamed)
	for request, want := range map[string]string{
		rawPost(chatPath, asking):              events + usage(1, 1) + done,
		rawPost(chatPath, notAsking):           events + done,
		rawPost(chatPath+"?length", notAsking): events + done,
		"GET / HTTP/1.1\r\n\r\n":               events + usage(1, 1) + done,
		"HEAD / HTTP/1.1\r\n\r\n":              "",
	} {
		conn := r.dial(strings.Replace(request, "HTTP/1.1", "HTTP/1.0\r\nConnection: keep-alive", 1))
		header, body, _ := strings.Cut(string(must(io.ReadAll(conn))), "\r\n\r\n")
		conn.Close()
		if body != want || strings.Contains(header, "chunked") || !strings.Contains(header, "Connection: close") {
			t.Errorf("%.40q got %q and %q", request, header, body)
		}
		if strings.HasPrefix(request, "POST") {
			check(t, r.record(), `{"outcome":"ok","completion_tokens":1}`)
		}
	}
}

// openTunnel returns both ends of one.
func openTunnel(t *testing.T) (r *rig, client rawConn, server net.Conn) {
	servers := make(chan net.Conn, 1)
	r = newRig(t, posts(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
		servers <- conn
	}))
	client = r.dial("POST /v1/realtime HTTP/1.1\r\nHost: t\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
	must(http.ReadResponse(client.Reader, nil))
	server = receive(t, servers)
	server.SetDeadline(time.Now().Add(patience))
	t.Cleanup(func() { server.Close() })
	return r, client, server
}

func TestAHalfClosePassesThroughATunnel(t *testing.T) {
	for _, who := range []string{"client", "server"} {
		t.Run(who, func(t *testing.T) {
			r, client, server := openTunnel(t)
			first := client.Conn
			second := server
			if who == "server" {
				first, second = second, first
			}
			say := func(from, to net.Conn, word string) {
				io.WriteString(from, word)
				closeWrite(from)
				if got, err := io.ReadAll(to); string(got) != word || err != nil {
					t.Errorf("got %q, %v", got, err)
				}
			}
			say(first, second, "done")
			say(second, first, "bye")
			eventually(t, "the tunnel ends", func() bool { return r.connections() == 0 })
		})
	}
}

func TestATunnelGetsTheGrace(t *testing.T) {
	r, client, server := openTunnel(t)
	grace, endGrace := context.WithCancel(t.Context())
	defer endGrace()
	stopped := r.stopping(grace, r.Shutdown)
	eventually(t, "only the tunnel is left", func() bool { return r.connections() == 1 })
	io.WriteString(server, "a")
	if got, err := client.ReadByte(); got != 'a' {
		t.Errorf("got %q, %v", got, err)
	}
	stillRunning(t, stopped)
	endGrace()
	receive(t, stopped)
	must(io.ReadAll(client))
	must(io.ReadAll(server))
}
