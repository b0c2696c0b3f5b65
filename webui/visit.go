package webui

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/report/period"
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
	// now is its arrival, in the zone in which times are read and shown.
	now time.Time
}

func (v *visit) zone() *time.Location { return v.now.Location() }

// scopeKeys are the parameters that follow a visitor from page to page.
func scopeKeys() []string {
	return []string{"since", "from", "to", "client", "user", "model", "upstream", "conversation"}
}

func periodOf(query url.Values) period.Query {
	return period.Query{Since: query.Get("since"), From: query.Get("from"), To: query.Get("to")}
}

func (s *Server) visit(handle func(*visit) error) fiber.Handler {
	return func(c *fiber.Ctx) error {
		query, err := queryOf(c)
		if err != nil {
			return badRequest("the query string is malformed: %v", err)
		}
		v := &visit{Ctx: c, query: query, now: s.now()}
		if _, isPage := s.routeOf(c); isPage && query.Has("from") {
			// The form still holds the length that a link of the period put there.
			query.Del("since")
		}
		asked := periodOf(query)
		if v.span, err = asked.Span(v.now); err != nil {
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
		Manual: link("findings", v.scope()),
		JSON:   link("api/report", v.scope()),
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
