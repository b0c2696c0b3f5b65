package proxy

import (
	"errors"
	"io"
)

// headroom is left before a piece, for a chunk's size or a header that has waited for its body.
const headroom = 1 << 10

// A pump is the body that fasthttp is given. It sends each piece in one write, straight
// to the client, and holds a buffer only while it has a piece. fasthttp would hold two for
// as long as a stream is open. The header, the last chunk and the trailers stay its work.
type pump struct {
	io.ReadCloser
	relay   *relay
	chunked bool
}

// SupportsBodyWriteTo makes fasthttp call WriteTo in place of Read.
func (*pump) SupportsBodyWriteTo() bool { return true }

// WriteTo passes by fasthttp's writer, which is empty, as the header has been flushed.
func (p *pump) WriteTo(io.Writer) (sent int64, err error) {
	if p.chunked {
		sent, err = p.relay.passSteadily()
	}
	for err == nil {
		p.relay.awaitPiece()
		var n int
		n, err = p.passPiece()
		sent += int64(n)
	}
	if errors.Is(err, io.EOF) {
		return sent, nil
	}
	return sent, err
}

func (p *pump) passPiece() (int, error) {
	conn := p.relay.conn
	buf := conn.listener.buffers.take()
	defer conn.listener.buffers.put(buf)
	n, readErr := p.Read(buf[headroom : len(buf)-len(crlf)])
	if n == 0 {
		return 0, readErr
	}
	before := conn.takeHeld()
	end := headroom + n
	if p.chunked {
		var line [8]byte
		before = appendChunkSize(line[:0], n)
		end += copy(buf[end:], crlf)
	}
	start := headroom - len(before)
	copy(buf[start:], before)
	if _, err := conn.Write(buf[start:end]); err != nil {
		return 0, err
	}
	return n, readErr
}
