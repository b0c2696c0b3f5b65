package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"tacho/store/record"
)

// A dataset is one period's samples and facts.
type dataset struct {
	opts  *Options
	span  record.Span
	facts *record.Facts
	steps steps

	// samples are in order of start, and include those that reach into the period.
	samples []sample
	// selected are those that started in the period and pass the filter.
	selected []*sample
	// machines are in order of name.
	machines  []*machine
	novelties []novelty

	upstreamNames, clients, models, labels, prompts names
	clientsByParts                                  map[clientParts]name
}

// A machine is one upstream's share of a dataset, which no filter narrows.
type machine struct {
	name    string
	samples []*sample
	// observed leaves out the time spent calibrating.
	observed, busy, calibrating, testing intervals
	setup                                setup // at the period's end
	boards                               map[string]*board
	gauges                               gauges
	// silentHits is the cached share of the prompts whose replies do not say.
	silentHits record.Opt[float64]
}

func load(ctx context.Context, source Source, opts *Options, span record.Span, fields []string) (*dataset, error) {
	facts, err := source.Facts(ctx, span)
	if err != nil {
		return nil, err
	}
	d := &dataset{opts: opts, span: span, facts: facts, steps: stepsOver(toInterval(span)), clientsByParts: map[clientParts]name{},
		// The slack is for requests that reach in, or are written meanwhile.
		samples: make([]sample, 0, facts.Requests+facts.Requests/64+64)}
	err = source.Requests(ctx, record.Span{From: span.From.Add(-facts.Lookback), To: span.To}, func(r *record.Request) error {
		d.add(r)
		return nil
	}, fields...)
	if err != nil {
		return nil, err
	}
	d.index()
	return d, nil
}

func (d *dataset) add(r *record.Request) {
	if r.Purpose == record.PurposeCalibration || r.LatencyMS.V < 0 || r.LatencyMS.V > record.Millis(record.MaxLatency).V {
		return
	}
	inPeriod := d.span.Contains(r.StartedAt)
	if !inPeriod && !r.Span().To.After(d.span.From) {
		return
	}
	s := d.newSample(r)
	if inPeriod && (d.opts.Client == "" || d.opts.Client == d.opts.Rules.Name(r)) &&
		(d.opts.Model == "" || r.UsesModel(d.opts.Model)) {
		s.flags |= isSelected
	}
	d.samples = append(d.samples, s)
}

func (d *dataset) index() {
	all := make([]*sample, len(d.samples))
	for i := range d.samples {
		all[i] = &d.samples[i]
	}
	d.selected = where(all, func(s *sample) bool { return s.is(isSelected) })

	machines := map[string]*machine{}
	for upstream, samples := range groupBy(all, func(s *sample) name { return s.upstream }) {
		m := &machine{name: d.upstreamNames.text(upstream), samples: samples}
		machines[m.name] = m
	}
	uptime := map[string][]interval{}
	for _, u := range d.facts.Uptime {
		uptime[u.Upstream] = append(uptime[u.Upstream], toInterval(u.Span))
		if machines[u.Upstream] == nil {
			machines[u.Upstream] = &machine{name: u.Upstream}
		}
	}
	d.addCalibrated(machines)
	for _, name := range slices.Sorted(maps.Keys(machines)) {
		m := machines[name]
		var calibrating []interval
		for _, c := range d.facts.Calibrations {
			if c.Upstream == name {
				calibrating = append(calibrating, toInterval(c.Span))
			}
		}
		m.busy, m.calibrating, m.setup, m.boards = busyIntervals(m.samples), union(calibrating), d.setupAt(name, d.span.To), map[string]*board{}
		m.gauges.countedTo = map[string]int64{}
		m.gauges.uncounted = uncountedTime(m.samples)
		m.testing = busyIntervals(where(m.samples, having(isTest)))
		// A request proves that tacho ran, even if it died before the next heartbeat.
		m.observed = union(append(uptime[name], m.busy...)).clip(toInterval(d.span)).without(m.calibrating)
		d.machines = append(d.machines, m)
	}
}

