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

	"tacho/report/internal/figure"
	"tacho/report/internal/finding"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// schema is the version of the report's JSON. Keys are added, never renamed.
const schema = 1

// A Source is where the records are kept. The store's also offer their rollups, which are
// quicker to read; any other's rows are summed up on the way.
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
	// Client, User and Model filter request figures. The hardware's stay whole. Upstream leaves the
	// other upstreams out altogether. Each may be any part of a name that only one has.
	Client, User, Model, Upstream string
	// Conversation filters likewise, by its whole name.
	Conversation string
	Rules        record.Rules
	Ignore       []Ignore
	// Capability, in tok/s, applies to every upstream and model. 0 means none.
	Capability float64
	// ElectricityPrice is in Currency per kWh. 0 means none.
	ElectricityPrice float64
	Currency         string
	// Prices are an API's, by model; the key "" covers the others.
	Prices map[string]Price
	// MonthlyCost is that of all the hardware that has none of its own. 0 means none.
	MonthlyCost float64
	Upstreams   map[string]UpstreamOptions
	// Unfitted leaves out what takes a model of the server, such as the headroom, the comparisons and
	// the finding slower. It is for a caller that builds often.
	Unfitted bool
	// Bounds are for a caller that others can ask. Past them the error is [ErrTooMuch].
	Bounds Bounds
}

// Bounds limit the work of [BuildCompare] and [BuildForecast]. 0 means no limit.
type Bounds struct {
	// Read is the most requests that are read row by row, as a filtered comparison must. In a period
	// with more, a forecast does not look for an imported workload.
	Read int64
	// Replayed is the most that a forecast replays, over all its models and scales.
	Replayed int64
}

// ErrTooMuch is the error for work past the [Bounds]. It comes before that work begins.
var ErrTooMuch = summary.ErrTooMuch

