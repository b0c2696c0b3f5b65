package webui

import (
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/gofiber/fiber/v2"
)

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'self'; frame-ancestors 'none'"

// guard refuses a foreign Host, by which a web page could read the UI through DNS
// rebinding.
func (s *Server) guard(c *fiber.Ctx) error {
	c.Set(fiber.HeaderContentSecurityPolicy, policy)
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	c.Set(fiber.HeaderReferrerPolicy, "no-referrer")
	c.Set(fiber.HeaderCacheControl, "private, no-cache")
	// c.Hostname would believe X-Forwarded-Host.
	if !s.opts.AllowsHost(string(c.Request().Header.Host())) {
		const refusal = "tacho does not answer to this host name; add it to allowed_hosts\n"
		return c.Status(http.StatusForbidden).SendString(refusal)
	}
	return c.Next()
}

// authorised takes the token as a bearer token or, from a browser, as a password.
func (s *Server) authorised(c *fiber.Ctx) bool {
	header := c.Get(fiber.HeaderAuthorization)
	_, given, ok := (&http.Request{Header: http.Header{"Authorization": {header}}}).BasicAuth()
	if !ok {
		_, given, _ = strings.Cut(header, " ")
	}
	return s.opts.Token == "" || subtle.ConstantTimeCompare([]byte(given), []byte(s.opts.Token)) == 1
}

func (s *Server) authorise(c *fiber.Ctx) error {
	if s.authorised(c) {
		return c.Next()
	}
	// A challenge would hold Live's request behind a password dialog, where it looks like no answer.
	if c.Path() != "/live-rows" {
		c.Set(fiber.HeaderWWWAuthenticate, `Basic realm="tacho: any name, and ui_token as the password"`)
	}
	const refusal = "give ui_token as a bearer token, or as the password with any name\n"
	return c.Status(http.StatusUnauthorized).SendString(refusal)
}
