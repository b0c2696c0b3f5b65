package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/valyala/fasthttp"

	"tacho/store/record"
)

// A relay carries one request to the upstream, and is then the body that the client
// is sent. finish lets go of all that it holds, at whatever stage.
type relay struct {
	p        *Proxy
	conn     *clientConn
	ctx      context.Context
	cancel   context.CancelCauseFunc
	meter    *meter
	finished bool

	// The request's body is in one of these.
	request *requestBody
	upload  *upload

	watched bool // from when the request has been read
	silence *silenceTimer

	from     *http.Response
	body     *upstreamBody
	stripper *usageStripper
	trailers *fasthttp.ResponseHeader // nil unless fasthttp writes the reply
}

// watchClient frees the upstream as soon as the client hangs up.
func (r *relay) watchClient() {
	r.watched = true
	r.conn.watch(func() { r.cancel(errClientLeft) })
}

// answer passes the upstream's reply on to the client.
func (r *relay) answer(c *fasthttp.RequestCtx, method string, http11, stripUsage bool) {
	var body io.ReadCloser = r
	length := r.from.ContentLength
	if stripUsage {
		r.stripper = newUsageStripper(r, r.p.opts.Bodies.forReplies(), r.p.problems)
		if request := r.meter.request; r.meter.movesFingerprint && request != nil {
			r.stripper.filter.RestoreFingerprint(request)
		}
		body = r.stripper
		length = -1
	}
	if r.from.Body == http.NoBody {
		r.meter.end(record.OK)
	}
	if r.upload.unfinished() || !http11 && length < 0 {
		r.answerLast(c, r.lastReply(method, http11, body, length))
		return
	}
	to := &c.Response
	r.trailers = &to.Header
	copyReplyHeader(&to.Header, r.from)
	to.ImmediateHeaderFlush = true
	r.conn.corked = r.from.Body != http.NoBody && length > 0 && r.body.arrived()
	// SetBodyStreamWriter would end the client's transfer cleanly when the upstream dies.
	to.SetBodyStream(&pump{ReadCloser: body, relay: r, chunked: length < 0}, int(length))
}

// lastReply is the upstream's reply as the last on the client's connection.
func (r *relay) lastReply(method string, http11 bool, body io.Reader, length int64) *http.Response {
	dropHopByHop(r.from.Header)
	if r.from.Trailer == nil {
		r.from.Trailer = http.Header{} // unannounced ones are added to it
	}
	reply := &http.Response{
		StatusCode:    r.from.StatusCode,
		ProtoMajor:    1,
		Header:        r.from.Header,
		Body:          io.NopCloser(body),
		ContentLength: length,
		Trailer:       r.from.Trailer,
		Close:         true,
		Request:       &http.Request{Method: method},
	}
	if http11 {
		reply.ProtoMinor = 1
	}
	if http11 && length < 0 {
		reply.TransferEncoding = []string{"chunked"}
	}
	return reply
}

// answerLast writes the replies that fasthttp cannot: it would send chunks to an
// HTTP/1.0 client, and hold back a reply's end for an upload that is still running.
func (r *relay) answerLast(c *fasthttp.RequestCtx, reply *http.Response) {
	r.conn.closeUnread(c)
	r.conn.takeOver(c, r.finish, func(io.Reader) {
		defer r.finish()
		if reply.Write(r.conn) != nil || reply.StatusCode >= http.StatusMultipleChoices {
			return
		}
		// A server that has agreed early still wants the rest.
		_ = closeWrite(r.conn.Conn) // the client has its reply either way
		r.silence.resume()
		defer r.silence.pause()
		if r.upload != nil {
			_ = r.body.awaitSent() // there is nobody left to tell
		}
	})
}

// awaitPiece returns once reading the reply has something to go on.
func (r *relay) awaitPiece() {
	if r.stripper != nil && r.stripper.ready() {
		return
	}
	defer r.survive(&r.body.broke)
	r.silence.resume()
	defer r.silence.pause()
	r.body.await()
}

// Read hands on one piece, which is sent at once.
func (r *relay) Read(p []byte) (n int, err error) {
	defer r.survive(&err)
	r.silence.resume()
	n, err = r.body.Read(p)
	r.silence.pause()
	if r.meter.write(p[:n]) {
		r.meter.end(record.OK)
	}
	if errors.Is(err, io.EOF) {
		r.meter.end(record.OK)
		r.passTrailers()
	} else if err != nil {
		r.meter.end(r.broken())
	}
	return n, err
}

func (r *relay) passTrailers() {
	if r.trailers == nil {
		return
	}
	for name, values := range r.from.Trailer {
		_ = r.trailers.AddTrailer(name) // it may not have been announced
		for _, value := range values {
			r.trailers.Add(name, value)
		}
	}
}

// survive, when deferred, turns a panic into an error.
func (r *relay) survive(err *error) {
	if v := recover(); v != nil {
		r.fault(v)
		*err = errFault
	}
}

// fault breaks off the exchange after a panic.
func (r *relay) fault(panicked any) {
	r.p.problems.panicked(forwardingFailed, panicked)
	r.cancel(errFault)
	r.meter.fault()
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

// Close is how fasthttp finishes a relay.
func (r *relay) Close() error {
	r.finish()
	return nil
}

// finish is called in every case. If the reply has not ended by then, a write to
// the client failed.
func (r *relay) finish() {
	if r.finished {
		return
	}
	r.finished = true
	defer r.p.problems.contain(forwardingFailed)
	defer r.release()
	r.conn.uncork()
	if r.body != nil {
		r.body.Close()
	}
	if r.ctx.Err() == nil {
		r.meter.end(record.ClientLeft)
	} else {
		r.meter.end(r.broken())
	}
}

// release lets go of all but the upstream's connection.
func (r *relay) release() {
	if r.silence != nil {
		r.silence.pause()
		r.cancel(nil) // a timer that is firing just now must not reach the connection's next request
	}
	r.upload.stop()
	if r.watched {
		r.conn.stopWatching()
		r.watched = false
	}
	if r.request != nil {
		r.request.release()
	}
	if r.stripper != nil {
		r.stripper.filter.Release()
	}
}
