package webui

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/internal/search"
	"tacho/store/record"
)

// noTab is the tab of a page that belongs to none. The empty one is the Overview's.
const noTab = "none"

// A pageRoute says what is known of a page before its handler runs, and so also when that fails.
type pageRoute struct {
	// Path has no slash. Tab is the path of the tab that it belongs to.
	Path, Tab string
	Title     string
	// Timed pages have the period's links and the filter.
	Timed bool
	// Keys are its own parameters, which the filter's form keeps.
	Keys []string
	// Assets are its own stylesheets and scripts, in static.
	Assets []string
	// Form, if set, is shown under an error, so that the page's own parameters can be put right.
	Form func(*visit) part
}

// addPage serves a page.
func (s *Server) addPage(route pageRoute, handle func(*visit) error) {
	s.pages[route.Path] = route
	if route.Timed {
		s.app.Get("/"+route.Path, s.filtered(handle))
	} else {
		s.app.Get("/"+route.Path, s.visit(handle))
	}
}

func (s *Server) routeOf(c *fiber.Ctx) (route pageRoute, found bool) {
	route, found = s.pages[strings.ToLower(strings.Trim(c.Path(), "/"))]
	return route, found
}

// rootOf is the relative link to the UI's root, or empty for a path that is right under it. tacho
// does not know a front proxy's prefix, so no link may be absolute.
func rootOf(c *fiber.Ctx) string {
	return strings.Repeat("../", max(strings.Count(c.Path(), "/")-1, 0))
}

// dropSlashes sends a visitor from /requests/ to /requests, where the page's links work.
func (s *Server) dropSlashes(c *fiber.Ctx) error {
	route, isPage := s.routeOf(c)
	if !isPage || rootOf(c) == "" {
		return c.Next()
	}
	query := string(c.Request().URI().QueryString())
	return c.Redirect(strings.TrimSuffix(rootOf(c)+route.Path+"?"+query, "?"))
}

// A navLink is a tab in the header.
type navLink struct{ Path, Name string }

func (s *Server) navigation(l *layout) []navLink {
	links := []navLink{
		{Path: "", Name: "Overview"},
		{Path: "capacity", Name: "Capacity"},
		{Path: "changes", Name: "Changes"},
		{Path: "who", Name: "Who"},
		{Path: "presets", Name: "Presets"},
		{Path: "requests", Name: "Requests"},
		{Path: "live", Name: "Live"},
	}
	// A report knows its own period, which may lie before the census's.
	if l.Tab == "hosts" || s.hosts.several.Load() || l.Report != nil && len(l.Report.Peers) > 1 {
		links = append(links, navLink{Path: "hosts", Name: "Hosts"})
	}
	return links
}

// censusReach is the longest of the periods that a page offers.
const censusReach = 30 * 24 * time.Hour

// A hostCensus remembers whether the records are those of several hosts, or of one host's several upstreams.
type hostCensus struct {
	several atomic.Bool
	// mu is held by the one page that looks, and guards due.
	mu  sync.Mutex
	due time.Time
}

// countHosts looks now and then. It gives up soon, as Live must open even when the database does not.
func (s *Server) countHosts(ctx context.Context) {
	if s.opts.Open == nil || !s.hosts.mu.TryLock() {
		return
	}
	defer s.hosts.mu.Unlock()
	now := time.Now()
	if now.Before(s.hosts.due) {
		return
	}
	s.hosts.due = now.Add(30 * time.Second)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	source, done, err := s.opts.Open(ctx)
	if err != nil {
		return
	}
	defer done()
	lately := record.Span{From: now.Add(-censusReach), To: now}
	if several, err := search.SeveralServers(ctx, source, lately); err == nil {
		s.hosts.several.Store(several)
	}
}
