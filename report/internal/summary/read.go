package summary

import (
	"context"
	"maps"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A depth is how much of a period is read.
type depth int

const (
	inFull depth = iota
	// headlines are what the period before is compared on.
	headlines
)

// A reader takes in one period's rollups.
type reader struct {
	*Summary
	depth    depth
	steps    steps
	merger   rollup.Merger
	namer    namer
	machines map[string]*Machine
}

func read(ctx context.Context, source Source, opts Options, depth depth) (*Summary, error) {
	span := opts.Filter.Span
	facts, parts, err := open(ctx, source, span)
	if err != nil {
		return nil, err
	}
	r := &reader{
		Summary:  &Summary{Options: opts, History: &History{Facts: facts, Configured: opts.Configured}},
		depth:    depth,
		steps:    stepsOver(interval.Of(span)),
		namer:    namer{rules: opts.Filter.Rules},
		machines: map[string]*Machine{},
	}
	walk := r.walkOptions()
	r.merger = rollup.Merger{Step: r.steps.width, Filter: walk.Filter}
	for _, part := range parts {
		err := rollup.Walk(ctx, part, span, walk, func(piece *rollup.Rollup) error {
			r.add(piece, part)
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	r.finish()
	if depth == inFull {
		if err := r.readServers(ctx, source); err != nil {
			return nil, err
		}
	}
	for _, m := range r.Machines {
		r.measure(m)
		if depth == inFull && m.source != nil {
			if err := r.findIncidents(ctx, m); err != nil {
				return nil, err
			}
			if err := r.resample(ctx, m); err != nil {
				return nil, err
			}
		}
	}
	return r.Summary, nil
}

// Filtered reports whether the filter leaves out some of an upstream's requests.
func (o *Options) Filtered() bool {
	return o.Filter.Client != "" || o.Filter.User != "" || o.Filter.Conversation != "" || o.Filter.Model != ""
}

func (r *reader) walkOptions() rollup.Options {
	var opts rollup.Options
	if r.Filtered() {
		opts.Filter = &r.Filter
	}
	if r.depth == inFull {
		opts.Resolution = time.Duration(r.steps.width) * time.Microsecond
		opts.Detail = r.Filtered()
	}
	opts.Cuts = slices.Clone(r.Cuts)
	// Then each load is either all calibration or none.
	for _, c := range r.History.Facts.Calibrations {
		opts.Cuts = append(opts.Cuts, c.Span.From, c.Span.To)
	}
	return opts
}

func (r *reader) add(piece *rollup.Rollup, from rollup.Source) {
	for _, load := range piece.Loads {
		if r.includes(load.Upstream) {
			m := r.machine(load.Upstream)
			m.source = from
			m.addLoad(load, r)
		}
	}
	for _, burst := range piece.Bursts {
		if r.includes(burst.Upstream) {
			r.machine(burst.Upstream).addBurst(burst)
		}
	}
	r.namer.name(piece)
	piece.Cells = slices.DeleteFunc(piece.Cells, func(c *rollup.Cell) bool { return !r.includes(c.Kind.Upstream) })
	if r.depth == headlines {
		keepHeadlines(piece)
	} else {
		r.keepTimings(piece)
	}
	r.merger.Add(piece)
}

// keepHeadlines drops what is not compared, which is most of a rollup's size.
func keepHeadlines(piece *rollup.Rollup) {
	piece.Overview = rollup.Breakdown{}
	piece.Detail = nil
	piece.Users = nil
	for _, c := range piece.Cells {
		keepLatency(c)
		c.Timing.FirstToken = nil
	}
}

// keepLatency drops a cell's other histograms.
func keepLatency(c *rollup.Cell) {
	c.Timing = rollup.Timing{Latency: c.Timing.Latency, FirstToken: c.Timing.FirstToken}
	c.Prefixes = nil
	c.Lengths = nil
	c.Prompts = nil
	c.Reasonings = nil
	c.ReasoningChars = nil
	c.PromptSharing = nil
	c.CompletionSharing = nil
}

// keepTimings leaves in the overview the timings of the requests that pass the filter.
func (r *reader) keepTimings(piece *rollup.Rollup) {
	for _, step := range piece.Overview.Steps {
		if r.includes(step.Kind.Upstream) {
			r.machine(step.Kind.Upstream).noteDecodeSpeeds(step)
		}
		step.Timing.DecodeSpeed = nil
	}
	if r.Filtered() {
		piece.Overview = *piece.Detail
	}
	piece.Detail = nil
	for _, parts := range []*[]*rollup.Part{&piece.Overview.Bands, &piece.Overview.Steps} {
		*parts = slices.DeleteFunc(*parts, func(p *rollup.Part) bool { return !r.Filter.Admits(&p.Kind) })
		for _, p := range *parts {
			p.Kind = record.Kind{Upstream: p.Kind.Upstream, Marks: p.Kind.Marks}
		}
	}
}

func (r *reader) machine(upstream string) *Machine {
	if r.machines[upstream] == nil {
		r.machines[upstream] = r.newMachine(upstream)
	}
	return r.machines[upstream]
}

func (r *reader) finish() {
	whole := r.merger.Result(interval.Of(r.Filter.Span))
	all := Set(whole.Cells)
	r.Crowded = whole.Crowded && slices.ContainsFunc(all, merged)
	r.Requests = all.Where(r.Filter.Admits)
	r.callers = r.namer.callers
	r.families = familiesOf(r.Requests)
	r.Bands = bandsOf(whole.Overview.Bands)
	r.prompts = slices.DeleteFunc(whole.Prompts, func(use *rollup.PromptUse) bool {
		return use.Kind.Marks.Has(record.Test) || !r.Filter.Admits(&use.Kind)
	})
	r.ChangingPrompts = changingPrompts(r.prompts)
	r.crowdedPrompts = whole.Crowded
	r.users = whole.Users

	for _, group := range all.GroupBy(Upstream) {
		r.machine(group.Name).Requests = group.Set
	}
	for _, step := range whole.Overview.Steps {
		latency := &r.machine(step.Kind.Upstream).course[r.steps.of(step.At)].latency
		*latency = append(*latency, step.Timing.Latency...)
	}
	r.addIdleMachines()
	for _, name := range slices.Sorted(maps.Keys(r.machines)) {
		m := r.machines[name]
		m.Observed = interval.Union(append(m.Observed, m.unannounced...))
		r.Machines = append(r.Machines, m)
	}
}

func merged(c *rollup.Cell) bool {
	return c.Kind.Client == record.Others || c.Kind.Served == record.Others
}

// addIdleMachines adds those that were watched but had no request. A period without
// any also gets those that were only ever calibrated, so that their results can be read.
func (r *reader) addIdleMachines() {
	// A GPU's samples alone do not show that its upstream was watched.
	maps.DeleteFunc(r.machines, func(_ string, m *Machine) bool { return !m.Watched() })
	quiet := !slices.ContainsFunc(slices.Collect(maps.Values(r.machines)), (*Machine).HadRequests)
	for _, u := range r.History.Facts.Uptime {
		if r.includes(u.Upstream) {
			r.machine(u.Upstream)
		}
	}
	for _, c := range r.History.Facts.Calibrations {
		if quiet && len(c.Levels) > 0 && r.includes(c.Upstream) {
			r.machine(c.Upstream)
		}
	}
}
