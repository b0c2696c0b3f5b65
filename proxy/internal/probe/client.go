package probe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	callTimeout = 5 * time.Second
	// maxReply is well above a large vLLM's /metrics, and a tokenized thought.
	maxReply = 8 << 20
)

// The ways in which a call fails. Other errors are never passed on, as they
// quote the URL or the reply.
var (
	ErrUnreachable = errors.New("it does not answer")
	ErrRefused     = errors.New("it wants a key (401 or 403): set TACHO_UPSTREAM_KEY, or key_env in its [[upstream]]")
	errAbsent      = errors.New("it has no such page")
	// errFailed is for a page that is there, and may work next time.
	errFailed = errors.New("it answered with an error")
)

// A Client makes tacho's own calls to one server, and to no other.
type Client struct {
	// Root is the server's address. Its user and password are sent if Key is empty.
	Root *url.URL
	Key  string
	// Transport follows no redirect, unlike an http.Client.
	Transport http.RoundTripper
	UserAgent string

	place *place // nil if no client's request passes through this process
}

// NewRequest returns a GET, or a POST if there is a body. path may have a query.
func (c Client) NewRequest(ctx context.Context, path string, body []byte) *http.Request {
	u := *c.Root
	path, u.RawQuery, _ = strings.Cut(path, "?")
	u.User = nil
	u.RawPath = u.EscapedPath() + (&url.URL{Path: path}).EscapedPath() // or a %2F in the root would become a slash
	u.Path += path
	req := &http.Request{Method: http.MethodGet, URL: &u, Header: http.Header{"User-Agent": {c.UserAgent}}}
	if body != nil {
		req.Method = http.MethodPost
		req.ContentLength = int64(len(body))
		req.Body = io.NopCloser(bytes.NewReader(body))
		req.Header.Set("Content-Type", "application/json")
	}
	if c.Key != "" {
		req.Header.Set("Authorization", "Bearer "+c.Key)
	} else if c.Root.User != nil {
		password, _ := c.Root.User.Password()
		req.SetBasicAuth(c.Root.User.Username(), password)
	}
	return req.WithContext(ctx)
}

func (c Client) call(ctx context.Context, path string, body []byte) ([]byte, error) {
	if c.place != nil && strings.HasPrefix(path, swapPrefix) {
		if !c.place.take() {
			return nil, ErrUnreachable
		}
		defer c.place.free()
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := c.Transport.RoundTrip(c.NewRequest(ctx, path, body))
	if err != nil {
		return nil, ErrUnreachable
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, ErrRefused
	case err != nil:
		return nil, ErrUnreachable
	case status >= http.StatusBadGateway || status == http.StatusTooManyRequests || status == http.StatusConflict:
		// Still loading, full, or behind a proxy that cannot reach it.
		return nil, fmt.Errorf("%w (status %d)", ErrUnreachable, status)
	case status == http.StatusInternalServerError || status == http.StatusBadRequest:
		// llama.cpp's router answers so for a model that is not loaded just now.
		return nil, errFailed
	case status != http.StatusOK || len(reply) > maxReply:
		return nil, errAbsent
	}
	return reply, nil
}

// A route leads to the pages of one model's server.
type route struct{ prefix, query string }

func (r route) to(path string) string {
	if r.query != "" {
		path += "?" + r.query
	}
	return r.prefix + path
}

// toChild leads on through llama.cpp's router to a model, and never loads it.
func (r route) toChild(model string) route {
	r.query = url.Values{"model": {model}, "autoload": {"false"}}.Encode()
	return r
}

// A survey is a series of calls. It keeps the gravest failure that leaves their
// picture incomplete; a page that a server lacks is no such failure.
type survey struct {
	Client
	err error
	// failed is set if the last call ended in errFailed.
	failed bool
	// earlier are the models of the last picture, if there was one.
	earlier map[string]Model
}

func (s *survey) get(ctx context.Context, path string) gjson.Result { return s.post(ctx, path, nil) }

// post is a GET if there is no body.
func (s *survey) post(ctx context.Context, path string, body []byte) gjson.Result {
	if errors.Is(s.err, ErrUnreachable) {
		return gjson.Result{}
	}
	reply, err := s.call(ctx, path, body)
	s.failed = errors.Is(err, errFailed)
	if errors.Is(err, ErrUnreachable) || errors.Is(err, ErrRefused) {
		s.err = err
	}
	return gjson.ParseBytes(reply)
}
