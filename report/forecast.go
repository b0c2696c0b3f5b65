package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/report/internal/figure"
	"tacho/report/internal/perf"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// The bounds of a [Question].
const (
	MaxScale    = perf.MaxScale
	MaxScales   = 16
	MaxReplicas = 64
)

// MinFitted is the fewest answers that a model is fitted to.
const MinFitted = perf.MinObservations

// DefaultScales are those of a question that gives none.
func DefaultScales() []float64 { return []float64{1, 2, 5} }

// A Question is what a forecast is asked. Its zero value asks about the [DefaultScales] on today's server.
type Question struct {
	// Scales are above 0, and at most [MaxScale]. 1 is always among the scenarios.
	Scales []float64
	// BatchLimit and Replicas are today's where they are 0.
	BatchLimit, Replicas int
	// The targets are for the busiest hour's p95. With neither, a first token may come 2 s later than
	// on an idle server, and an answer take three times as long.
	TargetFirstToken, TargetLatency time.Duration
}

// A ForecastReport says what other amounts of traffic would meet.
type ForecastReport struct {
	Schema int    `json:"schema"`
	Period Period `json:"period"`
	// Filter's client and user are those whose requests are scaled.
	Filter Filter `json:"filter"`
	// TimesOf is "everyone" beside such a filter, which in other reports narrows the times too.
	TimesOf   string    `json:"times_of,omitempty"`
	Forecasts []Outlook `json:"forecasts"`

	Zone *time.Location `json:"-"`
}

// An Outlook is the forecast of one model on one upstream.
type Outlook struct {
	Upstream string `json:"upstream"`
	Model    string `json:"model"`
	// Doubt is why there are no numbers, if so: too_few_requests, never_batched, poor_fit, no_calibration or,
	// in a report, workload. Message says what to run.
	Doubt   Name   `json:"doubt"`
	Message string `json:"message,omitempty"`
	// FitError is how far the replay of what happened missed it, as a share.
	FitError Figure `json:"fit_error"`
	// WorkloadRequests counts those of an imported trace without timings, if that is what was replayed.
	// The model then rests on a calibration alone, and FitError is unknown.
	WorkloadRequests int64 `json:"workload_requests,omitempty"`

	// MaxScale is the most traffic at which the BusiestHour's p95 meets the targets. At the constant
	// of that name it is a lower bound, and nothing limits it.
	MaxScale             Figure `json:"max_scale"`
	MaxScaleLow          Figure `json:"max_scale_low"`
	MaxScaleHigh         Figure `json:"max_scale_high"`
	MaxScaleExtrapolated bool   `json:"max_scale_extrapolated"`
	// OverruledBy is the kind of finding for which a report leaves MaxScale and LimitedBy unknown, if it does.
	OverruledBy string `json:"overruled_by,omitempty"`
	// LimitedBy is batch_limit, kv_cache, prefill, decode, or target for one that even an idle server misses.
	LimitedBy          Name         `json:"limited_by"`
	TargetFirstTokenMS Figure       `json:"target_first_token_ms"`
	TargetLatencyMS    Figure       `json:"target_latency_ms"`
	BusiestHour        *record.Span `json:"busiest_hour"`

	Scenarios []Scenario `json:"scenarios"`
	// Server is nil without a fit.
	Server *FittedServer `json:"server"`

	// replayed is nil where there is a doubt.
	replayed *summary.Outlook
}

// BusiestHourCurve replays only the busiest hour, at round scales from light load to past the most that it can take.
// That reuses the fit and reads nothing, so it is quick. It gives none where there is a doubt.
func (o *Outlook) BusiestHourCurve(ctx context.Context) ([]Scenario, error) {
	if o.replayed == nil {
		return nil, nil
	}
	most := figure.Rough(record.Some(o.replayed.Headroom.Scale.Value))
	scales := roundScales(min(max(1.3*most.V, 1.5), MaxScale))
	return listOf(o.replayed.BusiestHourAt(ctx, scales), newScenario), ctx.Err()
}

// roundScales are 1, and evenly spaced ones that reach greatest.
func roundScales(greatest float64) []float64 {
	const mostSteps = 8
	steps := []float64{0.25, 0.5, 1, 2, 2.5, 5, 10, 20}
	step := steps[slices.IndexFunc(steps, func(step float64) bool { return mostSteps*step >= greatest })]
	scales := []float64{1}
	for scale := step; scale < greatest+step; scale += step {
		scales = append(scales, scale)
	}
	slices.Sort(scales)
	return slices.Compact(scales)
}

