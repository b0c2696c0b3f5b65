package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	maxReplyHeader = 1 << 20
	// inlineBody is the largest body that is sent before the reply is read. It
	// fits the socket's buffer, so sending it never waits for the server.
	inlineBody = 16 << 10
)

// A pool sends requests to the upstream, each on the goroutine that serves it.
//
// net/http writes and parses the messages, but its Transport is not used: it runs
// two more goroutines a connection, and waking them was a quarter of a small
// request's cost. Only its settings are taken.
type pool struct {
	settings *http.Transport
	addr     string
	tls      *tls.Config // nil for http
	writers  sync.Pool

	mu      sync.Mutex
	idle    []*upstreamConn // the last used last
	sweeper *time.Timer     // nil while none is idle
}

type upstreamConn struct {
	net.Conn
	socket  net.Conn // under any TLS
	limit   io.LimitedReader
	replies *bufio.Reader
	since   time.Time // when it became idle
}

func newPool(upstream *url.URL, settings *http.Transport) *pool {
	p := &pool{settings: settings, writers: sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 8<<10) }}}
	port := "80"
	if upstream.Scheme == "https" {
		p.tls, port = settings.TLSClientConfig.Clone(), "443"
		p.tls.ServerName, p.tls.ClientSessionCache = upstream.Hostname(), tls.NewLRUClientSessionCache(1)
	}
	p.addr = net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), port))
	return p
}

// roundTrip never sends a request twice, unless it has no effect. The body that it
// returns must be closed; it ends when the request's context does.
func (p *pool) roundTrip(req *http.Request) (*http.Response, *upstreamBody, error) {
	if conn := p.takeIdle(); conn != nil {
		resp, body, err := p.exchange(conn, req)
		if harmless := req.Body == nil && (req.Method == http.MethodGet || req.Method == http.MethodHead); err == nil || !harmless {
			return resp, body, err
		}
	}
	conn, err := p.dial(req.Context())
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, nil, err
	}
	return p.exchange(conn, req)
}

func (p *pool) dial(ctx context.Context) (*upstreamConn, error) {
	socket, err := p.settings.DialContext(ctx, "tcp", p.addr)
	if err != nil {
		return nil, err
	}
	conn := &upstreamConn{Conn: socket, socket: socket}
	if p.tls != nil {
		ctx, cancel := context.WithTimeout(ctx, p.settings.TLSHandshakeTimeout)
		defer cancel()
		secure := tls.Client(socket, p.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			conn.drop()
			return nil, err
		}
		conn.Conn = secure
	}
	conn.limit.R = conn.Conn
	conn.replies = bufio.NewReader(&conn.limit)
	return conn, nil
}

// drop closes the socket at once, without the TLS farewell that could block.
func (c *upstreamConn) drop() { _ = c.socket.Close() }

func (p *pool) exchange(conn *upstreamConn, req *http.Request) (*http.Response, *upstreamBody, error) {
	b := &upstreamBody{pool: p, conn: conn, sent: make(chan error, 1), detach: context.AfterFunc(req.Context(), conn.drop)}
	// A server may refuse a large body before it has read it. So that is sent from
	// aside, and a failed send still leads to reading the reply.
	if req.ContentLength >= 0 && req.ContentLength <= inlineBody {
		b.sent <- p.send(conn, req)
	} else {
		go func() { b.sent <- p.send(conn, req) }()
	}
	for conn.limit.N = maxReplyHeader; ; {
		resp, err := http.ReadResponse(conn.replies, req)
		switch {
		case err != nil || resp.StatusCode < http.StatusContinue || resp.StatusCode == http.StatusSwitchingProtocols && req.Header["Upgrade"] == nil:
			b.Close()
			return nil, nil, cmp.Or(err, errors.New("an impossible status"))
		case resp.StatusCode == http.StatusSwitchingProtocols:
			b.Reader = conn.replies
		case resp.StatusCode < http.StatusOK:
			continue
		default:
			b.Reader, b.keep, b.ended = resp.Body, !resp.Close && !req.Close, resp.Body == http.NoBody
		}
		conn.limit.N = math.MaxInt64
		return resp, b, nil
	}
}

func (p *pool) send(conn *upstreamConn, req *http.Request) error {
	w := p.writers.Get().(*bufio.Writer) //nolint:forcetypeassert // it holds no other kind
	defer p.writers.Put(w)
	w.Reset(conn)
	defer w.Reset(nil)
	return cmp.Or(req.Write(w), w.Flush())
}

// An upstreamBody is a reply's body, and the connection that it comes on.
type upstreamBody struct {
	io.Reader
	pool   *pool
	conn   *upstreamConn
	sent   chan error
	detach func() bool // from the request's context
	// keep is set if both sides allow the connection to be used again.
	keep, ended bool
}

func (b *upstreamBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.ended = b.ended || errors.Is(err, io.EOF)
	return n, err
}

// arrived reports whether reading on will not wait.
func (b *upstreamBody) arrived() bool { return b.conn.replies.Buffered() > 0 }

// Close keeps the connection only if the exchange ended cleanly on both sides.
func (b *upstreamBody) Close() {
	if b.detach() && b.keep && b.ended && !b.arrived() && len(b.sent) == 1 && <-b.sent == nil {
		b.pool.putIdle(b.conn)
	} else {
		b.conn.drop()
	}
}

// takeIdle returns nil unless it has a connection that is known to be open.
func (p *pool) takeIdle() *upstreamConn {
	for {
		p.mu.Lock()
		if len(p.idle) == 0 {
			p.mu.Unlock()
			return nil
		}
		conn := p.idle[len(p.idle)-1]
		p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))
		p.mu.Unlock()
		if socket, ok := conn.socket.(interface{ silent() bool }); ok && time.Since(conn.since) < p.settings.IdleConnTimeout && socket.silent() {
			return conn
		}
		conn.drop()
	}
}

func (p *pool) putIdle(conn *upstreamConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn.since = time.Now()
	if p.idle = append(p.idle, conn); p.sweeper == nil {
		p.sweeper = time.AfterFunc(p.settings.IdleConnTimeout, func() { p.sweep(p.settings.IdleConnTimeout) })
	}
}

// sweep closes the connections that have been idle that long.
func (p *pool) sweep(age time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(conn *upstreamConn) bool {
		old := time.Since(conn.since) >= age
		if old {
			conn.drop()
		}
		return old
	})
	if len(p.idle) > 0 {
		p.sweeper.Reset(age)
	} else if p.sweeper != nil {
		p.sweeper.Stop()
		p.sweeper = nil
	}
}
