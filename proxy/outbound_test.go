package proxy

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// wiretap is an upstream that hands over the bytes of each request to /raw.
func wiretap(t *testing.T) (addr string, requests <-chan string) {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { ln.Close() })
	heard := make(chan string, 1)
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			var raw bytes.Buffer
			req, err := http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &raw)))
			if err == nil {
				io.Copy(io.Discard, req.Body)
			}
			if err != nil || strings.HasPrefix(req.RequestURI, "/raw") {
				heard <- raw.String()
			}
			io.WriteString(conn, "HTTP/1.1 404 Not Found\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
			conn.Close()
		}
	}()
	return ln.Addr().String(), heard
}

func TestTheBytesThatTheUpstreamGets(t *testing.T) {
	addr, heard := wiretap(t)
	r := rigBefore(t, "http://"+addr)
	large := strings.Repeat("x", inlineBody+1)
	// Lines end in "|" here. A case without want must be refused.
	for name, c := range map[string]struct{ sent, want string }{
		"fields keep their order, and gain none": {
			sent: "GET /raw?b=%zz&a HTTP/1.1|z: 1|Host: tacho|A: 2|Z: 3|Empty:||",
			want: "GET /raw?b=%zz&a HTTP/1.1|Host: HOST|Z: 1|A: 2|Z: 3|Empty: ||",
		},
		"hop-by-hop fields stop": {
			sent: "GET /raw HTTP/1.1|Host: tacho|Connection: x-a, keep-alive|X-A: 1|X-B: 2|TE: gzip, trailers||",
			want: "GET /raw HTTP/1.1|Host: HOST|X-B: 2|Te: trailers||",
		},
		"thousands of them are named": {
			sent: "GET /raw HTTP/1.1|Host: tacho|Connection: " + strings.Repeat("a,", 7000) + "|Connection: x-B|" +
				strings.Repeat("X-b:|C:|", 1500) + "|",
			want: "GET /raw HTTP/1.1|Host: HOST|" + strings.Repeat("C: |", 1500) + "|",
		},
		"an empty POST has a length": {
			sent: "POST /raw HTTP/1.1|Host: tacho||",
			want: "POST /raw HTTP/1.1|Host: HOST|Content-Length: 0||",
		},
		"a body on a GET": {
			sent: "GET /raw HTTP/1.1|Host: tacho|Content-Length: 2||ab",
			want: "GET /raw HTTP/1.1|Host: HOST|Content-Length: 2||ab",
		},
		"a body that is sent from aside": {
			sent: "PUT /raw HTTP/1.1|Host: tacho|Content-Length: 16385||" + large,
			want: "PUT /raw HTTP/1.1|Host: HOST|Content-Length: 16385||" + large,
		},
		"chunks and trailers": {
			sent: "PUT /raw HTTP/1.1|Host: tacho|Transfer-Encoding: chunked|Trailer: X-Sum||2|ab|0|X-Sum: 1||",
			want: "PUT /raw HTTP/1.1|Host: HOST|Transfer-Encoding: chunked|Trailer: X-Sum||2|ab|0|X-Sum: 1||",
		},
		"a folded value is one line": {
			sent: "GET /raw HTTP/1.1|Host: tacho|A: 1| Content-Length: 5||",
			want: "GET /raw HTTP/1.1|Host: HOST|A: 1 Content-Length: 5||",
		},
		"a name with a space is dropped": {
			sent: "GET /raw HTTP/1.1|Host: tacho|Content Length: 5||",
			want: "GET /raw HTTP/1.1|Host: HOST||",
		},
		"a line break in a value":  {sent: "GET /raw HTTP/1.1|Host: tacho|A: 1\rB: 2||"},
		"a NUL in a value":         {sent: "GET /raw HTTP/1.1|Host: tacho|A: 1\x00||"},
		"a line break in the path": {sent: "GET /raw\rA:1 HTTP/1.1|Host: tacho||"},
		"a tab in the query":       {sent: "GET /raw?a\tb HTTP/1.1|Host: tacho||"},
	} {
		t.Run(name, func(t *testing.T) {
			spell := strings.NewReplacer("|", "\r\n", "HOST", addr).Replace
			resp, _ := r.dial(spell(c.sent)).reply()
			var got string
			select {
			case got = <-heard:
			default:
			}
			if got != spell(c.want) || c.want == "" && resp.StatusCode != http.StatusBadRequest {
				t.Errorf("the client got %d, and the upstream %.200q; want %.200q", resp.StatusCode, got, spell(c.want))
			}
		})
	}
}

func TestTheHostFieldHasNoZone(t *testing.T) {
	opts := testOptions("http://[fe80::1%25eth0]:8000", nil)
	if got := newPool(opts.Upstream, opts.Transport, nil).host; got != "[fe80::1]:8000" {
		t.Errorf("Host is %q", got)
	}
}

func TestTheUsualConnectionFieldCostsNoAllocation(t *testing.T) {
	connection := []string{"keep-alive"}
	var dropped bool
	n := testing.AllocsPerRun(100, func() { dropped = newHopByHop(connection).has("Keep-Alive") })
	if n > 0 || !dropped {
		t.Errorf("%v allocations, and dropped is %v", n, dropped)
	}
}
