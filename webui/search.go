package webui

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"tacho/report"
	"tacho/store/record"
)

const (
	pageSize = 50
	// maxLimit and maxOffset bound a search's memory. Export has no bound.
	maxLimit, maxOffset = 1000, 100_000
)

// A selection is a kind of request that can be shown alone.
type selection struct {
	Key, Label string
	holds      func(*record.Request) bool
}

func selections() []selection {
	cut := func(r *record.Request) bool { return r.Truncated.V }
	return []selection{
		{"cut", "Cut", func(r *record.Request) bool { return cut(r) && !r.Deliberate() }},
		{"no_answer", "Cut before any answer", func(r *record.Request) bool { return cut(r) && r.Answered.Is(false) }},
		{"context", "Cut by the context window", func(r *record.Request) bool { return r.TruncatedBy == record.ByContext }},
		{"thought", "Thought", func(r *record.Request) bool { return r.ReasoningTokens.V > 0 }},
		{"left", "Client left", func(r *record.Request) bool { return r.Outcome == record.ClientLeft }},
		{"failed", "Failed or rejected", func(r *record.Request) bool { return r.Outcome == record.UpstreamError || r.Outcome == record.Rejected }},
	}
}

func sortKeys() []string {
	return []string{"started_at", "latency_ms", "ttft_ms", "prompt_tokens", "completion_tokens", "reasoning_tokens", "max_tokens", "concurrency"}
}

func searchKeys() []string {
	return []string{"upstream", "preset", "show", "sort", "order", "limit", "offset"}
}

// A search is a page of the requests that pass a filter.
type search struct {
	span                    record.Span
	rules                   record.Rules
	client, model, upstream string
	preset                  *report.Preset
	show                    selection
	sort                    string
	ascending               bool
	limit, offset           int
}

func (s *Server) parseSearch(v *visit) (q *search, err error) {
	get := v.query.Get
	q = &search{span: v.span, rules: s.opts.Report.Rules, client: get("client"), model: get("model"), upstream: get("upstream"),
		sort: cmp.Or(get("sort"), "started_at"), ascending: get("order") == "asc"}
	var shows []string
	for _, show := range selections() {
		if shows = append(shows, show.Key); show.Key == get("show") {
			q.show = show
		}
	}
	for key, allowed := range map[string][]string{"show": shows, "sort": sortKeys(), "order": {"asc", "desc"}} {
		if get(key) != "" && !slices.Contains(allowed, get(key)) {
			return nil, badRequest("%s: %q is not one of %s", key, get(key), strings.Join(allowed, ", "))
		}
	}
	if q.limit, err = v.number("limit", pageSize, 1, maxLimit); err != nil {
		return nil, err
	}
	if q.offset, err = v.number("offset", 0, 0, maxOffset); err != nil || get("preset") == "" {
		return q, err
	}
	r, preset, err := s.presetOf(v, "preset")
	if err == nil {
		q.preset, q.span = preset, record.Span{From: r.Period.From, To: r.Period.To}
	}
	return q, err
}

func (v *visit) number(key string, byDefault, low, high int) (int, error) {
	n, err := strconv.Atoi(cmp.Or(v.query.Get(key), strconv.Itoa(byDefault)))
	if err != nil || n < low || n > high {
		return 0, badRequest("%s: %q is not a whole number from %d to %d", key, v.query.Get(key), low, high)
	}
	return n, nil
}

// fields are those that matches and the sorting need.
func (q *search) fields() []string {
	return []string{"id", "started_at", "latency_ms", "upstream", "model", "served_model", "client", "user_agent", "address", "key_hash",
		"preset", "purpose", "outcome", "truncated", "truncated_by", "answered", "reasoning_tokens", "max_tokens", q.sort}
}

func (q *search) matches(r *record.Request) bool {
	return r.Purpose != record.PurposeCalibration && (q.show.holds == nil || q.show.holds(r)) &&
		(q.upstream == "" || q.upstream == cmp.Or(r.Upstream, record.DefaultUpstream)) && (q.model == "" || r.UsesModel(q.model)) &&
		(q.client == "" || q.client == q.rules.Name(r)) && (q.preset == nil || q.preset.Holds(r))
}

type hit struct {
	id  string
	key record.Opt[float64]
}

var errEnough = errors.New("the page is full")

// find returns the page's requests, and whether there are more. In order of time
// it reads only as far as the page reaches; otherwise it reads the period.
func (s *Server) find(v *visit, q *search) (found []*record.Request, more bool, err error) {
	if err := awaitTurn(v.ctx, s.listing); err != nil {
		return nil, false, err
	}
	defer s.listing.Release(1)
	source, done, err := s.opts.Open(v.ctx)
	if err != nil {
		return nil, false, err
	}
	defer done()

	scan, wanted := source.Latest, q.offset+q.limit+1
	if q.ascending {
		scan = source.Requests
	}
	var hits []hit
	err = scan(v.ctx, q.span, func(r *record.Request) error {
		if q.matches(r) {
			hits = append(hits, hit{r.ID, sortKey(r, q.sort)})
		}
		if q.sort == "started_at" && len(hits) == wanted {
			return errEnough
		} else if len(hits) > 2*wanted+1000 {
			hits = q.best(hits, wanted)
		}
		return nil
	}, q.fields()...)
	if err != nil && !errors.Is(err, errEnough) {
		return nil, false, err
	}
	hits, found = q.best(hits, wanted), []*record.Request{}
	for _, h := range hits[min(q.offset, len(hits)):min(wanted-1, len(hits))] {
		r, err := source.Request(v.ctx, h.id)
		if err != nil {
			return nil, false, err
		} else if r != nil {
			r.Client = q.rules.Name(r)
			found = append(found, r)
		}
	}
	return found, len(hits) == wanted, nil
}

// best returns the first n in order. Unknown values come last either way.
func (q *search) best(hits []hit, n int) []hit {
	rank := func(h hit) float64 {
		switch {
		case !h.key.Known:
			return math.Inf(1)
		case q.ascending:
			return h.key.V
		}
		return -h.key.V
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(rank(a), rank(b)) })
	return hits[:min(n, len(hits))]
}

// sortKey is unknown for started_at, in whose order the hits come.
func sortKey(r *record.Request, key string) record.Opt[float64] {
	var n record.Opt[int64]
	switch key {
	case "latency_ms":
		return r.LatencyMS
	case "ttft_ms":
		return r.TTFTMS
	case "prompt_tokens":
		n = r.PromptTokens
	case "completion_tokens":
		n = r.CompletionTokens
	case "reasoning_tokens":
		n = r.ReasoningTokens
	case "max_tokens":
		n = r.MaxTokens
	case "concurrency":
		n = r.Concurrency
	}
	return record.Opt[float64]{V: float64(n.V), Known: n.Known}
}
