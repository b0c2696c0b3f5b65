package proxy

import (
	"bufio"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// An outbound is a request as the upstream gets it. net/http's Request would sort its fields, add a
// User-Agent and respell its target, and filling one in was a twentieth of a small request's cost.
type outbound struct {
	method, target string
	fields         fields
	// last asks the server to close the connection after its reply.
	last bool

	body io.ReadCloser // nil if there is none
	// length is negative for a body that is sent in chunks.
	length int64
	// bodyAgain is nil unless the body can be sent a second time.
	bodyAgain func() (io.ReadCloser, error)
	// trailers has the announced names from the start, and the values once the body has been read.
	trailers http.Header
}

// target returns what the upstream is asked for, and the path as the client gave it. The host is
// always the upstream's, and the path and query keep their spelling.
func target(upstream *url.URL, raw string) (sent, path string) {
	path, _, _ = strings.Cut(raw, "?")
	query := raw[len(path):]
	if path == "*" {
		return raw, path
	}
	if !strings.HasPrefix(path, "/") {
		// The absolute form, http://host/path.
		_, rest, _ := strings.Cut(path, "://")
		_, rest, _ = strings.Cut(rest, "/")
		path = "/" + rest
	}
	return upstream.EscapedPath() + path + query, path
}

// inline reports whether the request is small enough to be sent before the reply is read.
func (o *outbound) inline() bool { return o.length >= 0 && o.length <= inlineBody }

// repeatable reports whether the request could be sent again.
func (o *outbound) repeatable() bool { return o.body == nil || o.bodyAgain != nil }

// write sends the request through w, an empty buffer in front of conn, and closes its body.
func (o *outbound) write(w *bufio.Writer, conn io.Writer, host string) error {
	// Here and below, the buffer keeps its first error for Flush.
	_, _ = w.Write(o.appendHeader(w.AvailableBuffer(), host))
	if o.body == nil {
		return w.Flush()
	}
	defer o.body.Close()
	if o.inline() {
		if err := o.copyBody(w); err != nil {
			return err
		}
		return w.Flush()
	}
	// The server may answer a header before its body has come.
	if err := w.Flush(); err != nil {
		return err
	}
	if o.length >= 0 {
		return o.copyBody(conn)
	}
	if _, err := io.Copy(chunkWriter{to: w}, o.body); err != nil {
		return err
	}
	_, _ = w.WriteString("0" + crlf)
	_ = o.trailers.Write(w)
	_, _ = w.WriteString(crlf)
	return w.Flush()
}

func (o *outbound) copyBody(to io.Writer) error {
	n, err := io.Copy(to, o.body)
	if err == nil && n < o.length {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (o *outbound) appendHeader(to []byte, host string) []byte {
	line := func(parts ...string) {
		for _, part := range parts {
			to = append(to, part...)
		}
		to = append(to, crlf...)
	}
	line(o.method, " ", o.target, " HTTP/1.1")
	line("Host: ", host)
	for _, f := range o.fields {
		line(f.name, ": ", f.value)
	}
	if o.last {
		line("Connection: close")
	}
	switch {
	case o.length < 0:
		line("Transfer-Encoding: chunked")
	case o.length > 0, o.method == http.MethodPost, o.method == http.MethodPut, o.method == http.MethodPatch:
		line("Content-Length: ", strconv.FormatInt(o.length, 10))
	}
	if len(o.trailers) > 0 {
		line("Trailer: ", strings.Join(slices.Sorted(maps.Keys(o.trailers)), ","))
	}
	line()
	return to
}
