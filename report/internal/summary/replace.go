package summary

import (
	"slices"
	"sort"
	"time"

	"tacho/store/record"
)

// MinReplacing is the fewest requests that can show that a setting was changed.
const MinReplacing = 5

// A tenure is when one variant was used, in the period and the one before it. A change is judged
// over both, so that it reads the same wherever the period's edge falls.
type tenure struct {
	// settings has the requests of both periods, and inPeriod is nil if it had none in this one.
	settings, inPeriod *Settings
	// starts are in milliseconds, and rise. passed[i] is how many requests began before starts[i].
	starts, passed []int64
	replacedBy     *tenure
}

// linkReplacements finds which of f's variants took over from which. earlier may be nil.
func (f *family) linkReplacements(earlier *family) {
	tenures := f.tenures(earlier)
	for i, old := range tenures {
		// Nobody changes settings this often; and it bounds the search.
		const reach = 4 * maxChosenCaps
		near := slices.Concat(tenures[i+1:min(i+1+reach, len(tenures))], tenures[max(i-reach, 0):i])
		next := slices.IndexFunc(near, func(t *tenure) bool { return t.replaces(old) })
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

// tenures are in order of first use.
func (f *family) tenures(earlier *family) (tenures []*tenure) {
	byVariant := map[record.Variant]*tenure{}
	add := func(v *Settings) *tenure {
		t := byVariant[v.Variant]
		if t == nil {
			t = &tenure{settings: &Settings{Variant: v.Variant, order: len(tenures)}}
			byVariant[v.Variant] = t
			tenures = append(tenures, t)
		}
		t.settings.Requests = append(t.settings.Requests, v.Requests...)
		return t
	}
	if earlier != nil {
		for _, v := range earlier.variants {
			add(v)
		}
	}
	for _, v := range f.variants {
		add(v).inPeriod = v
	}
	return tenures
}

// replaces reports whether t took over when old stopped. A few trials may come before
// that, and a few stragglers after, as in a rolling deployment.
func (t *tenure) replaces(old *tenure) bool {
	if t.settings.Cap.State == record.CapUnknown || !t.follows(old) {
		return false
	}
	t.index()
	old.index()
	unrelated := t.before(old.starts[0])
	for _, trialPercent := range [...]int64{0, 2, 5, 10, 20} {
		first := unrelated + (t.total()-unrelated)*trialPercent/100
		if first < t.total() && t.tookOver(old, t.start(first)) {
			return true
		}
	}
	return false
}

// follows reports whether t began after old did. If it is a setting that was returned to,
// only the period shows that.
func (t *tenure) follows(old *tenure) bool {
	for next := t; next != nil; next = next.replacedBy {
		if next == old {
			return false
		}
	}
	return t.settings.order > old.settings.order ||
		t.inPeriod != nil && (old.inPeriod == nil || t.inPeriod.order > old.inPeriod.order)
}

// tookOver judges a change at one moment. That old has merely not been seen since proves
// little: the next request may come in the morning, or on Monday.
func (t *tenure) tookOver(old *tenure, at int64) bool {
	had := old.before(at)
	since := t.total() - t.before(at)
	stragglers := old.total() - had
	lately := old.total() - old.before(t.start(t.total()-1-since/2))
	if had == 0 || 10*stragglers > since || 4*stragglers > had || lately >= MinAnswers {
		return false
	}
	underHeader := old.settings.Requests[0].Kind.Preset != ""
	same := underHeader || old.settings.oneTaskWith(t.settings)
	if same && since >= min(max(had/4, MinReplacing), MinAnswers) {
		return true
	}
	stopped := old.start(had - 1)
	pause := old.longestPause(stopped)
	overdue := t.start(t.total()-1)-stopped > old.patience(stopped, pause) && since >= MinReplacing
	handedOver := at-stopped <= max(pause, time.Hour.Milliseconds())
	return (overdue || old.inPeriod == nil) && (same || handedOver)
}

// patience is the silence, in milliseconds, after which t is taken to have stopped for good.
func (t *tenure) patience(stopped, pause int64) int64 {
	const day = 24 * 3600 * 1000
	least := int64(day)
	if stopped-t.starts[0] < 7*day {
		// It has not yet shown what it does at a weekend.
		least = 3 * day
	}
	return max(least, pause*3/2)
}

func (t *tenure) longestPause(until int64) (longest int64) {
	for i := 1; i < len(t.starts) && t.starts[i] <= until; i++ {
		longest = max(longest, t.starts[i]-t.starts[i-1])
	}
	return longest
}

// index decodes the points, which only a family with several variants needs.
func (t *tenure) index() {
	if t.passed != nil {
		return
	}
	t.passed = []int64{0}
	for _, p := range t.settings.Requests.Points().ByTime() {
		t.starts = append(t.starts, p.AtMS)
		t.passed = append(t.passed, t.total()+p.Weight)
	}
}

func (t *tenure) total() int64 { return t.passed[len(t.passed)-1] }

// before is how many requests began before a moment.
func (t *tenure) before(at int64) int64 {
	i, _ := slices.BinarySearch(t.starts, at)
	return t.passed[i]
}

// start is that of the request with a rank, from 0.
func (t *tenure) start(rank int64) int64 {
	return t.starts[sort.Search(len(t.starts)-1, func(i int) bool { return t.passed[i+1] > rank })]
}
