package webui

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/report"
	"tacho/report/period"
	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/record"
)

// A visit is one request for a page or for the API.
type visit struct {
	*fiber.Ctx
	// ctx ends if the visitor leaves.
	ctx   context.Context
	query url.Values
	span  record.Span
}

// scopeKeys are the parameters that follow a visitor from page to page.
func scopeKeys() []string { return []string{"since", "from", "to", "client", "model"} }

func badRequest(format string, args ...any) error {
	return fiber.NewError(http.StatusBadRequest, fmt.Sprintf(format, args...))
}

func (s *Server) visit(handle func(*visit) error) fiber.Handler {
	return func(c *fiber.Ctx) error {
		query, err := url.ParseQuery(string(c.Request().URI().QueryString()))
		if err != nil {
			return badRequest("the query string is malformed: %v", err)
		}
		// Forms send their empty fields too.
		maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
		v := &visit{Ctx: c, query: query}
		if v.span, err = (&period.Query{Since: query.Get("since"), From: query.Get("from"), To: query.Get("to")}).Span(time.Now()); err != nil {
			return badRequest("%v", err)
		}
		var cancel context.CancelFunc
		v.ctx, cancel = context.WithCancel(s.ctx)
		defer cancel()
		// Fiber does not notice a visitor leaving. As nothing more will be read from
		// this connection, a read of it returns just when that happens.
		c.Context().SetConnectionClose()
		conn := c.Context().Conn()
		go func() {
			_ = conn.SetReadDeadline(time.Time{}) // on a closed connection the read fails too
			if _, err := conn.Read(make([]byte, 1)); err != nil {
				cancel()
			}
		}()
		return handle(v)
	}
}

// only refuses parameters besides the scope and those named, as a misspelt filter
// would silently select everything.
func (v *visit) only(keys ...string) error {
	keys = append(scopeKeys(), keys...)
	for key := range v.query {
		if !slices.Contains(keys, key) {
			return badRequest("%q is not a parameter; those allowed are %s", key, strings.Join(keys, ", "))
		}
	}
	return nil
}

func (v *visit) scope() url.Values {
	scope := maps.Clone(v.query)
	maps.DeleteFunc(scope, func(key string, _ []string) bool { return !slices.Contains(scopeKeys(), key) })
	return scope
}

// link is relative, so that the UI also works under a front proxy's prefix.
// changes are keys and values in turn; an empty value removes its key.
func link(path string, from url.Values, changes ...string) string {
	query := url.Values{}
	maps.Copy(query, from)
	for i := 0; i < len(changes); i += 2 {
		if query.Set(changes[i], changes[i+1]); changes[i+1] == "" {
			query.Del(changes[i])
		}
	}
	return strings.TrimSuffix("./"+path+"?"+query.Encode(), "?")
}

func (v *visit) links() view.Links {
	return view.Links{
		Preset: func(id string) string { return link("preset", v.scope(), "id", id) },
		Requests: func(filter url.Values) string {
			query := v.scope()
			maps.Copy(query, filter)
			return link("requests", query)
		},
	}
}

// A page is what the layout shows.
type page struct {
	Title, Subtitle string
	// Tab is the path of the tab that it belongs to, and Path its own.
	Tab, Path    string
	Query, Scope url.Values
	// Report is set on a page that has a period and a filter.
	Report *report.Report
	Timed  bool
	Health health
	Body   template.HTML
}

func templateFuncs() template.FuncMap {
	return template.FuncMap{"link": link, "plain": unit.Plain, "list": func(items ...string) []string { return items }}
}

// show sends a page whose body is the parts in order.
func (s *Server) show(v *visit, p page, parts ...part) error {
	for _, render := range parts {
		html, err := render()
		if err != nil {
			return err
		}
		p.Body += html
	}
	if p.Report != nil {
		p.Subtitle, p.Timed = view.Subtitle(p.Report), true
	}
	p.Path, p.Query, p.Scope, p.Health = strings.Trim(v.Path(), "/"), v.query, v.scope(), s.health()
	return s.templates.ExecuteTemplate(v.Type("html", "utf-8"), "layout", p)
}

type part func() (template.HTML, error)

func (v *visit) sections(sections ...view.Section) part {
	return func() (template.HTML, error) { return view.Fragment(sections, v.links()) }
}

func partial[T any](s *Server, name string, data T) part {
	return func() (template.HTML, error) {
		var b strings.Builder
		err := s.templates.ExecuteTemplate(&b, name, data)
		return template.HTML(b.String()), err
	}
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
	return s.show(&visit{Ctx: c, query: url.Values{}}, page{Title: http.StatusText(status), Tab: "none"}, partial(s, "error", err.Error()))
}
