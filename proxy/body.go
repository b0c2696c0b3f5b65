package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/valyala/fasthttp"
)

const (
	maxHeaderBytes = 32 << 10
	// smallBody is the size up to which bodies are free of the shared budget, so
	// that large uploads cannot starve ordinary requests.
	smallBody = 64 << 10
	// maxSpare is the largest body that is kept in case its connection proves to have
	// been closed. That shows within a round trip, so spareFor is ample.
	maxSpare = 1 << 20
	spareFor = 500 * time.Millisecond
)

// BodyLimits bound the memory that measuring requests and their replies takes.
//
// The body of a measured request is read whole before it is forwarded, as the cap
// and the model can come last in it. Other bodies are streamed, and have no limit.
type BodyLimits struct {
	each   int64
	budget *budget
	pieces *sync.Pool
}

// A bodyPiece is where a part of a long body waits for the rest.
type bodyPiece [smallBody]byte

// NewBodyLimits allows bodies of up to each bytes, and total bytes at once.
func NewBodyLimits(each, total int64) *BodyLimits {
	return &BodyLimits{
		each:   each,
		budget: &budget{total: total},
		pieces: &sync.Pool{New: func() any { return new(bodyPiece) }},
	}
}

func (l *BodyLimits) forReplies() replyBudget { return replyBudget{budget: l.budget} }

// oversized marks a request that claims more than the limit.
const oversized = "X-Tacho-Oversized"

// screenHeader sees a request's header before fasthttp turns to its body.
func (p *Proxy) screenHeader(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
	defer p.problems.contain(forwardingFailed)
	config := fasthttp.RequestConfig{ReadTimeout: whileMoving}
	claimed := int64(h.ContentLength())
	if claimed > smallBody {
		// This refuses nothing. It keeps fasthttp from waiting for the first 8 KB.
		config.MaxRequestBodySize = 1
	}
	if claimed <= p.opts.Bodies.each {
		return config
	}
	if _, path := target(p.opts.Upstream, string(h.RequestURI())); p.recognise(h.IsPost(), path) != nil {
		// fasthttp would invite the body, and wait for its start, before it could be refused.
		h.Set(oversized, "true")
		h.Del(fasthttp.HeaderExpect)
		h.SetContentLength(-1)
	}
	return config
}

// A requestBody was read whole. It holds its share of the budget until it is
// closed, which happens once it is sent.
type requestBody struct {
	budget *budget

	mu    sync.Mutex
	bytes []byte
	paid  int64
	// spare is the body again, for a second attempt to send it.
	spare      []byte
	spareTimer *time.Timer
}

// read returns a body of up to limit bytes, or why it cannot be forwarded.
func (l *BodyLimits) read(req *fasthttp.Request, limit int64) (*requestBody, *refusal) {
	if len(req.Header.Peek(oversized)) > 0 {
		return nil, l.tooLarge()
	}
	b := &requestBody{budget: l.budget}
	stream := req.BodyStream()
	claimed := int64(req.Header.ContentLength())
	if stream == nil || claimed == 0 {
		return b, nil
	}
	if refused := l.fill(b, stream, claimed, limit); refused != nil {
		b.release()
		return nil, refused
	}
	return b, nil
}

// fill collects the body in pieces, and pays for each as it arrives: a
// Content-Length is only a claim. claimed is negative for a chunked body.
func (l *BodyLimits) fill(b *requestBody, stream io.Reader, claimed, limit int64) *refusal {
	var full [][]byte
	var piece []byte
	defer func() {
		for _, used := range full {
			if cap(used) == smallBody {
				l.pieces.Put((*bodyPiece)(used[:smallBody]))
			}
		}
	}()
	for arrived := int64(0); arrived != claimed; {
		if len(piece) == cap(piece) {
			if piece != nil {
				full = append(full, piece)
			}
			piece = l.newPiece(pieceSize(arrived, claimed))
		}
		n, err := stream.Read(piece[len(piece):cap(piece)])
		piece = piece[:len(piece)+n]
		arrived += int64(n)
		if arrived > limit {
			return l.tooLarge()
		}
		if !b.payFor(arrived) {
			return l.busy()
		}
		if errors.Is(err, io.EOF) && claimed < 0 {
			break
		}
		if err != nil && arrived != claimed {
			return incompleteBody()
		}
	}
	b.bytes = piece
	if full != nil {
		full = append(full, piece)
		b.bytes = bytes.Join(full, nil)
	}
	return nil
}

func (l *BodyLimits) newPiece(size int64) []byte {
	if size < smallBody {
		return make([]byte, 0, size)
	}
	return l.pieces.Get().(*bodyPiece)[:0] //nolint:forcetypeassert // it holds no other kind
}

func pieceSize(arrived, claimed int64) int64 {
	if claimed < 0 {
		return min(max(arrived, 4096), smallBody)
	}
	return min(claimed-arrived, smallBody)
}

func (b *requestBody) payFor(size int64) bool {
	if size <= smallBody {
		return true
	}
	if !b.budget.takeForRequest(size - b.paid) {
		return false
	}
	b.paid = size
	return true
}

func (l *BodyLimits) tooLarge() *refusal {
	limit := humanize.IBytes(uint64(l.each))
	return &refusal{
		status:  http.StatusRequestEntityTooLarge,
		code:    "body_too_large",
		message: fmt.Sprintf("the request's body is over tacho's limit of %s; raise max_body", limit),
	}
}

func (l *BodyLimits) busy() *refusal {
	limit := humanize.IBytes(uint64(l.budget.total))
	return &refusal{
		status:  http.StatusServiceUnavailable,
		code:    "tacho_busy",
		message: fmt.Sprintf("tacho is holding %s of request bodies, its limit; retry, or raise max_buffered", limit),
	}
}

func incompleteBody() *refusal {
	return &refusal{
		status:  http.StatusBadRequest,
		code:    "incomplete_body",
		message: "the request's body broke off or stalled before its end",
	}
}

// attach makes b the body of req. Call dropSpare once it has been answered.
func (b *requestBody) attach(req *outbound) {
	size := len(b.bytes)
	req.length = int64(size)
	if size == 0 {
		return
	}
	if size <= maxSpare {
		b.spare = b.bytes
		req.bodyAgain = b.again
	}
	if b.paid == 0 {
		req.body = io.NopCloser(bytes.NewReader(b.bytes))
		b.bytes = nil
		return
	}
	// This lets go of the bytes once they are sent, not when the reply comes.
	req.body = b
	b.spareTimer = time.AfterFunc(spareFor, b.forgetSpare)
}

func (b *requestBody) again() (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spare == nil {
		return nil, errors.New("the body is no longer held")
	}
	return io.NopCloser(bytes.NewReader(b.spare)), nil
}

func (b *requestBody) dropSpare() {
	if b.spareTimer != nil {
		b.spareTimer.Stop()
	}
	b.forgetSpare()
}

func (b *requestBody) forgetSpare() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spare = nil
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

// WriteTo spares a long prompt being copied, and sent piece by piece.
func (b *requestBody) WriteTo(w io.Writer) (int64, error) {
	b.mu.Lock()
	rest := bytes.NewReader(b.bytes)
	b.bytes = nil
	b.mu.Unlock()
	return rest.WriteTo(w)
}

func (b *requestBody) Close() error {
	b.release()
	return nil
}

func (b *requestBody) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.paid > 0 {
		b.budget.returnFromRequest(b.paid)
	}
	b.bytes = nil
	b.paid = 0
}
