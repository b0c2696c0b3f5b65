package proxy

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"tacho/store/record"
)

// A refusal is an error that tacho answers itself. Its message holds nothing
// from the request or the upstream's reply.
type refusal struct {
	status        int
	code, message string
}

// The codes of the refusals that stand for a reply which never came.
const (
	codeTimeout     = "upstream_timeout"
	codeUnreachable = "upstream_unreachable"
)

func (r *refusal) kind() record.ErrorKind {
	if r.code == codeTimeout || r.code == codeUnreachable {
		return record.Unreachable
	}
	return record.OtherError
}

// write answers in OpenAI's error shape, which clients know how to show.
func (r *refusal) write(c *fasthttp.RequestCtx) {
	type detail struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    string  `json:"code"`
	}
	kind := "invalid_request_error"
	if r.status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	// Strings always marshal.
	body, _ := json.Marshal(map[string]detail{"error": {Message: r.message, Type: kind, Code: r.code}})
	c.SetStatusCode(r.status)
	c.SetContentType("application/json")
	c.SetBody(body)
}

func stoppingRefusal() *refusal {
	return &refusal{status: http.StatusServiceUnavailable, code: "tacho_stopping", message: errShutdown.Error()}
}

func faultRefusal() *refusal {
	return &refusal{
		status:  http.StatusInternalServerError,
		code:    "tacho_fault",
		message: "a fault in tacho broke off this request; its log has the details",
	}
}

func connectRefusal() *refusal {
	return &refusal{
		status:  http.StatusMethodNotAllowed,
		code:    "not_a_forward_proxy",
		message: "tacho is a reverse proxy; use its address as the client's base URL",
	}
}

// unanswered explains why the upstream gave no reply.
func (p *Proxy) unanswered(ctx context.Context, err error) *refusal {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errSilent):
		message := fmt.Sprintf("%v (%v)", errSilent, p.opts.UpstreamTimeout)
		return &refusal{status: http.StatusGatewayTimeout, code: codeTimeout, message: message}
	case errors.Is(cause, errUploadBroke):
		return incompleteBody()
	case cause != nil:
		return stoppingRefusal()
	}
	// Other errors quote what the upstream sent, or the request.
	why := "it closed the connection or did not speak HTTP"
	if op, ok := errors.AsType[*net.OpError](err); ok {
		why = op.Err.Error()
	} else if cert, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		why = cert.Err.Error() + "; for a private CA, set ca_file"
	}
	return &refusal{
		status:  http.StatusBadGateway,
		code:    codeUnreachable,
		message: fmt.Sprintf("tacho got no reply from the upstream at %s: %s", p.opts.Upstream.Host, why),
	}
}

// refuseMalformed answers what fasthttp could not parse. Its own messages quote
// the request.
func (p *Proxy) refuseMalformed(c *fiber.Ctx, err error) error {
	r := &refusal{
		status:  http.StatusBadRequest,
		code:    "malformed_request",
		message: "the request is not valid HTTP, or broke off",
	}
	e, ok := errors.AsType[*fiber.Error](err)
	switch {
	case ok && e.Code == http.StatusRequestHeaderFieldsTooLarge:
		message := fmt.Sprintf("the request's headers are over tacho's limit of %d KiB", maxHeaderBytes>>10)
		r = &refusal{status: e.Code, code: "headers_too_large", message: message}
	case ok && e.Code == http.StatusRequestTimeout:
		message := "the request did not arrive within client_timeout"
		r = &refusal{status: e.Code, code: "client_timeout", message: message}
	}
	if p.ctx.Err() != nil {
		r = stoppingRefusal()
	}
	r.write(c.Context())
	if conn, ok := c.Context().Conn().(*clientConn); ok {
		conn.linger.Store(r.status != http.StatusRequestTimeout)
	}
	return nil
}