// machine returns nil for an upstream that was not watched in the period.
func (d *dataset) machine(upstream string) *machine {
	if i, found := slices.BinarySearchFunc(d.machines, upstream, func(m *machine, name string) int { return cmp.Compare(m.name, name) }); found {
		return d.machines[i]
	}
	return nil
}

// observed is the time in which any upstream was watched.
func (d *dataset) observed() intervals {
	var all []interval
	for _, m := range d.machines {
		all = append(all, m.observed...)
	}
	return union(all)
}

func (d *dataset) period() Period {
	observed := time.Duration(d.observed().length()) * time.Microsecond
	return Period{d.span.From.UTC(), d.span.To.UTC(), float64(observed.Round(time.Millisecond).Milliseconds()) / 1000}
}

type clientParts struct{ upstream, agent, address, key string }

// clientOf is Rules.Name, remembered.
func (d *dataset) clientOf(r *record.Request) name {
	if r.Client != "" {
		return d.clients.of(r.Client)
	}
	parts := clientParts{r.Upstream, r.UserAgent, r.Address, r.KeyHash}
	client, ok := d.clientsByParts[parts]
	if !ok {
		if client = d.clients.of(d.opts.Rules.Name(r)); len(d.clientsByParts) < maxNames {
			d.clientsByParts[parts] = client
		}
	}
	return client
}

// A name is the index of a string in its table. 0 is the empty string.
type name uint16

const (
	// maxNames is how many distinct names of one kind are told apart in a period.
	// Later ones are counted together.
	maxNames = 50_000
	tooMany  = name(maxNames + 1)
)

type names struct {
	index map[string]name
	texts []string
}

func (t *names) of(text string) name {
	if text == "" {
		return 0
	}
	n, ok := t.index[text]
	switch {
	case ok:
		return n
	case len(t.texts) == maxNames:
		return tooMany
	case t.index == nil:
		t.index = map[string]name{}
	}
	t.texts = append(t.texts, text)
	t.index[text] = name(len(t.texts))
	return name(len(t.texts))
}

func (t *names) text(n name) string {
	switch n {
	case 0:
		return ""
	case tooMany:
		return "(others)"
	}
	return t.texts[n-1]
}

// where and groupBy may return samples itself, so their results are never changed.
func where(samples []*sample, keep func(*sample) bool) []*sample {
	n := countIf(samples, keep)
	if n == int64(len(samples)) {
		return slices.Clip(samples)
	}
	kept := make([]*sample, 0, n)
	for _, s := range samples {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

func countIf(samples []*sample, holds func(*sample) bool) (n int64) {
	for _, s := range samples {
		if holds(s) {
			n++
		}
	}
	return n
}

// having is the test for any of f.
func having(f flags) func(*sample) bool { return func(s *sample) bool { return s.is(f) } }

// groupBy keeps the order within each group.
func groupBy[K comparable](samples []*sample, key func(*sample) K) map[K][]*sample {
	// Counting first spares large groups their growing, and a lone one its copy.
	index, sizes := map[K]int32{}, []int{}
	groupOf := make([]int32, len(samples))
	var last K
	var group int32
	for i, s := range samples {
		if k := key(s); i == 0 || k != last {
			var known bool
			if group, known = index[k]; !known {
				group, index[k], sizes = int32(len(sizes)), int32(len(sizes)), append(sizes, 0)
			}
			last = k
		}
		groupOf[i] = group
		sizes[group]++
	}
	if len(sizes) == 1 {
		return map[K][]*sample{last: slices.Clip(samples)}
	}
	lists := make([][]*sample, len(sizes))
	for i, size := range sizes {
		lists[i] = make([]*sample, 0, size)
	}
	for i, s := range samples {
		lists[groupOf[i]] = append(lists[groupOf[i]], s)
	}
	groups := make(map[K][]*sample, len(index))
	for k, i := range index {
		groups[k] = lists[i]
	}
	return groups
}
