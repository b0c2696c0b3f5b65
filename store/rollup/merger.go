package rollup

import (
	"tacho/internal/interval"
	"tacho/store/record"
)

// A Merger adds rollups together, in memory that has a bound. Its zero value is ready.
type Merger struct {
	// Step is the width that steps are joined to, in microseconds. Zero keeps them.
	Step int64
	// Filter, if set, stays answerable however many kinds are joined. Only its client,
	// user and model count.
	Filter *record.Query
	// Among is how many mergers' results will be held together, if several. They share one budget of points.
	Among int

	cells            table[record.Kind, Cell]
	prompts          table[promptKey, PromptUse]
	users            table[record.Kind, UserUsage]
	activities       table[record.Kind, Activity]
	overview, detail breakdown
	crowded          bool
	// loose is roughly how many values were added since everything was last packed.
	loose int64
}

type promptKey struct {
	kind   record.Kind
	prompt string
}

type partKey struct {
	kind record.Kind
	at   int64
}

type breakdown struct {
	bands, steps table[partKey, Part]
	crowded      bool
}

func (b *breakdown) take() Breakdown {
	return Breakdown{Bands: b.bands.take(), Steps: b.steps.take(), Crowded: b.crowded}
}

func (m *Merger) cell(kind record.Kind) *Cell {
	return m.cells.get(kind, func() *Cell { return newCell(kind) })
}

// addPrompt returns the sum.
func (m *Merger) addPrompt(use PromptUse) *PromptUse {
	sum := m.prompts.get(promptKey{kind: use.Kind, prompt: use.SystemPrompt}, func() *PromptUse {
		return &PromptUse{Kind: use.Kind, SystemPrompt: use.SystemPrompt, First: use.First}
	})
	sum.Requests += use.Requests
	sum.First = min(sum.First, use.First)
	return sum
}

func part(parts *table[partKey, Part], kind record.Kind, at int64) *Part {
	return parts.get(partKey{kind: kind, at: at}, func() *Part { return &Part{Kind: kind, At: at} })
}

func (p *Part) merge(other *Part) {
	p.Requests += other.Requests
	p.Timing.Merge(&other.Timing)
}

// Add takes r's requests. Its load needs no merging, and is left to the caller.
func (m *Merger) Add(r *Rollup) {
	m.crowded = m.crowded || r.Crowded
	for _, c := range r.Cells {
		m.cell(c.Kind).merge(c)
		m.loose += int64(len(c.Timing.Latency))
	}
	for _, use := range r.Prompts {
		m.addPrompt(*use)
	}
	for _, u := range r.Users {
		m.user(u.Kind).merge(u)
		m.loose += int64(len(u.Timing.Latency))
	}
	for _, a := range r.Activities {
		m.addActivity(a.Kind, a.Steps)
	}
	m.overview.add(&r.Overview, m.Step)
	if r.Detail != nil {
		m.detail.add(r.Detail, m.Step)
	}
	m.stayBounded()
}

func (b *breakdown) add(from *Breakdown, step int64) {
	b.crowded = b.crowded || from.Crowded
	for _, p := range from.Bands {
		part(&b.bands, p.Kind, p.At).merge(p)
	}
	for _, p := range from.Steps {
		part(&b.steps, p.Kind, interval.Floor(p.At, max(step, 1))).merge(p)
	}
}

// maxLoose values of each figure take some 20 MB before they are packed.
const maxLoose = 1 << 20

// A packing says how much precision is given up for size.
type packing struct {
	// points is the budget for all cells.
	points int64
	stored bool
	// These join a large histogram's neighbours, unless they are nil.
	sketch, counts func(key int64) int64
}

func forStoring(points int64) packing {
	return packing{points: points, stored: true, sketch: coarseKey, counts: coarseCount}
}

// forMerging loses nothing but points, of which it keeps more than the days and hours of a week have.
func (m *Merger) forMerging() packing {
	return packing{points: 10 * dayPoints / int64(max(m.Among, 1))}
}

func (m *Merger) stayBounded() {
	if m.tooManyKeys() {
		m.bound()
	}
	if len(m.users.rows) > 2*maxUsers {
		m.joinSmallUsers()
	}
	m.boundActivities()
	if m.loose > maxLoose {
		m.pack(m.forMerging())
	}
}

func (m *Merger) pack(how packing) {
	m.loose = 0
	using := &tally{}
	shares := sharePoints(m.cells.rows, how.points)
	for i, c := range m.cells.rows {
		c.pack(using, how)
		// Putting points in order only saves bytes, which matters only when they are stored.
		if how.stored || c.Points.count() > shares[i] {
			c.Points.thin(c.Requests, shares[i])
		}
	}
	for _, u := range m.users.rows {
		u.Timing.pack(using, how.sketch)
	}
	for _, parts := range m.partTables() {
		for _, p := range parts.rows {
			p.Timing.pack(using, how.sketch)
		}
	}
}

func (m *Merger) partTables() [4]*table[partKey, Part] {
	return [...]*table[partKey, Part]{&m.overview.bands, &m.overview.steps, &m.detail.bands, &m.detail.steps}
}

// Result returns what was added, as the rollup of a span. It ends the merger's use.
func (m *Merger) Result(span interval.Interval) *Rollup { return m.result(span, m.forMerging()) }

func (m *Merger) result(span interval.Interval, how packing) *Rollup {
	m.bound()
	m.pack(how)
	detail := m.detail.take()
	return &Rollup{
		Span:       span,
		Cells:      m.cells.take(),
		Prompts:    m.prompts.take(),
		Users:      m.users.take(),
		Activities: m.activities.take(),
		Overview:   m.overview.take(),
		Detail:     &detail,
		Crowded:    m.crowded || m.overview.crowded,
	}
}
