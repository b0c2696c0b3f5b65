// Package rollup sums requests and load up into summaries that can be merged, so that
// a report's cost follows the length of its period and not its traffic.
//
// Rollups hold raw facts only, and can always be made again from the rows. Counts and
// sums are exact; docs/architecture.md says what is not. The package does no I/O of
// its own: it is given a [Source].
package rollup

import (
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
)

// The tiers: the lengths of time that rollups are stored for, counted from 1970 in UTC.
const (
	Slot = 5 * time.Minute
	Hour = time.Hour
	Day  = 24 * time.Hour
)

// BusySlot is the fewest requests for which a slot's own rollup is stored.
const BusySlot = 2000

// Afterglow is how long after its end a request still bears on a rollup.
const Afterglow = 2 * time.Second

// A Rollup describes the requests that started in a span, and the load during it.
type Rollup struct {
	Span    interval.Interval
	Cells   []*Cell
	Prompts []*PromptUse
	Users   []*UserUsage
	// Activities are the load by who caused it.
	Activities []*Activity
	// Loads are in order of time.
	Loads  []*Load
	Bursts []Burst
	// Overview tells apart only upstreams and models, and Detail callers too. Only a
	// filtered report needs Detail, which is nil if it was not asked for.
	Overview Breakdown
	Detail   *Breakdown
	// Crowded is set if there were too many kinds, and some were joined as [record.Others].
	Crowded bool
}

// A PromptUse counts the generations of one caller that ran with one system prompt.
type PromptUse struct {
	// Kind has only the upstream, caller, models, thinking setting and mark of a test.
	Kind record.Kind
	// SystemPrompt is [record.Others] for those of a caller that has too many.
	SystemPrompt string
	Requests     int64
	First        int64
}

// A Breakdown splits timings by what a [Cell] leaves out, as it would multiply them.
type Breakdown struct {
	// Bands are by the concurrency at arrival, for requests that succeeded.
	Bands []*Part
	// Steps are by the time of arrival. Latency is that of requests that succeeded.
	Steps []*Part
	// Crowded is as for a [Rollup]. The detail gets so first, and that does no harm without a filter.
	Crowded bool
}

// A Part is one row of a [Breakdown].
type Part struct {
	// Kind has at most the upstream, caller, models and marks of estimates.
	Kind record.Kind
	// At is the band, or the step's start.
	At       int64
	Requests int64
	Timing   Timing
}

func (r *Rollup) empty() bool { return len(r.Cells) == 0 && len(r.Loads) == 0 }

// hides reports whether a filter's client, user, conversation or model may have been joined with others.
func (r *Rollup) hides(filter *record.Query) bool {
	return r.Crowded || r.Detail != nil && r.Detail.Crowded || filter.User != "" && r.mayHold(filter.User) ||
		filter.Conversation != "" && r.converses() ||
		slices.ContainsFunc(r.Activities, func(a *Activity) bool { return a.hides(filter) })
}

func (r *Rollup) converses() bool {
	return slices.ContainsFunc(r.Cells, func(c *Cell) bool { return c.Kind.Marks.Has(record.Conversing) })
}

// Count returns how many of the rollup's requests match q, in whatever span. If it is
// not exact, only the rows can tell.
func (r *Rollup) Count(q *record.Query) (n int64, exact bool) {
	if q.User != "" {
		return 0, !r.mayHold(q.User)
	}
	if q.Conversation != "" {
		return 0, !r.converses()
	}
	if q.During != nil {
		span := r.Span.Span()
		rest := q.During.From(span.From)
		if len(rest) == 0 || !rest[0].From.Before(span.To) {
			return 0, true
		}
		if rest[0].From.After(span.From) || rest[0].To.Before(span.To) {
			return 0, false
		}
	}
	if q.Combination != nil {
		return r.countCombination(q)
	}
	exact = true
	for _, c := range r.Cells {
		some, sure := c.Count(q)
		n += some
		exact = exact && sure
	}
	return n, exact
}

func (r *Rollup) countCombination(q *record.Query) (n int64, exact bool) {
	exact = !r.Crowded && q.Show == "" && q.Error == "" && q.Preset == nil && q.MinTokens == 0
	for _, use := range r.Prompts {
		switch {
		case !q.Admits(&use.Kind):
		case use.SystemPrompt == record.Others:
			exact = false
		case use.SystemPrompt == q.Combination.SystemPrompt:
			n += use.Requests
		}
	}
	return n, exact
}

// Rename gives upstreams other names, as when several hosts use one.
func (r *Rollup) Rename(rename func(upstream *string)) {
	for _, l := range r.Loads {
		rename(&l.Upstream)
	}
	for i := range r.Bursts {
		rename(&r.Bursts[i].Upstream)
	}
	r.EachKind(func(k *record.Kind) { rename(&k.Upstream) })
}

// EachKind lets change alter every kind in r. Merging joins those that become equal.
func (r *Rollup) EachKind(change func(*record.Kind)) {
	for _, c := range r.Cells {
		change(&c.Kind)
	}
	for _, use := range r.Prompts {
		change(&use.Kind)
	}
	for _, u := range r.Users {
		change(&u.Kind)
	}
	for _, a := range r.Activities {
		change(&a.Kind)
	}
	lists := [][]*Part{r.Overview.Bands, r.Overview.Steps}
	if r.Detail != nil {
		lists = append(lists, r.Detail.Bands, r.Detail.Steps)
	}
	for _, parts := range lists {
		for _, p := range parts {
			change(&p.Kind)
		}
	}
}
