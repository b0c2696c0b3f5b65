package summary

import (
	"slices"
	"sort"
	"time"

	"tacho/store/record"
)

// MinReplacing is the fewest requests that can show that a setting was changed.
const MinReplacing = 5

// A course is when one variant was used, in the period and the one before it. A change is judged
// over both, so that it reads the same wherever the period's edge falls.
type course struct {
	// settings has the requests of both periods, and inPeriod is nil if it had none in this one.
	settings, inPeriod *Settings
	// starts are in milliseconds, and rise. passed[i] is how many requests began before starts[i].
	starts, passed []int64
	replacedBy     *course
}

// linkReplacements finds which of f's variants took over from which. earlier may be nil.
func (f *family) linkReplacements(earlier *family) {
	courses := f.courses(earlier)
	for i, old := range courses {
		// Nobody changes settings this often; and it bounds the search.
		const reach = 4 * maxChosenCaps
		near := slices.Concat(courses[i+1:min(i+1+reach, len(courses))], courses[max(i-reach, 0):i])
		next := slices.IndexFunc(near, func(c *course) bool { return c.replaces(old) })
		if next < 0 {
			continue
		}
		old.replacedBy = near[next]
		if old.inPeriod != nil {
			old.inPeriod.superseded = true
			old.inPeriod.successor = near[next].inPeriod
		}
		if successor := near[next].inPeriod; successor != nil && old.total() >= MinReplacing {
			successor.replaced = old.settings
		}
	}
}

// courses are in order of first use.
func (f *family) courses(earlier *family) (courses []*course) {
	byVariant := map[record.Variant]*course{}
	add := func(v *Settings) *course {
		c := byVariant[v.Variant]
		if c == nil {
			c = &course{settings: &Settings{Variant: v.Variant, order: len(courses)}}
			byVariant[v.Variant] = c
			courses = append(courses, c)
		}
		c.settings.Requests = append(c.settings.Requests, v.Requests...)
		return c
	}
	if earlier != nil {
		for _, v := range earlier.variants {
			add(v)
		}
	}
	for _, v := range f.variants {
		add(v).inPeriod = v
	}
	return courses
}

// replaces reports whether c took over when old stopped. A few trials may come before
// that, and a few stragglers after, as in a rolling deployment.
func (c *course) replaces(old *course) bool {
	if c.settings.Cap.State == record.CapUnknown || !c.follows(old) {
		return false
	}
	c.index()
	old.index()
	unrelated := c.before(old.starts[0])
	for _, trialPercent := range [...]int64{0, 2, 5, 10, 20} {
		first := unrelated + (c.total()-unrelated)*trialPercent/100
		if first < c.total() && c.tookOver(old, c.start(first)) {
			return true
		}
	}
	return false
}

// follows reports whether c began after old did. If it is a setting that was returned to,
// only the period shows that.
func (c *course) follows(old *course) bool {
	for next := c; next != nil; next = next.replacedBy {
		if next == old {
			return false
		}
	}
	return c.settings.order > old.settings.order ||
		c.inPeriod != nil && (old.inPeriod == nil || c.inPeriod.order > old.inPeriod.order)
}

// tookOver judges a change at one moment. That old has merely not been seen since proves
// little: the next request may come in the morning, or on Monday.
func (c *course) tookOver(old *course, at int64) bool {
	had := old.before(at)
	since := c.total() - c.before(at)
	stragglers := old.total() - had
	lately := old.total() - old.before(c.start(c.total()-1-since/2))
	if had == 0 || 10*stragglers > since || 4*stragglers > had || lately >= MinAnswers {
		return false
	}
	underHeader := old.settings.Requests[0].Kind.Preset != ""
	same := underHeader || old.settings.oneTaskWith(c.settings)
	if same && since >= min(max(had/4, MinReplacing), MinAnswers) {
		return true
	}
	stopped := old.start(had - 1)
	pause := old.longestPause(stopped)
	overdue := c.start(c.total()-1)-stopped > old.patience(stopped, pause) && since >= MinReplacing
	handedOver := at-stopped <= max(pause, time.Hour.Milliseconds())
	return (overdue || old.inPeriod == nil) && (same || handedOver)
}

// patience is the silence, in milliseconds, after which c is taken to have stopped for good.
func (c *course) patience(stopped, pause int64) int64 {
	const day = 24 * 3600 * 1000
	least := int64(day)
	if stopped-c.starts[0] < 7*day {
		// It has not yet shown what it does at a weekend.
		least = 3 * day
	}
	return max(least, pause*3/2)
}

func (c *course) longestPause(until int64) (longest int64) {
	for i := 1; i < len(c.starts) && c.starts[i] <= until; i++ {
		longest = max(longest, c.starts[i]-c.starts[i-1])
	}
	return longest
}

// index decodes the points, which only a family with several variants needs.
func (c *course) index() {
	if c.passed != nil {
		return
	}
	c.passed = []int64{0}
	for _, p := range c.settings.Requests.Points().ByTime() {
		c.starts = append(c.starts, p.AtMS)
		c.passed = append(c.passed, c.total()+p.Weight)
	}
}

func (c *course) total() int64 { return c.passed[len(c.passed)-1] }

// before is how many requests began before a moment.
func (c *course) before(at int64) int64 {
	i, _ := slices.BinarySearch(c.starts, at)
	return c.passed[i]
}

// start is that of the request with a rank, from 0.
func (c *course) start(rank int64) int64 {
	return c.starts[sort.Search(len(c.starts)-1, func(i int) bool { return c.passed[i+1] > rank })]
}
