package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	maxReplyHeader = 1 << 20
	// replyBuffer is the size of a connection's buffer for reading.
	replyBuffer = 4 << 10
	// inlineBody is the largest body that is sent before the reply is read. It
	// fits the socket's buffer, so sending it never waits for the server.
	inlineBody = 16 << 10
	// restAfterStream is how long a connection is left alone after a stream. uvicorn
	// closes it, unannounced, if the code that follows the last chunk fails.
	restAfterStream = 500 * time.Millisecond
	// maxResting keeps a flood of short streams from opening connections without end.
	maxResting = 256
)

// errUndelivered is for a request that provably never reached the server.
var errUndelivered = errors.New("the upstream had closed the connection")

// A pool sends requests to the upstream, each on the goroutine that serves it.
//
// net/http parses the replies, but its Transport is not used: it runs
// two more goroutines a connection, and waking them was a quarter of a small
// request's cost. Only its settings are taken.
type pool struct {
	settings *http.Transport
	addr     string
	host     string      // for the Host field
	tls      *tls.Config // nil for http
	readers  sync.Pool
	writers  sync.Pool
	problems *problemLog

	mu      sync.Mutex
	idle    []*upstreamConn // the last used last
	sweeper *time.Timer     // nil while none is idle
}

type upstreamConn struct {
	net.Conn
	socket  net.Conn // under any TLS
	limit   io.LimitedReader
	replies *bufio.Reader
	since   time.Time     // when it became idle; zero while it is new
	rest    time.Duration // how long after that it may be used
}

func newPool(upstream *url.URL, settings *http.Transport, problems *problemLog) *pool {
	p := &pool{settings: settings, host: upstream.Host, problems: problems}
	if _, zone, zoned := strings.Cut(upstream.Hostname(), "%"); zoned {
		p.host = strings.Replace(p.host, "%"+zone, "", 1) // it means something only on this machine
	}
	p.readers.New = func() any { return bufio.NewReaderSize(nil, replyBuffer) }
	p.writers.New = func() any { return bufio.NewWriterSize(nil, 8<<10) }
	port := "80"
	if upstream.Scheme == "https" {
		p.tls = settings.TLSClientConfig.Clone()
		port = "443"
		p.tls.ServerName = upstream.Hostname()
		p.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	}
	p.addr = net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), port))
	return p
}

// roundTrip never lets the server see a request twice, unless it has no effect. The
// body that it returns must be closed; it ends when ctx does.
// sent is set when the request's last byte has gone.
func (p *pool) roundTrip(ctx context.Context, req *outbound, sent *moment) (*http.Response, *upstreamBody, error) {
	// The server may be closing an idle connection just now, so only a request that
	// could be sent again may take one.
	if req.repeatable() {
		if conn := p.takeIdle(); conn != nil {
			resp, body, err := p.exchange(ctx, conn, req, sent)
			if err == nil || !rewind(req, err) {
				return resp, body, err
			}
		}
	}
	conn, err := p.dial(ctx)
	if err != nil {
		if req.body != nil {
			req.body.Close()
		}
		return nil, nil, err
	}
	return p.exchange(ctx, conn, req, sent)
}

// rewind readies req to be sent again after err, if that is safe.
func rewind(req *outbound, err error) bool {
	if req.body == nil {
		return errors.Is(err, errUndelivered) || req.method == http.MethodGet || req.method == http.MethodHead
	}
	if !errors.Is(err, errUndelivered) {
		return false
	}
	req.body, err = req.bodyAgain()
	return err == nil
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
	conn.replies = p.takeReader(conn)
	return conn, nil
}

// drop closes the socket at once, without the TLS farewell that could block.
func (c *upstreamConn) drop() { _ = c.socket.Close() }

func (p *pool) takeReader(conn *upstreamConn) *bufio.Reader {
	replies := p.readers.Get().(*bufio.Reader) //nolint:forcetypeassert // it holds no other kind
	replies.Reset(&conn.limit)
	return replies
}

// suspendReading lends conn's buffer, which must be empty, to other connections while its socket is
// read directly. The Reader stays where it is, as a reply's body points to it.
func (p *pool) suspendReading(conn *upstreamConn) {
	p.readers.Put(new(*conn.replies))
	*conn.replies = bufio.Reader{}
}

// resumeReading gives conn a buffer again, with unread in it. That is at most replyBuffer bytes.
func (p *pool) resumeReading(conn *upstreamConn, unread []byte) {
	*conn.replies = *p.takeReader(conn)
	conn.limit.R = bytes.NewReader(unread)
	_, _ = conn.replies.Peek(len(unread)) // they are there
	conn.limit.R = conn.Conn
}

func (p *pool) exchange(
	ctx context.Context, conn *upstreamConn, req *outbound, sent *moment,
) (*http.Response, *upstreamBody, error) {
	b := &upstreamBody{pool: p, conn: conn, sent: make(chan error, 1)}
	b.detach = context.AfterFunc(ctx, conn.drop)
	// A server may refuse a large body before it has read it. So that is sent from
	// aside, and a failed send still leads to reading the reply.
	if req.inline() {
		b.sent <- p.send(conn, req, sent)
	} else {
		go func() { b.sent <- p.send(conn, req, sent) }()
	}
	resp, err := conn.readHeader(req)
	if err != nil {
		if b.undelivered() {
			err = errUndelivered
			sent.clear()
		}
		b.Close()
		return nil, nil, err
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		b.Reader = conn.replies
		return resp, b, nil
	}
	b.Reader = resp.Body
	b.keep = staysOpen(req, resp)
	b.ended = resp.Body == http.NoBody
	conn.rest = 0
	if isStream(resp) {
		conn.rest = restAfterStream
	}
	return resp, b, nil
}

func isStream(resp *http.Response) bool {
	return resp.ContentLength < 0 && !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json")
}

// readHeader returns the reply that follows any interim ones.
func (c *upstreamConn) readHeader(req *outbound) (*http.Response, error) {
	c.limit.N = maxReplyHeader
	var asked *http.Request // only a HEAD changes how its reply is read
	if req.method == http.MethodHead {
		asked = &http.Request{Method: req.method}
	}
	for {
		resp, err := http.ReadResponse(c.replies, asked)
		if err != nil {
			return nil, err
		}
		switching := resp.StatusCode == http.StatusSwitchingProtocols
		if resp.StatusCode < http.StatusContinue || switching && req.fields.get("Upgrade") == "" {
			return nil, errors.New("an impossible status")
		}
		if switching || resp.StatusCode >= http.StatusOK {
			c.limit.N = math.MaxInt64
			return resp, nil
		}
	}
}

// staysOpen reports whether the server can be trusted to keep the connection. Some
// close it without a word after an error of their own, as uvicorn does, or after
// turning a request away with its body unread.
func staysOpen(req *outbound, resp *http.Response) bool {
	turnedAway := resp.StatusCode >= http.StatusMultipleChoices && req.body != nil
	return !resp.Close && !req.last && !turnedAway && resp.StatusCode < http.StatusInternalServerError
}

func (p *pool) send(conn *upstreamConn, req *outbound, sent *moment) (err error) {
	defer func() {
		if v := recover(); v != nil {
			p.problems.panicked(forwardingFailed, v)
			conn.drop()
			err = errFault
		}
	}()
	w := p.writers.Get().(*bufio.Writer) //nolint:forcetypeassert // it holds no other kind
	defer p.writers.Put(w)
	w.Reset(conn.Conn)
	defer w.Reset(nil)
	if err := req.write(w, conn.Conn, p.host); err != nil {
		return err
	}
	sent.mark()
	return nil
}
