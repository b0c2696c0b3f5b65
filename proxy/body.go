package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/valyala/fasthttp"
	"golang.org/x/sync/semaphore"
)

const (
	maxHeaderBytes = 32 << 10
	// smallBody is the size up to which bodies are free of the shared budget, so
	// that large uploads cannot starve ordinary requests.
	smallBody = 64 << 10
)

// BodyLimits bound the memory that request bodies take.
//
// A body is read whole before it is forwarded. Streaming it through breaks
// replies from a server that answers early (golang/go#40747), and the cap and
// the model can come last in it.
type BodyLimits struct {
	each, total int64
	budget      *semaphore.Weighted
}

// NewBodyLimits allows bodies of up to each bytes, and total bytes at once.
func NewBodyLimits(each, total int64) *BodyLimits {
	return &BodyLimits{each, total, semaphore.NewWeighted(total)}
}

// A requestBody holds its share of the budget until it is closed, which
// happens once it is sent.
type requestBody struct {
	limits *BodyLimits

	mu    sync.Mutex
	bytes []byte
	paid  int64
}

// read returns the body, or a *refusal.
func (l *BodyLimits) read(c *fasthttp.RequestCtx, conn *clientConn) (_ *requestBody, refused *refusal) {
	b := &requestBody{limits: l}
	defer func() {
		if refused != nil {
			b.release()
		}
	}()
	stream, claimed := c.RequestBodyStream(), int64(c.Request.Header.ContentLength())
	if len(c.Request.Header.Peek(oversized)) > 0 {
		return nil, l.tooLarge()
	}
	for stream != nil && int64(len(b.bytes)) != claimed {
		if len(b.bytes) == cap(b.bytes) && !b.grow(claimed) {
			return nil, &refusal{http.StatusServiceUnavailable, "tacho_busy", fmt.Sprintf(
				"tacho is holding %s of request bodies, its limit; retry, or raise max_buffered", humanize.IBytes(uint64(l.total)))}
		}
		_ = conn.SetReadDeadline(conn.deadline()) // on a closed connection the read fails too
		n, err := stream.Read(b.bytes[len(b.bytes):cap(b.bytes)])
		b.bytes = b.bytes[:len(b.bytes)+n]
		switch whole := claimed < 0 || int64(len(b.bytes)) == claimed; {
		case int64(len(b.bytes)) > l.each:
			return nil, l.tooLarge()
		case errors.Is(err, io.EOF) && whole:
			return b, nil
		case err != nil:
			return nil, &refusal{http.StatusBadRequest, "incomplete_body", "the request's body broke off or stalled, so it was not forwarded"}
		}
	}
	return b, nil
}

// oversized marks a request that claims more than the limit.
const oversized = "X-Tacho-Oversized"

// screen sees a request's header first. fasthttp would invite an oversized body,
// and wait for the start of one whose length it knows, before it could be refused.
func (l *BodyLimits) screen(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
	if int64(h.ContentLength()) > l.each {
		h.Set(oversized, "true")
		h.Del(fasthttp.HeaderExpect)
		h.SetContentLength(-1)
	}
	return fasthttp.RequestConfig{}
}

func (l *BodyLimits) tooLarge() *refusal {
	return &refusal{http.StatusRequestEntityTooLarge, "body_too_large", fmt.Sprintf(
		"the request's body is over tacho's limit of %s; raise max_body", humanize.IBytes(uint64(l.each)))}
}

// grow makes room in step with what has come, as Content-Length is only a claim.
func (b *requestBody) grow(claimed int64) bool {
	have := int64(len(b.bytes))
	size := min(max(16*have, smallBody), claimed)
	if claimed < 0 {
		size = min(max(2*have, 4096), b.limits.each+1)
	}
	if size > smallBody {
		// The byte that only detects an oversized body is free.
		cost := min(size, b.limits.each)
		if !b.limits.budget.TryAcquire(cost - b.paid) {
			return false
		}
		b.paid = cost
	}
	b.bytes = append(make([]byte, 0, size), b.bytes...)
	return true
}

// attach makes b the body of req.
func (b *requestBody) attach(req *http.Request) {
	data := b.bytes
	req.ContentLength = int64(len(data))
	switch {
	case len(data) == 0:
	case len(data) > 8<<10 || b.paid > 0:
		// This lets go of the bytes once they are sent, not when the stream ends.
		req.Body = b
	default:
		// net/http knows this type, and sends it with the headers in one write.
		req.Body = io.NopCloser(bytes.NewReader(data))
	}
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.bytes) == 0 {
		return 0, io.EOF
	}
	n := copy(p, b.bytes)
	b.bytes = b.bytes[n:]
	return n, nil
}

func (b *requestBody) Close() error {
	b.release()
	return nil
}

func (b *requestBody) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limits.budget.Release(b.paid)
	b.bytes, b.paid = nil, 0
}
