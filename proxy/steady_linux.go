package proxy

import (
	"bytes"
	"net/http"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"tacho/proxy/internal/measure"
	"tacho/store/record"
)

// A steadyStream is a stream that the [eventLoop] carries, for as long as small, plain chunks arrive
// and the client takes them at once. A server sends all its streams' tokens together, and waking a
// goroutine for each, to read until there is no more, is a quarter of their cost.
//
// At anything else, such as the stream's end, an error, a large chunk or a slow client, the stream's
// own goroutine takes over for good. Only whole chunks are taken from the upstream, so net/http's
// reader finds a body that begins there.
type steadyStream struct {
	mu   sync.Mutex // held while the loop works on the stream
	over bool
	// upstream and client are the sockets' descriptors.
	upstream, client uintptr
	// These are the relay's. A stream is out of the processor's cache by its next token,
	// so each pointer that is followed costs as much as measuring.
	meter    *meter
	stripper *usageStripper
	silence  *silenceTimer
	buffers  *bufferPool
	// passed counts the body's bytes.
	passed int64
	// complete is set at the reply's final event. Its record is left to the stream's own goroutine, so that
	// the loop never waits for a lock of the sink's.
	complete bool
	// unread has come from the upstream, and is not yet a whole chunk. unsent is still owed to the client.
	unread, unsent []byte

	relay     *relay
	dismissed chan struct{}
}

// passSteadily passes on the reply for as long as it is a steady stream. It must come before any Read.
func (r *relay) passSteadily() (passed int64, err error) {
	defer r.survive(&err)
	upstream, plainUpstream := r.body.conn.Conn.(*quietSocket)
	client, plainClient := r.conn.socket.(*quietSocket)
	chunked := r.from.Body != http.NoBody && r.from.TransferEncoding != nil
	// Expanding a compressed piece can take any time.
	encoded := measure.Encoding(r.from.Header.Get("Content-Encoding")) != "" || r.conn.listener.tls != nil
	if !plainUpstream || !plainClient || !chunked || encoded || !isStream(r.from) {
		return 0, nil
	}
	s := &steadyStream{
		meter:     r.meter,
		stripper:  r.stripper,
		silence:   r.silence,
		buffers:   &r.conn.listener.buffers,
		relay:     r,
		dismissed: make(chan struct{}),
	}
	// Closing a socket waits for these calls, so neither descriptor can become another's.
	// They fail only if one is closed already, which the next read or write finds out.
	_ = upstream.raw.Control(func(from uintptr) {
		_ = client.raw.Control(func(to uintptr) { s.carry(from, to) })
	})
	if s.complete {
		r.meter.end(record.OK)
	}
	if len(s.unsent) > 0 {
		_, err = r.conn.Write(s.unsent)
	}
	return s.passed, err
}

// carry returns once the stream is no longer steady, or its request has been cancelled.
func (s *steadyStream) carry(upstream, client uintptr) {
	s.upstream = upstream
	s.client = client
	s.silence.resume()
	defer s.silence.pause()
	steady := s.passBuffered()
	body := s.relay.body
	body.pool.suspendReading(body.conn)
	if steady {
		s.waitInLoop()
	}
	body.pool.resumeReading(body.conn, s.unread)
}

// waitInLoop returns once the loop no longer touches the stream.
func (s *steadyStream) waitInLoop() {
	loop := &s.relay.conn.listener.loop
	key, added := loop.add(s.relay.body.conn.socket, readable, s)
	if !added {
		return
	}
	select {
	case <-s.dismissed:
	case <-s.relay.ctx.Done():
	}
	loop.remove(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.over = true
}

func (s *steadyStream) onDismissal() { close(s.dismissed) }

// passBuffered passes on what came with the header.
func (s *steadyStream) passBuffered() (steady bool) {
	buf := s.buffers.take()
	defer s.buffers.put(buf)
	replies := s.relay.body.conn.replies
	n, _ := replies.Read(buf[:replies.Buffered()]) // they are there
	return s.pass(buf, n)
}

// onEvent reads once, and passes on what has come.
func (s *steadyStream) onEvent() (stays bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over {
		return false
	}
	defer s.survive()
	buf := s.buffers.take()
	defer s.buffers.put(buf)
	held := copy(buf[:], s.unread)
	n, errno := callSocket(unix.SYS_RECVFROM, s.upstream, buf[held:replyBuffer])
	if n == 0 {
		return errno == syscall.EAGAIN // or else the next reader meets the end too
	}
	s.silence.restart()
	return s.pass(buf, held+n)
}

// pass measures the whole chunks among the first bytes of buf, sends them as one, and keeps the rest.
func (s *steadyStream) pass(buf *copyBuffer, arrived int) (steady bool) {
	piece, rest, ordinary := joinChunks(buf[:arrived])
	s.unread = append(s.unread[:0], rest...)
	s.complete = s.meter.write(piece)
	steady = ordinary && len(rest) < replyBuffer && !s.complete
	if s.stripper != nil {
		piece = s.stripper.strip(piece, false)
	}
	if len(piece) == 0 {
		return steady
	}
	s.passed += int64(len(piece))
	chunk := appendChunk(buf[arrived:arrived], piece)
	var sent int
	if !s.complete {
		sent, _ = callSocket(unix.SYS_SENDTO, s.client, chunk) // the next writer meets an error too
	}
	if sent < len(chunk) {
		s.unsent = bytes.Clone(chunk[sent:])
		return false
	}
	return steady
}

// survive, when deferred, keeps a panic to the one stream.
func (s *steadyStream) survive() {
	if v := recover(); v != nil {
		s.relay.fault(v)
		s.relay.body.broke = errFault
	}
}