// A Scenario is what the period's requests would meet at one scale.
type Scenario struct {
	Scale float64 `json:"scale"`
	// Overloaded is set if, in the busiest hour, requests come faster than the server finishes them.
	// Its times then grow with the length of the rush.
	Overloaded bool `json:"overloaded"`
	// Extrapolated is set if more would run at once than tacho has seen.
	Extrapolated bool          `json:"extrapolated"`
	LatencyMS    ForecastTimes `json:"latency_ms"`
	FirstTokenMS ForecastTimes `json:"ttft_ms"`
	// These are the busiest hour's p95, which is what the targets apply to.
	BusiestLatencyMS    Figure `json:"busiest_p95_latency_ms"`
	BusiestFirstTokenMS Figure `json:"busiest_p95_ttft_ms"`
}

// ForecastTimes are percentiles, in milliseconds.
type ForecastTimes struct {
	P50 Estimate `json:"p50"`
	P95 Estimate `json:"p95"`
}

// An Estimate is a value, and what the truth is likely to lie between.
type Estimate struct {
	Value Figure `json:"value"`
	Low   Figure `json:"low"`
	High  Figure `json:"high"`
}

// A FittedServer is the model behind a forecast. docs/model.md explains its terms.
type FittedServer struct {
	// Requests were fitted, of those Since the environment or the speed last changed.
	Requests int       `json:"requests"`
	Since    time.Time `json:"since"`
	// CostsMS are by term. Inseparable are the terms whose time others could explain as well.
	CostsMS     map[string]Figure `json:"costs_ms"`
	Inseparable []string          `json:"inseparable"`
	// SeenRunning is the most that were seen to decode at once.
	SeenRunning Figure `json:"seen_running"`
	// BatchLimit and KVTokens are unknown where none was replayed. Inferred names those that came from the traffic.
	BatchLimit record.Opt[int64] `json:"batch_limit"`
	KVTokens   record.Opt[int64] `json:"kv_tokens"`
	Inferred   []record.TraitKey `json:"inferred"`
	Replicas   int               `json:"replicas"`
}

// BuildForecast replays the period through each model's fit. The filter's client and user say whose requests grow.
func BuildForecast(ctx context.Context, source Source, opts Options, q Question) (*ForecastReport, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	opts.Zone = cmp.Or(opts.Zone, time.Local)
	s, err := summarize(ctx, source, &opts, summary.Thorough)
	if err != nil {
		return nil, err
	}
	if len(q.Scales) == 0 {
		q.Scales = DefaultScales()
	}
	scales := append([]float64{1}, q.Scales...)
	slices.Sort(scales)
	outlooks, err := s.Outlooks(ctx, summary.Question{
		Scales:     slices.Compact(scales),
		BatchLimit: q.BatchLimit,
		Replicas:   q.Replicas,
		Targets:    perf.Targets{FirstToken: q.TargetFirstToken.Seconds(), Latency: q.TargetLatency.Seconds()},
	})
	if err != nil {
		return nil, err
	}
	r := &ForecastReport{
		Schema:    schema,
		Period:    newPeriod(s),
		Filter:    newFilter(&s.Filter),
		Forecasts: listOf(outlooks, func(o *summary.Outlook) Outlook { return newOutlook(o, q) }),
		Zone:      opts.Zone,
	}
	if r.Filter.Client != "" || r.Filter.User != "" {
		r.TimesOf = "everyone"
	}
	return r, nil
}

func (q Question) check() error {
	for _, scale := range q.Scales {
		if math.IsNaN(scale) || scale <= 0 || scale > MaxScale {
			return fmt.Errorf("the scale %v is not above 0 and at most %d", scale, MaxScale)
		}
	}
	switch {
	case len(q.Scales) > MaxScales:
		return fmt.Errorf("%d scales are more than the %d that one forecast takes", len(q.Scales), MaxScales)
	case q.Replicas < 0 || q.Replicas > MaxReplicas:
		return fmt.Errorf("%d replicas are not from 1 to %d", q.Replicas, MaxReplicas)
	case q.BatchLimit < 0 || q.TargetFirstToken < 0 || q.TargetLatency < 0:
		return errors.New("a batch limit or a target is below 0")
	}
	return nil
}

