package proxy

import (
	"bytes"
	"iter"
	"maps"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"
)

// A hopByHop knows which fields of a header describe one connection (RFC 9110, section 7.6.1). It holds
// the names that Connection adds to the standard ones: a header can have thousands, and as many fields.
type hopByHop map[string]bool

// newHopByHop takes the values of a header's Connection fields.
func newHopByHop(connection []string) (named hopByHop) {
	for _, list := range connection {
		for item := range strings.SplitSeq(list, ",") {
			name := strings.TrimSpace(item)
			if strings.EqualFold(name, "Keep-Alive") {
				continue // it is standard, and most headers then need no map
			}
			if named == nil {
				named = hopByHop{}
			}
			named[http.CanonicalHeaderKey(name)] = true
		}
	}
	return named
}

// has takes a canonical name.
func (named hopByHop) has(name string) bool {
	switch name {
	case "Connection", "Proxy-Connection", "Keep-Alive", "Te", "Transfer-Encoding", "Upgrade",
		"Proxy-Authenticate", "Proxy-Authorization", "Trailer":
		return true
	}
	return named[name]
}

func dropHopByHop(h http.Header) {
	hop := newHopByHop(h["Connection"])
	maps.DeleteFunc(h, func(name string, _ []string) bool { return hop.has(name) })
}

func hasToken(lists []string, token string) bool {
	for _, list := range lists {
		for item := range strings.SplitSeq(list, ",") {
			if strings.EqualFold(strings.TrimSpace(item), token) {
				return true
			}
		}
	}
	return false
}

// makeOutbound turns a client's fields into those for the upstream.
func makeOutbound(h fields) fields {
	connection := h.values("Connection")
	hop := newHopByHop(connection)
	upgrade := h.values("Upgrade")
	trailers := hasToken(h.values("Te"), "trailers")
	h.drop(func(name string) bool {
		// fasthttp has already answered Expect, and an outbound writes its own Host and length. fasthttp
		// also lets through names with a space inside, which servers would read each in their own way.
		return name == "Expect" || name == "Host" || name == "Content-Length" || strings.Contains(name, " ") ||
			strings.HasPrefix(name, "X-Tacho-") || hop.has(name)
	})
	// After an upgrade to h2c, requests would pass unseen.
	if upgrade != nil && hasToken(connection, "upgrade") && !hasToken(upgrade, "h2c") {
		h = append(h, field{name: "Connection", value: "Upgrade"})
		h = append(h, field{name: "Upgrade", value: strings.Join(upgrade, ", ")})
	}
	if trailers {
		h = append(h, field{name: "Te", value: "trailers"})
	}
	return h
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
func copyTrailers(to *outbound, from *fasthttp.RequestHeader) {
	if to.body == nil || len(from.PeekTrailerKeys()) == 0 {
		return
	}
	trailers := http.Header{}
	addTrailers(trailers, from)
	if len(trailers) > 0 {
		to.trailers = trailers
		to.length = -1
	}
}

// copyReplyHeader passes on the upstream's status and fields.
func copyReplyHeader(to *fasthttp.ResponseHeader, from *http.Response) {
	to.SetStatusCode(from.StatusCode)
	hop := newHopByHop(from.Header["Connection"])
	for name, values := range from.Header {
		if hop.has(name) {
			continue
		}
		for _, value := range values {
			to.Add(name, value)
		}
	}
	for name := range from.Trailer {
		_ = to.AddTrailer(name) // it refuses those that RFC 9110 forbids
	}
}
