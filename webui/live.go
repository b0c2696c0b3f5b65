package webui

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/internal/querystring"
	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

const (
	// maxLive is the most requests in flight that are listed, the oldest first.
	maxLive = 200
	// livePatience is how long Live waits to look its filter up. It must open even when the database does not.
	livePatience = 2 * time.Second
)

// A livePage has the traffic as it was when the page was made, and the address of what follows.
type livePage struct {
	Traffic traffic
	Source  string
	Query   url.Values
	Chips   chips
}

// A traffic is what is in flight.
type traffic struct {
	Serving bool
	Answer  string
	Rows    []liveRow
	More    int
	Health  health
}

type liveRow struct {
	ID, Age, Tokens, Cap          string
	Client, User, Model, Upstream liveName
	Phase                         record.Phase
	So, Limit                     int64
}

// A liveName links to the page with only its requests, unless it is unknown.
type liveName struct{ Text, Link string }

// liveKeys are the filters that a request in flight can pass. Its conversation is not known until it ends.
func liveKeys() []string { return []string{"client", "user", "model", "upstream"} }

func (s *Server) namesOf(l *record.Live) url.Values {
	return url.Values{
		"client":   {clientName(s.opts.Report.Rules.Name(&l.Request))},
		"user":     {l.User},
		"model":    {record.ModelName(l.Model)},
		"upstream": {cmp.Or(l.Upstream, record.DefaultUpstream)},
	}
}

// passes takes a filter as a part of a name, unless the parameter "whole" lists its key.
func passes(names, query url.Values) bool {
	return !slices.ContainsFunc(liveKeys(), func(key string) bool {
		typed := query.Get(key)
		if key == "model" {
			typed = record.ModelName(typed)
		}
		if slices.Contains(query["whole"], key) {
			return names.Get(key) != typed
		}
		return !strings.Contains(strings.ToLower(names.Get(key)), strings.ToLower(strings.TrimSpace(typed)))
	})
}

func (s *Server) traffic(query url.Values) traffic {
	if s.opts.Live == nil {
		return traffic{Answer: "This UI only reads a database, so it can't tell what is in flight."}
	}
	all := s.opts.Live()
	inFlight := len(all)
	all = slices.DeleteFunc(all, func(l record.Live) bool { return !passes(s.namesOf(&l), query) })
	slices.SortFunc(all, func(a, b record.Live) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID))
	})
	t := traffic{
		Serving: true,
		Answer:  liveAnswer(all, inFlight-len(all)),
		More:    max(len(all)-maxLive, 0),
		Health:  s.health(),
	}
	scope := (&visit{query: query}).scope()
	for _, l := range all[:len(all)-t.More] {
		t.Rows = append(t.Rows, s.liveRowOf(&l, scope))
	}
	return t
}

func ageOf(l *record.Live) string {
	return unit.Duration(time.Since(l.StartedAt).Round(100 * time.Millisecond).Seconds())
}

func liveAnswer(shown []record.Live, hidden int) string {
	var rest string
	if hidden > 0 {
		rest = " The filter leaves out " + unit.Of(int64(hidden), "request") + "."
	}
	if len(shown) == 0 {
		if hidden > 0 {
			return "Nothing in flight matches." + rest
		}
		return "Nothing is in flight."
	}
	counts := map[record.Phase]int64{}
	for i := range shown {
		counts[shown[i].Phase]++
	}
	var phases []string
	for _, phase := range []record.Phase{record.Waiting, record.Thinking, record.Answering, record.Working} {
		if counts[phase] > 0 {
			phases = append(phases, unit.Count(counts[phase])+" "+string(phase))
		}
	}
	if len(shown) == 1 {
		return fmt.Sprintf("1 request is in flight, %s, and arrived %s ago.%s", shown[0].Phase, ageOf(&shown[0]), rest)
	}
	return fmt.Sprintf("%s are in flight: %s. The oldest arrived %s ago.%s",
		unit.Of(int64(len(shown)), "request"), strings.Join(phases, ", "), ageOf(&shown[0]), rest)
}

func (s *Server) liveRowOf(l *record.Live, scope url.Values) liveRow {
	limit := cmp.Or(string(l.CapState), unit.Unknown)
	if l.MaxTokens.Known {
		limit = unit.Tokens(l.MaxTokens)
	}
	names := s.namesOf(l)
	name := func(key, unknown string) liveName {
		if text := names.Get(key); text != "" {
			return liveName{Text: text, Link: link("live", scope, key, text)}
		}
		return liveName{Text: unknown}
	}
	return liveRow{
		ID:       l.ID,
		Client:   name("client", ""),
		User:     name("user", ""),
		Model:    name("model", modelName("")),
		Upstream: name("upstream", ""),
		Age:      ageOf(l),
		Tokens:   unit.About(true, unit.Tokens(l.CompletionTokens)),
		Cap:      limit,
		Phase:    l.Phase,
		So:       l.CompletionTokens.V,
		Limit:    l.MaxTokens.V,
	}
}

// isWhole reports whether a filter is the whole name of a request, in flight or in the period. So "client-1"
// does not show client-12 while client-1 is idle.
func (s *Server) isWhole(v *visit, key string) bool {
	only := url.Values{key: {v.query.Get(key)}, "whole": {key}}
	if slices.ContainsFunc(s.opts.Live(), func(l record.Live) bool { return passes(s.namesOf(&l), only) }) {
		return true
	}
	q := &listQuery{}
	q.query, _ = querystring.Decode(only) // a name cannot be malformed
	q.query.Span = v.span
	q.query.Rules = s.opts.Report.Rules
	whole, err := s.hasWholeNames(v, q)
	return whole && err == nil
}

func (s *Server) live(v *visit) error {
	source := v.scope()
	if s.opts.Live != nil {
		hurried := *v
		var cancel context.CancelFunc
		hurried.ctx, cancel = context.WithTimeout(v.ctx, livePatience)
		defer cancel()
		if err := s.findUser(&hurried); err != nil {
			s.opts.Log.Debug("Live takes its user as typed", "cause", err)
		}
		source = v.scope()
		for _, key := range liveKeys() {
			if v.query.Has(key) && s.isWhole(&hurried, key) {
				source.Add("whole", key)
			}
		}
	}
	get := v.query.Get
	body := livePage{
		Traffic: s.traffic(source),
		Source:  link("live-rows", source),
		Query:   v.scope(),
		Chips: nameChips(report.Filter{
			Client: get("client"), User: get("user"), Model: get("model"), Upstream: get("upstream"),
		}),
	}
	// The back button would show a stored copy without question.
	v.Set(fiber.HeaderCacheControl, "no-store")
	return s.show(v, page{Subtitle: "What is in flight, updated each second"}, partial(s, "live", body))
}

func (s *Server) liveRows(c *fiber.Ctx) error {
	query, err := queryOf(c)
	if err != nil {
		return badRequest("the query string is malformed: %v", err)
	}
	c.Set(fiber.HeaderCacheControl, "no-store")
	return s.templates.ExecuteTemplate(c.Type("html", "utf-8"), "live-rows", s.traffic(query))
}
