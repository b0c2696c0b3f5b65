package webui

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"tacho/internal/querystring"
	"tacho/internal/search"
	"tacho/report"
	"tacho/store/record"
)

const (
	pageSize = 50
	// maxLimit and maxOffset bound a search's memory. A cursor reaches any page, and export has no bound.
	maxLimit, maxOffset = 1000, 100_000
)

func searchKeys() []string {
	return append(querystring.Keys(), "host", "sort", "order", "limit", "offset", "cursor")
}

// A listQuery is what a URL asks of the list of requests.
type listQuery struct {
	query record.Query
	order search.Order
	at    search.Position
	limit int
	// report is set if it took one to read the filter, and preset if the filter has one.
	report *report.Report
	preset *report.Preset
}

// parseListQuery leaves the filter's names as they were typed, and its preset out.
func (s *Server) parseListQuery(v *visit) (q *listQuery, err error) {
	get := v.query.Get
	q = &listQuery{order: search.Order{Column: cmp.Or(get("sort"), search.ByTime), Ascending: get("order") == "asc"}}
	if q.query, err = querystring.Decode(v.query); err != nil {
		return nil, badRequest("%v", err)
	}
	q.query.Span = v.span
	q.query.Rules = s.opts.Report.Rules
	if err := cmp.Or(v.oneOf("sort", search.Columns()), v.oneOf("order", []string{"asc", "desc"})); err != nil {
		return nil, err
	}
	if q.limit, err = v.number("limit", pageSize, 1, maxLimit); err != nil {
		return nil, err
	}
	if q.at.Offset, err = v.number("offset", 0, 0, maxOffset); err != nil {
		return nil, badRequest("%v; a cursor reaches any page", err)
	}
	if get("cursor") == "" {
		return q, nil
	}
	if q.at.Offset > 0 {
		return nil, badRequest("cursor and offset both say where the page starts; give one")
	}
	return q, q.follow(get("cursor"))
}

func (v *visit) oneOf(key string, allowed []string) error {
	if value := v.query.Get(key); value != "" && !slices.Contains(allowed, value) {
		return badRequest("%s: %q is not one of %s", key, value, strings.Join(allowed, ", "))
	}
	return nil
}

func (v *visit) number(key string, byDefault, low, high int) (int, error) {
	n, err := strconv.Atoi(cmp.Or(v.query.Get(key), strconv.Itoa(byDefault)))
	if err != nil || n < low || n > high {
		return 0, badRequest("%s: %q is not a whole number from %d to %d", key, v.query.Get(key), low, high)
	}
	return n, nil
}

// readListQuery returns the query with its names in full, and its preset.
func (s *Server) readListQuery(v *visit) (*listQuery, error) {
	q, err := s.parseListQuery(v)
	if err != nil {
		return nil, err
	}
	if err := s.findHost(v, q); err != nil {
		return nil, err
	}
	id := v.query.Get("preset")
	if id == "" {
		if whole, err := s.hasWholeNames(v, q); whole || err != nil {
			return q, err
		}
	}
	scope := v.reportScope()
	if q.at.Key != nil {
		scope = scope.during(q.query.Span)
	}
	if q.report, err = s.reports.of(v.ctx, scope); err != nil {
		return nil, err
	}
	q.query.Upstream = q.report.Filter.Upstream
	q.query.Client = q.report.Filter.Client
	q.query.User = q.report.Filter.User
	q.query.Model = q.report.Filter.Model
	if id == "" {
		return q, nil
	}
	if q.preset, err = presetIn(q.report, "preset", id); err != nil {
		return nil, err
	}
	// What a preset holds depends on the period, and a kept report's may have ended a moment ago.
	own := q.preset.Query()
	q.query.Span = own.Span
	q.query.Preset = own.Preset
	return q, nil
}

func (s *Server) findHost(v *visit, q *listQuery) error {
	typed := v.query.Get("host")
	if typed == "" {
		return nil
	}
	return s.searching(v.ctx, func(source Source) error {
		hosts, err := search.Hosts(v.ctx, source)
		if err != nil {
			return err
		}
		if len(hosts) == 0 {
			return badRequest("host: these are the records of one host; leave it out")
		}
		var names []string
		for i := range hosts {
			if hosts[i].Name == typed {
				q.query.Host = &hosts[i]
			}
			names = append(names, hosts[i].Name)
		}
		return v.oneOf("host", names)
	})
}

func (s *Server) hasWholeNames(v *visit, q *listQuery) (whole bool, err error) {
	if !search.HasNames(q.query) {
		return true, nil
	}
	err = s.searching(v.ctx, func(source Source) (err error) {
		whole, err = search.NamesMatch(v.ctx, source, q.query)
		return err
	})
	return whole, err
}

// searching runs do once no other search does.
func (s *Server) searching(ctx context.Context, do func(Source) error) error {
	if err := awaitTurn(ctx, s.listing); err != nil {
		return err
	}
	defer s.listing.Release(1)
	source, done, err := s.opts.Open(ctx)
	if err != nil {
		return err
	}
	defer done()
	return do(source)
}

// A listPage is one page of the matches.
type listPage struct {
	requests []*record.Request
	total    int64
	// troubles may be nil, and hosts is unless there are several.
	troubles *search.Troubles
	hosts    []record.Host
	// offset is how many rows come before it, leaving out any that arrived while paging.
	offset int
	// previous and next are cursors, or empty at that end of the list.
	previous, next string
}

func (s *Server) find(v *visit, q *listQuery) (*listPage, error) {
	a := &listPage{offset: q.at.Offset}
	var page search.Page
	err := s.searching(v.ctx, func(source Source) error {
		matches, err := search.New(v.ctx, source, q.query, q.order)
		if err != nil {
			return err
		}
		if a.total, err = matches.Total(v.ctx); err != nil {
			return err
		}
		if a.troubles, err = matches.Troubles(v.ctx); err != nil {
			return err
		}
		if a.hosts, err = search.Hosts(v.ctx, source); err != nil {
			return err
		}
		page, err = matches.Page(v.ctx, q.at, q.limit)
		return err
	})
	if err != nil {
		return nil, err
	}
	a.requests = page.Requests
	for _, r := range a.requests {
		r.Client = q.query.Rules.Name(r)
	}
	a.setCursors(q, page.More)
	return a, nil
}

func (a *listPage) setCursors(q *listQuery, more bool) {
	if len(a.requests) == 0 {
		return
	}
	before := q.at.Offset > 0 || q.at.Key != nil
	after := more
	if q.at.Back {
		before = more
		after = true
	}
	if before {
		a.previous = q.cursor(a.requests[0], max(a.offset-q.limit, 0), true)
	} else {
		a.offset = 0
	}
	if after {
		a.next = q.cursor(a.requests[len(a.requests)-1], a.offset+len(a.requests), false)
	}
}
