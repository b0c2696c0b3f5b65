package proxy

import "sync"

type copyBuffer [32 << 10]byte

// A bufferPool lends buffers for the time of one piece, so that a waiting stream holds none.
// The zero value is ready for use.
type bufferPool struct{ free sync.Pool }

func (p *bufferPool) take() *copyBuffer {
	if buf, ok := p.free.Get().(*copyBuffer); ok {
		return buf
	}
	return new(copyBuffer)
}

func (p *bufferPool) put(buf *copyBuffer) { p.free.Put(buf) }
