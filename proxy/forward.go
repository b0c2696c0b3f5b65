package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/valyala/fasthttp"

	"tacho/store/record"
)

// forward handles one request. A reply's body is copied after it returns, when
// the relay is read; nothing but the trailers may touch c then.
func (p *Proxy) forward(c *fasthttp.RequestCtx) {
	conn := c.Conn().(*clientConn) //nolint:forcetypeassert // the listener makes no other kind
	r := &relay{p: p, conn: conn}
	r.ctx, r.cancel = conn.nextContext(p.ctx)
	defer func() {
		if v := recover(); v != nil {
			r.fault(v)
			c.Response.Reset()
			r.reject(c, faultRefusal())
		}
	}()

	// Once an upload runs, the request's header is its own.
	http11 := c.Request.Header.IsHTTP11()
	req, refused := r.prepare(c)
	if refused != nil {
		r.reject(c, refused)
		return
	}
	if err := r.send(req); err != nil {
		r.fail(c, err)
		return
	}
	stripUsage := r.meter.askedForUsage() && strippable(r.from)
	r.meter.reply(r.from)
	p.hintAtOrigins(req, r.from)
	p.noteServer(r.from)
	if r.from.StatusCode == http.StatusSwitchingProtocols {
		r.body.detach()
		r.release()
		r.meter.end(record.OK)
		p.tunnel(c, conn, r.from, r.body)
		return
	}
	r.answer(c, req.method, http11, stripUsage)
}

// prepare returns the request for the upstream, or why there is none.
func (r *relay) prepare(c *fasthttp.RequestCtx) (*outbound, *refusal) {
	p := r.p
	sent, path := target(p.opts.Upstream, string(c.Request.Header.RequestURI()))
	header := clientFields(&c.Request.Header)
	if p.caughtLoop(header) {
		return nil, loopRefusal()
	}
	r.meter = p.newMeter(p.recognise(c.IsPost(), path), header, r.conn.RemoteAddr())
	if c.IsConnect() {
		return nil, connectRefusal()
	}
	if refused := p.guardHost(string(c.Request.Header.Host())); refused != nil {
		return nil, refused
	}
	req := &outbound{method: string(c.Method()), target: sent, fields: makeOutbound(header)}
	if r.meter == nil && isUpload(&c.Request) {
		r.upload = newUpload(r, req, &c.Request)
	} else if refused := r.readBody(req, &c.Request); refused != nil {
		return nil, refused
	}
	req.last = p.spoilsConnection(r.meter)
	return req, nil
}

// readBody reads from's body whole, and makes it the body of to.
func (r *relay) readBody(to *outbound, from *fasthttp.Request) (refused *refusal) {
	limit := int64(smallBody)
	if r.meter != nil {
		limit = r.p.opts.Bodies.each
	}
	r.request, refused = r.p.opts.Bodies.read(from, limit)
	if refused != nil {
		return refused
	}
	if !r.meter.begin(&to.fields, r.request) {
		r.meter = nil
	}
	r.request.attach(to)
	copyTrailers(to, &from.Header)
	r.watchClient()
	return nil
}

// send returns once the upstream's header has come.
func (r *relay) send(req *outbound) (err error) {
	if limit := r.p.opts.UpstreamTimeout; limit > 0 {
		r.silence = newSilenceTimer(limit, func() {
			r.p.problems.warn("broke off a request", errSilent.Error())
			r.cancel(errSilent)
		})
		r.silence.follow(req)
	}
	r.from, r.body, err = r.roundTripPastProbes(req)
	r.silence.pause()
	if r.request != nil {
		r.request.dropSpare()
	}
	return err
}

// fail answers a request that the upstream did not.
func (r *relay) fail(c *fasthttp.RequestCtx, err error) {
	if r.ctx.Err() == nil {
		r.p.prober.Failed()
	}
	if r.upload.unfinished() {
		r.conn.closeUnread(c)
	}
	r.refuse(c, r.p.unanswered(r.ctx, err), r.broken())
}

// reject refuses a request that may not have been read whole.
func (r *relay) reject(c *fasthttp.RequestCtx, refused *refusal) {
	r.conn.closeUnread(c)
	switch {
	case errors.Is(context.Cause(r.ctx), errFault):
		r.refuse(c, refused, record.UpstreamError)
	case r.p.ctx.Err() != nil:
		r.refuse(c, stoppingRefusal(), record.Shutdown)
	default:
		r.refuse(c, refused, record.Rejected)
	}
}

func (r *relay) refuse(c *fasthttp.RequestCtx, refused *refusal, outcome record.Outcome) {
	defer r.finish()
	if outcome == record.ClientLeft {
		// A client that only closed its sending side could still read a status,
		// and none would be true.
		r.conn.takeOver(c, nil, func(io.Reader) {})
	} else {
		r.p.problems.warn("answered a request with an error: "+refused.code, refused.message)
		r.meter.refused(refused)
		refused.write(c)
	}
	r.meter.end(outcome)
}
