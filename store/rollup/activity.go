package rollup

import (
	"cmp"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
)

// An Activity is what one caller and person had the server do, step by step. As in a [Load], a request
// across a step's edges is shared out by time, so some of it may have started before the rollup.
type Activity struct {
	// Kind has only the upstream, caller, models and user, and the conversation that a filter asks about.
	// It is marked as conversing where no cell can say so, because the request started earlier.
	Kind record.Kind
	// Steps are in order of time, and leave out the empty ones.
	Steps []Work
}

// Work is an activity's part of one step. Its sums are whole numbers, so that their order does not matter.
type Work struct {
	// At is the step's start. Time and OwnTime are as in a [Cell].
	At, Time, OwnTime int64
	// MilliTokens are thousandths of completion tokens.
	MilliTokens int64
}

func (a *Activity) add(w Work) {
	i, found := slices.BinarySearchFunc(a.Steps, w.At, func(w Work, at int64) int { return cmp.Compare(w.At, at) })
	if !found {
		a.Steps = slices.Insert(a.Steps, i, w)
		return
	}
	a.Steps[i].Time += w.Time
	a.Steps[i].OwnTime += w.OwnTime
	a.Steps[i].MilliTokens += w.MilliTokens
}

func (a *Activity) ownTime() (sum int64) {
	for _, w := range a.Steps {
		sum += w.OwnTime
	}
	return sum
}

// spread adds the part of e's time at the server that lies in the builder's span.
func (b *builder) spread(e *entry) {
	// A request that took no time gets a moment, for its tokens to fall in.
	lasting := interval.Interval{From: e.server.From, To: max(e.server.To, e.server.From+1)}
	rest := lasting.Within(b.span)
	if rest.Length() == 0 || e.server.Length() == 0 && e.completion.V == 0 {
		return
	}
	kind := e.caller()
	kind.User = e.user
	if b.follows(e.conversation) {
		kind.Conversation = e.conversation
	}
	if e.client.From < b.span.From {
		kind.Marks = e.kind.Marks & record.Conversing
	}
	to := b.activity(kind)
	for rest.Length() > 0 {
		step := interval.Step(rest.From, b.grain)
		spent := step.Within(rest).Length()
		to.add(Work{
			At:          step.From,
			Time:        spent,
			OwnTime:     int64(float64(spent) / e.sharing),
			MilliTokens: int64(1000 * float64(e.completion.V) * float64(spent) / float64(lasting.Length())),
		})
		rest.From += spent
	}
	b.boundActivities()
}

func (m *Merger) activity(kind record.Kind) *Activity {
	return m.activities.get(kind, func() *Activity { return &Activity{Kind: kind} })
}

func (m *Merger) addActivity(kind record.Kind, steps []Work) {
	to := m.activity(kind)
	for _, w := range steps {
		w.At = interval.Floor(w.At, max(m.Step, 1))
		to.add(w)
	}
}

// maxActivities is how many a rollup keeps.
const maxActivities = maxUsers

// boundActivities leaves room to grow, so that joining is rare.
func (m *Merger) boundActivities() {
	if len(m.activities.rows) > 2*maxActivities {
		m.joinSmallActivities()
	}
}

// joinSmallActivities takes the smallest ones' people, and as the table fills their callers, and then their models.
func (m *Merger) joinSmallActivities() {
	if len(m.activities.rows) <= maxActivities {
		return
	}
	sizes := map[*Activity]int64{}
	for _, a := range m.activities.rows {
		sizes[a] = a.ownTime()
	}
	for i, a := range m.activities.takeLargestFirst(func(a *Activity) int64 { return sizes[a] }) {
		kind := a.Kind
		if i >= maxActivities/4 && kind.User != "" && !m.asksFor(kind.User) {
			kind.User = record.Others
		}
		if size := len(m.activities.rows); size >= maxActivities*3/4 && m.activities.index[kind] == nil {
			kind = m.joinedKind(kind, size >= maxActivities*7/8)
		}
		m.addActivity(kind, a.Steps)
	}
}

// hides reports whether some of the activity may be what a filter asks for, under another name.
func (a *Activity) hides(filter *record.Query) bool {
	k := &a.Kind
	return filter.Client != "" && k.Client == record.Others ||
		filter.Model != "" && k.Served == record.Others ||
		filter.User != "" && k.User == record.Others ||
		filter.Conversation != "" && k.Marks.Has(record.Conversing)
}
