package summary

import (
	"cmp"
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

// A reader takes in one period's rollups, a part at a time. It works out each part's machines before
// it goes on, so that of a fleet it holds only one host's loads.
type reader struct {
	*Summary
	depth depth
	steps steps
	parts []rollup.Source
	// merger has the part that is being read, and across what is summed over the parts.
	merger, across rollup.Merger
	namer          namer
	machines       map[string]*Machine
	// reading are the machines that the part has rows of.
	reading map[string]*Machine
	tenants map[string]*tenant
	// studying says whose samples will be wanted. If it is nil, all may be.
	studying *Summary
}

func newReader(facts *record.Facts, parts []rollup.Source, opts Options, depth depth) *reader {
	return &reader{
		Summary:  &Summary{Options: opts, History: &History{Facts: facts, Configured: opts.Configured}},
		depth:    depth,
		steps:    stepsOver(interval.Of(opts.Filter.Span)),
		parts:    parts,
		namer:    namer{rules: opts.Filter.Rules},
		machines: map[string]*Machine{},
		reading:  map[string]*Machine{},
		tenants:  map[string]*tenant{},
	}
}

func (r *reader) read(ctx context.Context, source Source) error {
	r.across = rollup.Merger{Filter: r.walkOptions().Filter}
	for _, part := range r.parts {
		if err := r.readPart(ctx, part, source); err != nil {
			return err
		}
	}
	r.addIdleMachines()
	r.finish()
	return r.resampleStudied(ctx)
}

func (r *reader) readPart(ctx context.Context, part rollup.Source, whole Source) error {
	walk := r.walkOptions()
	r.merger = rollup.Merger{Step: r.steps.width, Filter: walk.Filter, Among: len(r.parts)}
	err := rollup.Walk(ctx, part, r.Filter.Span, walk, func(piece *rollup.Rollup) error {
		r.add(piece, part)
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	r.finishPart()
	if r.depth == inFull {
		servers, ok := part.(sampledServers)
		if !ok {
			servers = whole
		}
		if err := r.readServers(ctx, servers); err != nil {
			return err
		}
	}
	for _, m := range r.takeMachines() {
		r.measure(m)
		r.thinSamples(m)
		if r.depth == inFull && m.source != nil {
			if err := r.findIncidents(ctx, m); err != nil {
				return err
			}
		}
		m.forgetLoads()
	}
	r.forgetUnstudied()
	return nil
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
		if r.Filtered() && !keepsWholeHours(r.Zone, r.Filter.Span) {
			// A day's rollup has its activities by UTC's hours, which would straddle the week's.
			opts.Resolution = min(opts.Resolution, rollup.Slot)
		}
	}
	opts.Cuts = slices.Clone(r.Cuts)
	// Then each load is either all calibration or none.
	for _, c := range r.History.Facts.Calibrations {
		opts.Cuts = append(opts.Cuts, c.Span.From, c.Span.To)
	}
	return opts
}

func (r *reader) add(piece *rollup.Rollup, from rollup.Source) {
	if r.depth == inFull {
		r.addTenants(piece)
	}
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
		r.addActivities(piece)
	}
	r.merger.Add(piece)
}

// keepHeadlines drops what is not compared, which is most of a rollup's size.
func keepHeadlines(piece *rollup.Rollup) {
	piece.Overview = rollup.Breakdown{}
	piece.Detail = nil
	piece.Users = nil
	piece.Activities = nil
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

// machine returns the one of that name, and counts it among the part's.
func (r *reader) machine(upstream string) *Machine {
	if r.machines[upstream] == nil {
		r.machines[upstream] = r.newMachine(upstream)
	}
	r.reading[upstream] = r.machines[upstream]
	return r.machines[upstream]
}

// takeMachines adds the part's to the summary, and returns them in order of name.
func (r *reader) takeMachines() []*Machine {
	byName := func(a, b *Machine) int { return cmp.Compare(a.Name, b.Name) }
	taken := slices.SortedFunc(maps.Values(r.reading), byName)
	clear(r.reading)
	r.Machines = slices.SortedFunc(maps.Values(r.machines), byName)
	return taken
}

func (r *reader) finishPart() {
	part := r.merger.Result(interval.Of(r.Filter.Span))
	all := Set(part.Cells)
	r.Crowded = r.Crowded || part.Crowded && slices.ContainsFunc(all, merged)
	r.Requests = append(r.Requests, all.Where(r.Filter.Admits)...)
	r.callers = r.namer.callers

	for _, group := range all.GroupBy(Upstream) {
		m := r.machine(group.Name)
		m.Requests = append(m.Requests, group.Set...)
	}
	for _, step := range part.Overview.Steps {
		latency := &r.machine(step.Kind.Upstream).stepSums[r.steps.of(step.At)].latency
		*latency = append(*latency, step.Timing.Latency...)
		step.Kind = record.Kind{}
	}
	r.across.Add(&rollup.Rollup{
		Prompts:    part.Prompts,
		Users:      part.Users,
		Activities: part.Activities,
		Overview:   rollup.Breakdown{Bands: part.Overview.Bands, Steps: part.Overview.Steps},
		Crowded:    part.Crowded,
	})
	for name, m := range r.reading {
		m.Observed = interval.Union(append(m.Observed, m.unannounced...))
		// A GPU's samples alone do not show that its upstream was watched.
		if !m.Watched() {
			delete(r.reading, name)
			delete(r.machines, name)
		}
	}
}

func (r *reader) finish() {
	whole := r.across.Result(interval.Of(r.Filter.Span))
	r.families = familiesOf(r.Requests)
	r.Bands = bandsOf(whole.Overview.Bands)
	r.prompts = slices.DeleteFunc(whole.Prompts, func(use *rollup.PromptUse) bool {
		return use.Kind.Marks.Has(record.Test) || !r.Filter.Admits(&use.Kind)
	})
	r.ChangingPrompts = changingPrompts(r.prompts)
	r.crowdedPrompts = whole.Crowded
	r.users = whole.Users
	r.activities = whole.Activities
	if r.depth == inFull {
		r.Timeline = r.wholeTimeline(whole.Overview.Steps)
		r.divideEnergy()
	}
}

func merged(c *rollup.Cell) bool {
	return c.Kind.Client == record.Others || c.Kind.Served == record.Others
}

// addIdleMachines adds those that were watched but had no request. A period without
// any also gets those that were only ever calibrated, so that their results can be read.
func (r *reader) addIdleMachines() {
	add := func(upstream string) {
		if r.machines[upstream] == nil && r.includes(upstream) {
			r.machine(upstream)
		}
	}
	quiet := !slices.ContainsFunc(r.Machines, (*Machine).HadRequests)
	for _, u := range r.History.Facts.Uptime {
		add(u.Upstream)
	}
	for _, c := range r.History.Facts.Calibrations {
		if quiet && len(c.Levels) > 0 {
			add(c.Upstream)
		}
	}
	for _, m := range r.takeMachines() {
		r.measure(m)
	}
}

// forgetUnstudied lets go of what only a model that gets a fit needs. One that is not among
// the busiest so far will not be later.
func (r *reader) forgetUnstudied() {
	if r.studying == nil {
		return
	}
	studied := map[string][]string{}
	for _, f := range r.studying.studied() {
		studied[f.Name] = append(studied[f.Name], f.model.Name)
	}
	for _, m := range r.Machines {
		maps.DeleteFunc(m.traffic, func(model string, _ []slotTraffic) bool {
			return !slices.Contains(studied[m.Name], model)
		})
		if studied[m.Name] == nil || r.depth == headlines {
			m.energies = nil
			for _, model := range m.Models {
				model.slots = nil
			}
		}
	}
}
