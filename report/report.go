// Package report works out what the records mean. Every format and the web UI
// show the one [Report] that [Build] returns; docs/figures.md defines its figures.
//
// Figures are rounded here, once. Unknown stays unknown: it is left out of
// averages and listed under NotMeasured.
package report

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"tacho/internal/contain"
	"tacho/store/record"
)

// schema is the version of the report's JSON. Keys are added, never renamed.
const schema = 1

// A Source is where the records are kept.
type Source interface {
	Facts(ctx context.Context, span record.Span) (*record.Facts, error)
	// Requests visits those that started in span, oldest first, and may fill in
	// only the named fields.
	Requests(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error
	// FirstSeen returns the zero time for what was never seen.
	FirstSeen(ctx context.Context, key record.Sighting) (time.Time, error)
	// GPUSamples and ServerSamples visit those that ended in span, oldest first.
	GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error
	ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error
}

// Options say what to report on.
type Options struct {
	Span record.Span
	// Zone is for dates that people read. Nil means local time.
	Zone *time.Location
	// Client and Model filter request figures. The hardware's stay whole.
	Client, Model string
	Rules         record.Rules
	Ignore        []Ignore
	// Capability, in tok/s, applies to every upstream and model. 0 means none.
	Capability float64
	// ElectricityPrice is in Currency per kWh. 0 means none.
	ElectricityPrice float64
	Currency         string
	Upstreams        map[string]UpstreamOptions
}

// UpstreamOptions are what the configuration says about one upstream.
type UpstreamOptions struct {
	// Capability is in tok/s by served model; the key "" covers the others.
	Capability map[string]float64
	// Traits fill in the environment, likewise by model.
	Traits map[string]record.Traits
	// LaunchPrice is that of its GPUs, in dollars. 0 means none.
	LaunchPrice float64
}

func (o *Options) upstream(name string) UpstreamOptions {
	if exact, ok := o.Upstreams[name]; ok {
		return exact
	}
	for configured, opts := range o.Upstreams {
		if record.SameUpstream(configured, name) {
			return opts
		}
	}
	return UpstreamOptions{}
}

// A Report describes one period. Shares run from 0 to 1.
type Report struct {
	Schema       int           `json:"schema"`
	Period       Period        `json:"period"`
	Filter       Filter        `json:"filter"`
	Findings     []Finding     `json:"findings"`
	Ignored      []Finding     `json:"ignored_findings"`
	Totals       Totals        `json:"totals"`
	Capped       Capped        `json:"capped"`
	Utilization  []Utilization `json:"utilization"`
	Presets      []Preset      `json:"presets"`
	LatencyByCap []CapLatency  `json:"latency_by_cap"`
	Latency      Latency       `json:"latency"`
	Thinking     Thinking      `json:"thinking"`
	WhatIf       []WhatIf      `json:"what_if"`
	Environment  []Environment `json:"environment"`
	Changes      []Change      `json:"environment_changes"`
	Notes        []record.Note `json:"notes"`
	Currency     string        `json:"currency"`
	Previous     *Previous     `json:"previous"`
	NotMeasured  []Gap         `json:"not_measured"`

	Zone *time.Location `json:"-"`
}

// A Name is null in JSON when it is empty.
type Name string

// MarshalJSON writes no name as null.
func (n Name) MarshalJSON() ([]byte, error) { return record.Field{Text: (*string)(&n)}.MarshalJSON() }

// A Period is the time reported on, and how much of it tacho saw.
type Period struct {
	From      time.Time `json:"from"`
	To        time.Time `json:"to"`
	ObservedS float64   `json:"observed_s"`
}

// A Filter is what the request figures were narrowed to.
type Filter struct {
	Client string `json:"client,omitempty"`
	Model  string `json:"model,omitempty"`
}

// Build reads the period, and the one before it for comparison.
func Build(ctx context.Context, source Source, opts Options) (*Report, error) {
	if opts.Zone == nil {
		opts.Zone = time.Local
	}
	var now *dataset
	var before *history
	group, groupCtx := errgroup.WithContext(ctx)
	// A caller beside the traffic could not contain a panic in these goroutines.
	start := func(work func() error) { group.Go(func() error { return contain.Catch(work) }) }
	start(func() (err error) {
		if now, err = load(groupCtx, source, &opts, opts.Span, allFields()); err != nil {
			return err
		}
		return cmp.Or(now.readGPUs(groupCtx, source), now.readServers(groupCtx, source))
	})
	start(func() (err error) {
		before, err = loadHistory(groupCtx, source, &opts)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := now.findNovelties(ctx, source, before); err != nil {
		return nil, err
	}
	families := now.families()
	r := &Report{
		Schema: schema, Zone: opts.Zone, Filter: Filter{opts.Client, opts.Model},
		Period: now.period(), Totals: now.totals(), Capped: capped(now.selected),
		Utilization: now.utilization(), LatencyByCap: now.latencyByCap(families), Notes: now.notes(),
		Latency: now.latency(), Changes: now.changes(), Currency: opts.Currency, Previous: before.summary,
	}
	for i := range r.Utilization {
		now.addDetail(&r.Utilization[i])
	}
	r.Thinking, r.WhatIf, r.Environment = now.thinking(r.Utilization), now.whatIfs(r.Utilization), now.environments(r.Utilization)
	r.Presets = now.presets(families, before.presets)
	r.Findings, r.Ignored = now.findings(r)
	r.NotMeasured = now.gaps(r)
	return r, ctx.Err()
}

// Incomplete says why the report could not be checked by someone else, if so.
func (r *Report) Incomplete() (reasons []string) {
	for _, gap := range r.NotMeasured {
		if gap.Kind == "environment" || gap.Kind == "lost_records" {
			reasons = append(reasons, gap.Message)
		}
	}
	return reasons
}

// On follows a phrase, to tell upstreams apart where there are several.
func (r *Report) On(upstream string) string {
	if len(r.Utilization) > 1 {
		return " on " + upstream
	}
	return ""
}
