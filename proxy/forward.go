package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"tacho/store/record"
)

// forward handles one request. A reply's body is copied after it returns, when
// fasthttp reads the relay; nothing but the reply's trailers may touch c then.
func (p *Proxy) forward(c *fasthttp.RequestCtx) {
	conn := c.Conn().(*clientConn) //nolint:forcetypeassert // the listener makes no other kind
	u, path := target(p.opts.Upstream, string(c.Request.Header.RequestURI()))
	header := clientHeader(c)
	if p.caughtLoop(header) {
		p.reject(c, conn, nil, loopRefusal())
		return
	}
	m := p.newMeter(c.IsPost(), path, header, conn.RemoteAddr())

	body, refused := p.admit(c, conn)
	if refused != nil {
		p.reject(c, conn, m, refused)
		return
	}
	makeOutbound(header)
	m.begin(header, body)

	r := p.newRelay(conn, m)
	req := (&http.Request{Method: string(c.Method()), URL: u, Header: header}).WithContext(r.ctx)
	req.Close = p.spoilsConnection(m)
	body.attach(req)
	copyTrailers(req, &c.Request.Header)
	resp, reply, err := p.upstream.roundTrip(req)
	if err != nil {
		if r.ctx.Err() == nil {
			p.prober.Failed()
		}
		p.refuse(c, m, p.unanswered(r.ctx, err), r.broken())
		r.release()
		return
	}
	stripUsage := m.askedForUsage() && strippable(resp)
	m.reply(resp)
	p.hintAtOrigins(req, resp)
	p.noteServer(resp)
	if r.from, r.body = resp, reply; resp.StatusCode == http.StatusSwitchingProtocols {
		reply.detach()
		r.release()
		m.end(record.OK)
		p.tunnel(c, conn, resp, reply)
		return
	}
	r.start(&c.Response, stripUsage)
}

// admit returns the request's body, or why it cannot be forwarded.
func (p *Proxy) admit(c *fasthttp.RequestCtx, conn *clientConn) (*requestBody, *refusal) {
	if c.IsConnect() {
		return nil, &refusal{http.StatusMethodNotAllowed, "not_a_forward_proxy", "tacho is a reverse proxy; use its address as the client's base URL"}
	}
	if refused := p.guardHost(string(c.Request.Header.Host())); refused != nil {
		return nil, refused
	}
	return p.opts.Bodies.read(c, conn)
}

// reject refuses a request that was not read whole. What is left of its body must
// never be read as a second request.
func (p *Proxy) reject(c *fasthttp.RequestCtx, conn *clientConn, m *meter, r *refusal) {
	c.SetConnectionClose()
	conn.linger.Store(true)
	p.refuse(c, m, r, record.Rejected)
}

func (p *Proxy) refuse(c *fasthttp.RequestCtx, m *meter, r *refusal, outcome record.Outcome) {
	if outcome == record.ClientLeft {
		// A client that only closed its sending side could still read a status,
		// and none would be true.
		c.HijackSetNoResponse(true)
		c.Hijack(func(net.Conn) {})
	} else {
		p.problems.warn("answered a request with an error: "+r.code, r.message)
		m.refused(r.status)
		r.write(c)
	}
	m.end(outcome)
}

// A relay is the upstream's side of one request, and then the body that the
// client is sent.
type relay struct {
	ctx       context.Context
	cancel    context.CancelCauseFunc
	stopWatch func()
	timeout   time.Duration
	silence   *time.Timer // nil without a timeout
	meter     *meter
	conn      *clientConn

	from     *http.Response
	body     *upstreamBody
	trailers *fasthttp.ResponseHeader
}

func (p *Proxy) newRelay(conn *clientConn, m *meter) *relay {
	r := &relay{meter: m, conn: conn, timeout: p.opts.UpstreamTimeout}
	r.ctx, r.cancel = context.WithCancelCause(p.ctx)
	r.stopWatch = conn.watch(func() { r.cancel(errClientLeft) })
	if r.timeout > 0 {
		r.silence = time.AfterFunc(r.timeout, func() {
			p.problems.warn("broke off a request", errSilent.Error())
			r.cancel(errSilent)
		})
	}
	return r
}

// start makes the relay the body of the client's reply. SetBodyStreamWriter
// would end the client's transfer cleanly when the upstream dies.
func (r *relay) start(to *fasthttp.Response, stripUsage bool) {
	from := r.from
	r.trailers = &to.Header
	copyReplyHeader(&to.Header, from)
	to.ImmediateHeaderFlush = true
	if from.Body == http.NoBody {
		r.meter.end(record.OK)
	}
	if stripUsage {
		to.SetBodyStream(struct {
			io.Reader
			io.Closer
		}{&usageStripper{from: r}, r}, -1)
		return
	}
	r.conn.corked = from.Body != http.NoBody && from.ContentLength > 0 && r.body.arrived()
	to.SetBodyStream(r, int(from.ContentLength))
}

// Read hands on one piece, which fasthttp sends at once.
func (r *relay) Read(p []byte) (int, error) {
	if r.silence != nil {
		// Time spent waiting for a slow client is not the upstream's silence.
		r.silence.Reset(r.timeout)
		defer r.silence.Stop()
	}
	n, err := r.body.Read(p)
	r.meter.write(p[:n])
	if errors.Is(err, io.EOF) {
		r.meter.end(record.OK)
		for name, values := range r.from.Trailer {
			_ = r.trailers.AddTrailer(name) // it may not have been announced
			for _, value := range values {
				r.trailers.Add(name, value)
			}
		}
	} else if err != nil {
		r.meter.end(r.broken())
	}
	return n, err
}

// broken says whose doing it was that the exchange broke off.
func (r *relay) broken() record.Outcome {
	switch cause := context.Cause(r.ctx); {
	case errors.Is(cause, errClientLeft):
		return record.ClientLeft
	case errors.Is(cause, errShutdown):
		return record.Shutdown
	}
	return record.UpstreamError
}

// Close is called by fasthttp in every case. If the reply has not ended by
// then, a write to the client failed.
func (r *relay) Close() error {
	r.conn.uncork()
	r.body.Close()
	r.cancel(errClientLeft)
	r.meter.end(r.broken())
	r.release()
	return nil
}

func (r *relay) release() {
	r.stopWatch()
	r.cancel(nil)
	if r.silence != nil {
		r.silence.Stop()
	}
}