// UpstreamOptions are what the configuration says about one upstream.
type UpstreamOptions struct {
	// Capability is in tok/s by served model; the key "" covers the others.
	Capability map[string]float64
	// Traits fill in the environment, likewise by model.
	Traits map[string]record.Traits
	// LaunchPrice is that of its GPUs, in dollars. 0 means none.
	LaunchPrice float64
	// MonthlyCost is that of its hardware, in the report's currency. 0 means none.
	MonthlyCost float64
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

func (o *Options) configured(upstream string) summary.Configured {
	own := o.upstream(upstream)
	return summary.Configured{Override: o.Capability, Capability: own.Capability, Traits: own.Traits}
}

// A Report describes one period. Shares run from 0 to 1.
type Report struct {
	Schema       int           `json:"schema"`
	Period       Period        `json:"period"`
	Filter       Filter        `json:"filter"`
	Findings     []Finding     `json:"findings"`
	Ignored      []Finding     `json:"ignored_findings"`
	Incidents    []Incident    `json:"incidents"`
	Totals       Totals        `json:"totals"`
	Capped       Capped        `json:"capped"`
	Utilization  []Utilization `json:"utilization"`
	Hosts        []Host        `json:"hosts,omitempty"`
	Clients      []Sender      `json:"clients"`
	Users        []Sender      `json:"users"`
	Prefixes     []PrefixUse   `json:"prefix_cache"`
	Cost         *Cost         `json:"cost,omitempty"`
	Presets      []Preset      `json:"presets"`
	LatencyByCap []CapLatency  `json:"latency_by_cap"`
	Latency      Latency       `json:"latency"`
	Thinking     Thinking      `json:"thinking"`
	WhatIf       []WhatIf      `json:"what_if"`
	// Headroom is the forecast of each upstream's busiest model, for the busiest hour alone.
	Headroom []Outlook `json:"headroom"`
	// Comparisons are across the period's latest changes of environment and notes.
	Comparisons []Comparison  `json:"comparisons"`
	Environment []Environment `json:"environment"`
	Changes     []Change      `json:"environment_changes"`
	Notes       []record.Note `json:"notes"`
	Currency    string        `json:"currency"`
	Previous    *Previous     `json:"previous"`
	NotMeasured []Gap         `json:"not_measured"`

	// Peers are the Hosts or, in one host's records, its upstreams.
	Peers []Host         `json:"-"`
	Zone  *time.Location `json:"-"`
	// Timeline is that of all the upstreams together.
	Timeline *Timeline `json:"-"`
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

func newPeriod(s *summary.Summary) Period {
	observed := time.Duration(s.Observed().Length()) * time.Microsecond
	return Period{
		From:      s.Filter.Span.From.UTC(),
		To:        s.Filter.Span.To.UTC(),
		ObservedS: float64(observed.Round(time.Millisecond).Milliseconds()) / 1000,
	}
}

// Build reads the period, and the one before it for comparison.
func Build(ctx context.Context, source Source, opts Options) (*Report, error) {
	opts.Zone = cmp.Or(opts.Zone, time.Local)
	s, err := summarize(ctx, source, &opts, summary.Routine)
	if err != nil {
		return nil, err
	}
	found, err := judge(ctx, source, s)
	if err != nil {
		return nil, err
	}
	r := newReport(s, &opts)
	r.Findings, r.Ignored = newFindings(found, opts.Ignore)
	r.Incidents = listOf(s.Incidents(), newIncident)
	if err := r.addModelled(ctx, s, &opts); err != nil {
		return nil, err
	}
	r.NotMeasured = newGaps(s, r)
	s.Shrink()
	return r, ctx.Err()
}

// addModelled adds what takes replaying or comparing.
func (r *Report) addModelled(ctx context.Context, s *summary.Summary, opts *Options) error {
	if opts.Unfitted {
		return nil
	}
	r.Comparisons = newComparisons(s.CompareAtMoments())
	outlooks, err := s.Outlooks(ctx, summary.Question{})
	r.Headroom = listOf(outlooks, func(o *summary.Outlook) Outlook { return newHeadroom(o, r.Findings) })
	return err
}

// judge looks again whenever a finding's requests had to be counted from the rows, so
// that its message and evidence rest on that count too.
func judge(ctx context.Context, source Source, s *summary.Summary) ([]*finding.Finding, error) {
	for {
		found := finding.All(s)
		recounted, err := s.Recount(ctx, source, claimsOf(found, s.Incidents()))
		if err != nil || !recounted {
			return found, err
		}
	}
}

// summarize reads a second time if the filter proves to hold only parts of names.
func summarize(
	ctx context.Context, source Source, opts *Options, study summary.Study, cuts ...time.Time,
) (*summary.Summary, error) {
	read := func(f Filter) (*summary.Summary, error) {
		filter := record.Query{
			Span:         opts.Span,
			Rules:        opts.Rules,
			Upstream:     f.Upstream,
			Client:       f.Client,
			User:         f.User,
			Conversation: f.Conversation,
			Model:        f.Model,
		}
		return summary.Build(ctx, source, summary.Options{
			Filter:     filter,
			Zone:       opts.Zone,
			Configured: opts.configured,
			Study:      study,
			Unfitted:   opts.Unfitted,
			Cuts:       cuts,
			Bounds:     summary.Bounds(opts.Bounds),
		})
	}
	filter := Filter{
		Client:       opts.Client,
		User:         opts.User,
		Model:        opts.Model,
		Upstream:     opts.Upstream,
		Conversation: opts.Conversation,
	}
	for {
		s, err := read(filter)
		if err != nil || filter == (Filter{}) {
			return s, err
		}
		// The clients and models are known only once the upstream is.
		resolved, err := filter.resolve(s)
		if err != nil || resolved == filter {
			return s, err
		}
		filter = resolved
	}
}

func newReport(s *summary.Summary, opts *Options) *Report {
	hosts := newHosts(s)
	r := &Report{
		Schema:       schema,
		Period:       newPeriod(s),
		Filter:       newFilter(&s.Filter),
		Totals:       newTotals(s),
		Capped:       newCapped(s.Requests),
		Utilization:  listOf(s.Machines, func(m *summary.Machine) Utilization { return newUtilization(s, m, opts) }),
		Hosts:        hosts,
		Peers:        newPeers(s, hosts),
		Prefixes:     newPrefixUses(s),
		Cost:         newCost(s, opts, hosts),
		Presets:      listOf(s.Presets, newPreset),
		LatencyByCap: listOf(s.CapsCompared(), newCapLatency),
		Latency:      newLatency(s),
		Thinking:     newThinking(s.Requests),
		WhatIf:       listOf(s.WhatIfs, newWhatIf),
		Environment:  newEnvironments(s.Machines),
		Changes:      listOf(s.Changes(), newChange),
		Notes:        append([]record.Note{}, s.Notes()...),
		Currency:     opts.Currency,
		Previous:     newPrevious(s.Previous),
		Zone:         opts.Zone,
		Timeline:     newTimeline(s.Timeline, s.Filtered()),
	}
	r.addSenders(s, opts)
	r.Thinking.EnergyShare = figure.Share(s.ThoughtEnergyShare())
	return r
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
