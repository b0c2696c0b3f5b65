package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

// An upload is a request's body that goes to the upstream as it arrives. It is read
// beside the request's own goroutine, which must stop it before fasthttp takes the
// connection back.
type upload struct {
	relay  *relay
	header *fasthttp.RequestHeader
	// whole is set once the client has sent all of it, before the upstream has the end.
	whole atomic.Bool

	mu       sync.Mutex // held while reading
	stream   io.Reader  // nil once stopped
	left     int64      // negative if it is chunked
	trailers http.Header
}

// isUpload reports whether a body that need not be measured is worth streaming. A
// small one is cheaper to read whole, and can then be sent again.
func isUpload(req *fasthttp.Request) bool {
	length := req.Header.ContentLength()
	return req.IsBodyStream() && (length < 0 || length > smallBody)
}

// newUpload makes what is still to come of from's body the body of to.
func newUpload(r *relay, to *outbound, from *fasthttp.Request) *upload {
	u := &upload{relay: r, header: &from.Header, stream: from.BodyStream(), left: int64(from.Header.ContentLength())}
	to.body = io.NopCloser(u)
	to.length = u.left
	if u.left < 0 {
		u.trailers = http.Header{}
		for name := range forwardedTrailers(u.header) {
			u.trailers[name] = nil
		}
		to.trailers = u.trailers
	}
	return u
}

// Read never ends cleanly unless the client's body did, so the upstream cannot take
// a part for the whole.
func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.whole.Load() {
		return 0, io.EOF
	}
	if u.stream == nil {
		return 0, errUploadBroke
	}
	n, err := u.stream.Read(p)
	chunked := u.left < 0
	if !chunked {
		u.left -= int64(n)
	}
	switch {
	case u.left == 0, chunked && errors.Is(err, io.EOF):
		if chunked {
			addTrailers(u.trailers, u.header)
		}
		u.relay.watchClient()
		u.whole.Store(true)
		return n, io.EOF
	case err != nil:
		u.relay.cancel(errUploadBroke)
		return 0, errUploadBroke
	}
	return n, nil
}

// unfinished reports whether a part of the request is still to be read from the client.
func (u *upload) unfinished() bool { return u != nil && !u.whole.Load() }

// stop returns once nothing reads the client's body any more.
func (u *upload) stop() {
	if !u.unfinished() {
		return
	}
	u.relay.conn.interruptRead()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stream = nil
}