func newOutlook(o *summary.Outlook, q Question) Outlook {
	out := Outlook{
		Upstream:  o.Machine.Name,
		Model:     o.Model.Name,
		Doubt:     Name(o.Doubt),
		Message:   doubtText(o),
		FitError:  figure.Rough(o.Error),
		Scenarios: listOf(o.Scenarios, newScenario),
		Server:    newFittedServer(o, q),

		WorkloadRequests: o.Untimed,
	}
	if o.Doubt != "" {
		return out
	}
	out.replayed = o
	h := o.Headroom
	out.MaxScale = figure.Rough(record.Some(h.Scale.Value))
	out.MaxScaleLow = figure.Rough(record.Some(h.Scale.Low))
	out.MaxScaleHigh = figure.Rough(record.Some(h.Scale.High))
	out.MaxScaleExtrapolated = h.Extrapolated
	if h.Scale.Value < MaxScale {
		out.LimitedBy = Name(h.Bound.String())
	}
	out.TargetFirstTokenMS = Figure{V: 1000 * h.FirstToken, Known: h.FirstToken > 0}
	out.TargetLatencyMS = Figure{V: 1000 * h.Latency, Known: h.Latency > 0}
	out.BusiestHour = new(o.Busiest.Span())
	return out
}

func doubtText(o *summary.Outlook) string {
	switch o.Doubt {
	case summary.TooFewRequests:
		return fmt.Sprintf("It takes %d answers with counted tokens, since the environment or the speed last changed. "+
			"Wait for more traffic or widen the period, and run `tacho calibrate`.", perf.MinObservations)
	case summary.NeverBatched:
		return "Its requests hardly ever ran together, so nothing shows how it batches. Run `tacho calibrate`."
	case summary.NoCalibration:
		return fmt.Sprintf("A workload of %s without timings is replayed against its model's calibration, and there "+
			"is none of today's server at several concurrencies. Run `tacho calibrate`. For another model than the "+
			"trace names, import it with --set model=NAME.", unit.Of(o.Untimed, "request"))
	case summary.NotReplayed:
		return fmt.Sprintf("The period has a workload of %s without timings, which no figure here counts. "+
			"`tacho forecast` replays it.", unit.Of(o.Untimed, "request"))
	case summary.PoorFit:
		return fmt.Sprintf("The model misses what happened by %s, and %s is the most that tacho trusts. "+
			"Set batch_limit and kv_tokens to the server's own, and run `tacho calibrate`.",
			unit.Percent(figure.Rough(o.Error)), unit.Percent(record.Some(summary.MaxFitError)))
	}
	return ""
}

func newScenario(s perf.Scenario) Scenario {
	estimate := func(r perf.Range) Estimate {
		return Estimate{Value: figure.Of(1000 * r.Value), Low: figure.Of(1000 * r.Low), High: figure.Of(1000 * r.High)}
	}
	return Scenario{
		Scale:        s.Scale,
		Overloaded:   s.Overloaded,
		Extrapolated: s.Extrapolated,
		LatencyMS:    ForecastTimes{P50: estimate(s.Latency.P50), P95: estimate(s.Latency.P95)},
		FirstTokenMS: ForecastTimes{P50: estimate(s.FirstToken.P50), P95: estimate(s.FirstToken.P95)},

		BusiestLatencyMS:    figure.Of(1000 * s.Busiest.Latency),
		BusiestFirstTokenMS: figure.Of(1000 * s.Busiest.FirstToken),
	}
}

func newFittedServer(o *summary.Outlook, q Question) *FittedServer {
	fit := o.Model.Fit
	if fit == nil {
		return nil
	}
	slots := int64(cmp.Or(q.BatchLimit, o.Slots))
	server := &FittedServer{
		Requests:    fit.Observations,
		Since:       interval.Interval{From: o.Model.Since}.Span().From,
		CostsMS:     map[string]Figure{},
		Inseparable: listOf(fit.Inseparable, perf.Term.String),
		SeenRunning: figure.Rough(record.Some(fit.Seen.Running)),
		BatchLimit:  record.Opt[int64]{V: slots, Known: slots > 0},
		KVTokens:    record.Opt[int64]{V: int64(o.KV), Known: o.KV > 0},
		Inferred:    []record.TraitKey{},
		Replicas:    max(q.Replicas, 1),
	}
	for term, seconds := range fit.Costs {
		server.CostsMS[perf.Term(term).String()] = figure.Of(1000 * seconds)
	}
	if o.SlotsInferred && q.BatchLimit == 0 {
		server.Inferred = append(server.Inferred, record.TraitBatchLimit)
	}
	if o.KVInferred {
		server.Inferred = append(server.Inferred, record.TraitKVTokens)
	}
	return server
}
