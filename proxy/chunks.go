package proxy

import (
	"bufio"
	"bytes"
	"strconv"
)

const crlf = "\r\n"

// appendChunkSize appends the line that goes before a chunk's data (RFC 9112, section 7.1).
func appendChunkSize(to []byte, size int) []byte {
	return append(strconv.AppendInt(to, int64(size), 16), crlf...)
}

func appendChunk(to, data []byte) []byte {
	to = appendChunkSize(to, len(data))
	to = append(to, data...)
	return append(to, crlf...)
}

// joinChunks returns the data of the whole chunks at the start of p, moved together in place, and the rest.
// It reports whether that could be the start of another. If not, it is the body's end, a rarer form or a
// mistake, all of which are for net/http to read.
func joinChunks(p []byte) (data, rest []byte, ordinary bool) {
	data = p[:0]
	for rest = p; ; {
		line, body, found := bytes.Cut(rest, []byte{'\n'})
		if !found {
			return data, rest, true
		}
		digits, ended := bytes.CutSuffix(line, []byte{'\r'})
		size, err := strconv.ParseUint(string(digits), 16, 16)
		if !ended || err != nil || size == 0 {
			return data, rest, false
		}
		if len(body) < int(size) {
			return data, rest, true
		}
		// Whole data must not wait for its line end, which may only come with the next chunk.
		next, ended := bytes.CutPrefix(body[size:], []byte(crlf))
		if !ended {
			return data, rest, false
		}
		data = append(data, body[:size]...)
		rest = next
	}
}

// A chunkWriter sends each write as a chunk, at once.
type chunkWriter struct{ to *bufio.Writer }

func (w chunkWriter) Write(p []byte) (int, error) {
	// A buffer keeps its first error for Flush.
	_, _ = w.to.Write(appendChunkSize(w.to.AvailableBuffer(), len(p)))
	_, _ = w.to.Write(p)
	_, _ = w.to.WriteString(crlf)
	return len(p), w.to.Flush()
}
