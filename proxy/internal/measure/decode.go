package measure

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// maxDecoded is the most that a compressed reply is expanded to.
const maxDecoded = 256 << 20

// zstdWindow is the limit that RFC 9659 sets for HTTP.
const zstdWindow = 8 << 20

// A decoder expands a copy of a compressed reply as it arrives. Decompressors
// pull their input, so it runs one as a coroutine: write returns once the piece
// is used up, and timings stay as exact as for a plain reply.
type decoder struct {
	input  []byte
	resume func() (struct{}, bool)
	stop   func()
	pause  func(struct{}) bool
}

func newDecoder(encoding string, r *Reply) *decoder {
	d := &decoder{}
	d.resume, d.stop = iter.Pull(func(pause func(struct{}) bool) {
		d.pause = pause
		if reason := d.run(encoding, r); reason != "" && !r.complete {
			r.unmeasured = reason
		}
	})
	return d
}

func (d *decoder) write(p []byte) {
	d.input = p
	d.resume()
}

// Read gives the decompressor its input, pausing until there is some.
func (d *decoder) Read(p []byte) (int, error) {
	for len(d.input) == 0 {
		if !d.pause(struct{}{}) {
			return 0, io.EOF
		}
	}
	n := copy(p, d.input)
	d.input = d.input[n:]
	return n, nil
}

// run decodes until the reply is complete, and returns why it could not.
func (d *decoder) run(encoding string, r *Reply) (unmeasured string) {
	plain, err := decompress(encoding, bufio.NewReader(d))
	if err != nil {
		return undecodable
	}
	defer plain.Close()
	buf := make([]byte, 4096)
	window := windowSize(encoding)
	var remembered, total int
	defer func() { r.account.give(remembered) }()
	for !r.complete {
		n, err := plain.Read(buf)
		more := min(n, window-remembered)
		if !r.account.take(more) {
			return buffersFull
		}
		remembered += more
		r.framing.write(r, buf[:n])
		total += n
		if total > maxDecoded {
			return replyTooLarge
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return undecodable
		}
	}
	return ""
}

// Encoding reads the value of Content-Encoding. It is empty for a plain body.
func Encoding(declared string) string {
	encoding := strings.ToLower(declared)
	if encoding == "identity" {
		return ""
	}
	return encoding
}

// WithExpanded calls read with a body's plain text, unless that is broken or too large to hold.
func WithExpanded(encoding string, body []byte, budget Budget, read func(plain []byte)) {
	if encoding == "" {
		read(body)
		return
	}
	held := account{budget: budget}
	defer held.close()
	if plain := expand(encoding, body, &held); plain != nil {
		read(plain)
	}
}

// expand returns a compressed body as plain text, or nil if that is broken or too large to hold.
func expand(encoding string, body []byte, a *account) []byte {
	plain, err := decompress(encoding, bytes.NewReader(body))
	if err != nil {
		return nil
	}
	defer plain.Close()
	var expanded bytes.Buffer
	// Each piece is paid for twice, for the decompressor's window and the buffer's growth.
	const piece = freeBytes / 2
	for expanded.Len() <= maxDocument && a.take(2*piece) {
		n, err := expanded.ReadFrom(io.LimitReader(plain, piece))
		if err != nil {
			return nil
		}
		if n < piece {
			return expanded.Bytes()
		}
	}
	return nil
}

// windowSize is the most of its output that a decompressor remembers. The 32 KiB of
// gzip and deflate are too few to count.
func windowSize(encoding string) int {
	switch encoding {
	case "br":
		return 16 << 20
	case "zstd":
		return zstdWindow
	}
	return 0
}

func decompress(encoding string, r io.Reader) (io.ReadCloser, error) {
	switch encoding {
	case "gzip", "x-gzip":
		return gzip.NewReader(r)
	case "deflate":
		return zlib.NewReader(r)
	case "br":
		return io.NopCloser(brotli.NewReader(r)), nil
	case "zstd":
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	}
	return nil, errors.ErrUnsupported
}
