package proxy

import (
	"bytes"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
)

// dropHopByHop removes the fields that describe one connection (RFC 9110,
// section 7.6.1).
func dropHopByHop(h http.Header) {
	for _, list := range h["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			h.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range [...]string{"Connection", "Proxy-Connection", "Keep-Alive", "Te", "Transfer-Encoding",
		"Upgrade", "Proxy-Authenticate", "Proxy-Authorization", "Trailer"} {
		delete(h, name)
	}
}

func hasToken(lists []string, token string) bool {
	return slices.ContainsFunc(strings.Split(strings.Join(lists, ","), ","), func(s string) bool {
		return strings.EqualFold(strings.TrimSpace(s), token)
	})
}

// clientHeader copies the request's fields as they were sent.
func clientHeader(c *fasthttp.RequestCtx) http.Header {
	// All names and values share one allocation, and their lists another.
	var text strings.Builder
	text.Grow(len(c.Request.Header.RawHeaders()))
	keep := func(p []byte) string {
		text.Write(p)
		return text.String()[text.Len()-len(p):]
	}
	lines := bytes.Count(c.Request.Header.RawHeaders(), []byte{'\n'})
	values := make([]string, 0, lines)
	h := make(http.Header, lines)
	// All would merge and unquote cookies.
	for name, value := range c.Request.Header.AllInOrder() {
		key := keep(name)
		if earlier := h[key]; earlier != nil {
			h[key] = append(earlier, keep(value))
			continue
		}
		values = append(values, keep(value))
		h[key] = slices.Clip(values[len(values)-1:])
	}
	return h
}

// makeOutbound turns a client's fields into those for the upstream.
func makeOutbound(h http.Header) {
	var upgrade []string
	if h["Upgrade"] != nil && hasToken(h["Connection"], "upgrade") && !hasToken(h["Upgrade"], "h2c") {
		// After an upgrade to h2c, requests would pass unseen.
		upgrade = h["Upgrade"]
	}
	trailers := h["Te"] != nil && hasToken(h["Te"], "trailers")
	dropHopByHop(h)
	for name := range h {
		// fasthttp has already answered Expect, and net/http writes the rest.
		if strings.HasPrefix(name, "X-Tacho-") || name == "Expect" || name == "Host" || name == "Content-Length" {
			delete(h, name)
		}
	}
	if upgrade != nil {
		h["Connection"] = []string{"Upgrade"}
		h["Upgrade"] = upgrade
	}
	if trailers {
		h["Te"] = []string{"trailers"}
	}
	if h["User-Agent"] == nil {
		h["User-Agent"] = []string{""} // or Go adds its own
	}
}

// forwardedTrailers are the names of the fields that follow a request's body: those
// announced, and once it has been read also the rest.
func forwardedTrailers(from *fasthttp.RequestHeader) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range from.Trailers() {
			if !bytes.HasPrefix(name, []byte("X-Tacho-")) && !yield(string(name)) {
				return
			}
		}
	}
}

func addTrailers(to http.Header, from *fasthttp.RequestHeader) {
	for name := range forwardedTrailers(from) {
		var values []string
		for _, value := range from.PeekAllTrailer(name) {
			values = append(values, string(value))
		}
		if values != nil {
			to[name] = values
		}
	}
}

// copyTrailers passes on the fields that followed a body that was read whole.
func copyTrailers(to *http.Request, from *fasthttp.RequestHeader) {
	if to.Body == nil || len(from.PeekTrailerKeys()) == 0 {
		return
	}
	trailers := http.Header{}
	addTrailers(trailers, from)
	if len(trailers) > 0 {
		to.Trailer = trailers
		to.ContentLength = -1
	}
}

// copyReplyHeader passes on the upstream's status and fields.
func copyReplyHeader(to *fasthttp.ResponseHeader, from *http.Response) {
	to.SetStatusCode(from.StatusCode)
	dropHopByHop(from.Header)
	for name, values := range from.Header {
		for _, value := range values {
			to.Add(name, value)
		}
	}
	for name := range from.Trailer {
		_ = to.AddTrailer(name) // it refuses those that RFC 9110 forbids
	}
}

// target returns the upstream's URL for a raw request target. The host is
// always the upstream's, and the path and query keep their spelling.
func target(upstream *url.URL, raw string) (u *url.URL, path string) {
	path, query, hasQuery := strings.Cut(raw, "?")
	if !strings.HasPrefix(path, "/") && path != "*" {
		// The absolute form, http://host/path.
		_, rest, _ := strings.Cut(path, "://")
		_, rest, _ = strings.Cut(rest, "/")
		path = "/" + rest
	}
	u = &url.URL{Scheme: upstream.Scheme, Host: upstream.Host, RawQuery: query, ForceQuery: hasQuery, Opaque: path}
	if path != "*" {
		u.Opaque = upstream.EscapedPath() + path
	}
	if strings.HasPrefix(u.Opaque, "//") {
		// An opaque path that starts so would be sent as a host.
		u.RawPath = u.Opaque
		u.Opaque = ""
		var err error
		u.Path, err = url.PathUnescape(u.RawPath)
		if err != nil {
			u.Path = u.RawPath
		}
	}
	return u, path
}
