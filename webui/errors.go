package webui

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"
)

func badRequest(format string, args ...any) error {
	return fiber.NewError(http.StatusBadRequest, fmt.Sprintf(format, args...))
}

func (s *Server) fail(c *fiber.Ctx, err error) error {
	status := http.StatusInternalServerError
	if known, ok := errors.AsType[*fiber.Error](err); ok {
		status = known.Code
	}
	c.Status(status)
	if status == http.StatusServiceUnavailable {
		c.Set(fiber.HeaderRetryAfter, "10")
	}
	switch path := c.Path(); {
	case c.GetRespHeader(fiber.HeaderContentSecurityPolicy) == "":
		// It never got past the guard, and so is owed no details.
		return c.SendString(http.StatusText(status))
	case strings.HasPrefix(path, "/api/"):
		return c.JSON(map[string]string{"error": err.Error()})
	}
	return s.showFailure(c, failure{Status: http.StatusText(status), Message: err.Error()})
}

// A failure is an error as a page shows it.
type failure struct {
	Status, Message string
	// Back is the page without its own parameters, or the overview.
	Back string
}

// showFailure keeps the page's forms and what was typed, so that it can be put right.
func (s *Server) showFailure(c *fiber.Ctx, f failure) error {
	v := &visit{Ctx: c}
	v.query, _ = queryOf(c) // a malformed one may be the very failure
	route, found := s.routeOf(c)
	if !found {
		if c.Response().StatusCode() == http.StatusNotFound {
			f.Message = "tacho has no page at " + c.Path()
		}
		f.Back = link("", nil)
		return s.show(v, page{Title: f.Status}, partial(s, "error", f))
	}
	p := page{Title: cmp.Or(route.Title, f.Status), Chips: nameChips(v.reportScope().key.filter)}
	p.Chips.add(v.query.Has("preset"), "preset", "preset: "+v.query.Get("preset"))
	// An error begins with the name of the parameter at fault.
	culprit, _, _ := strings.Cut(strings.Replace(f.Message, ":", " ", 1), " ")
	if route.Timed && slices.Contains(scopeKeys(), culprit) {
		p.Culprit = culprit
		p.Fault = f.Message
		return s.show(v, p)
	}
	f.Back = link(route.Tab, v.scope())
	if route.Form != nil {
		return s.show(v, p, partial(s, "error", f), route.Form(v))
	}
	return s.show(v, p, partial(s, "error", f))
}
