package webui

import (
	"cmp"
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
func scopeKeys() []string {
	return []string{"since", "from", "to", "client", "user", "model", "upstream", "conversation"}
}

func periodOf(query url.Values) period.Query {
	return period.Query{Since: query.Get("since"), From: query.Get("from"), To: query.Get("to")}
}

func badRequest(format string, args ...any) error {
	return fiber.NewError(http.StatusBadRequest, fmt.Sprintf(format, args...))
}

func (s *Server) visit(handle func(*visit) error) fiber.Handler {
	return func(c *fiber.Ctx) error {
		query, err := queryOf(c)
		if err != nil {
			return badRequest("the query string is malformed: %v", err)
		}
		v := &visit{Ctx: c, query: query}
		asked := periodOf(query)
		if v.span, err = asked.Span(time.Now()); err != nil {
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

// queryOf returns what it could read, even with an error.
func queryOf(c *fiber.Ctx) (url.Values, error) {
	query, err := url.ParseQuery(string(c.Request().URI().QueryString()))
	// Forms send their empty fields too.
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return query, err
}

// only refuses parameters besides the scope and those named, as a misspelt filter
// would silently select everything.
func (v *visit) only(keys ...string) error {
	keys = slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(scopeKeys(), key) })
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

// unpaged is the query without its place in a list, which no other list shares.
func (v *visit) unpaged() url.Values {
	query := maps.Clone(v.query)
	query.Del("offset")
	query.Del("cursor")
	return query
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
			if filter.Has("from") {
				// A finding's query is whole, with the very period that it counted.
				return link("requests", filter)
			}
			query := v.scope()
			maps.Copy(query, filter)
			return link("requests", query)
		},
	}
}

// A page is what the layout shows. Its handler may leave empty what its route has said.
type page struct {
	Title, Subtitle string
	// Tab is the path of the tab that it belongs to.
	Tab string
	// Report is set on a page that shows one, and gives it its subtitle and chips.
	Report *report.Report
	Timed  bool
	// Chips say what it is filtered by.
	Chips chips

	// The rest is filled in by show.
	Path            string
	Query, Scope    url.Values
	Navigation      []navLink
	Styles, Scripts []string
	// Hidden are the parameters that the filter's form keeps without showing them.
	Hidden []string
	Health health
	Body   template.HTML
}

func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"link":   link,
		"plain":  unit.Plain,
		"list":   func(items ...string) []string { return items },
		"others": func() string { return record.Others },
	}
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
	if route, found := s.routeOf(v.Ctx); found {
		p.follow(route)
	}
	if p.Report != nil {
		p.Subtitle = cmp.Or(p.Subtitle, view.Subtitle(p.Report))
		p.Timed = true
		p.Chips = append(nameChips(p.Report.Filter), p.Chips...)
	}
	if p.Timed && p.Chips == nil {
		p.Chips = nameChips(v.reportScope().key.filter)
	}
	if v.ctx != nil {
		s.countHosts(v.ctx)
	}
	p.Navigation = s.navigation(p.Tab)
	p.Path = strings.Trim(v.Path(), "/")
	p.Query = v.unpaged()
	p.Scope = v.scope()
	p.Health = s.health()
	return s.templates.ExecuteTemplate(v.Type("html", "utf-8"), "layout", p)
}

func (p *page) follow(route pageRoute) {
	p.Title = cmp.Or(p.Title, route.Title)
	p.Tab = route.Tab
	p.Timed = p.Timed || route.Timed
	for _, key := range route.Keys {
		if !slices.Contains(scopeKeys(), key) {
			p.Hidden = append(p.Hidden, key)
		}
	}
	for _, name := range route.Assets {
		if strings.HasSuffix(name, ".css") {
			p.Styles = append(p.Styles, name)
		} else {
			p.Scripts = append(p.Scripts, name)
		}
	}
}

type part func() (template.HTML, error)

func (v *visit) sections(sections ...view.Section) part {
	return func() (template.HTML, error) { return view.Fragment(sections, v.links()) }
}

// answer opens a page with the answer to its question, in a sentence.
func (v *visit) answer(sentence string) part { return v.sections(view.Answer(sentence)) }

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
	// The page keeps its forms and what was typed, so that it can be put right.
	v := &visit{Ctx: c}
	v.query, _ = queryOf(c)
	parts := []part{partial(s, "error", err.Error())}
	route, found := s.routeOf(c)
	if !found {
		return s.show(v, page{Title: http.StatusText(status), Tab: "none"}, parts...)
	}
	if route.Form != nil {
		parts = append(parts, route.Form(v))
	}
	p := page{Title: cmp.Or(route.Title, http.StatusText(status)), Chips: nameChips(v.reportScope().key.filter)}
	p.Chips.add(v.query.Has("preset"), "preset", "preset: "+v.query.Get("preset"))
	return s.show(v, p, parts...)
}
