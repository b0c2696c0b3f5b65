package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"tacho/report/internal/figure"
	"tacho/report/internal/finding"
	"tacho/report/internal/perf"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Split says where a comparison divides its period. Its zero value is the latest note, or change of
// environment that concerns the requests compared.
type Split struct {
	At time.Time
	// Note is a note's number.
	Note int64
}

// ErrNoMoment is [BuildCompare]'s error when the split is not within the period.
var ErrNoMoment = errors.New("there is no moment to compare across")

// A CompareReport sets what came before a moment beside what came after.
type CompareReport struct {
	Schema int    `json:"schema"`
	Period Period `json:"period"`
	Filter Filter `json:"filter"`
	Occasion
	Comparisons []Comparison `json:"comparisons"`

	Zone *time.Location `json:"-"`
}

// An Occasion is a moment, and what happened then.
type Occasion struct {
	At time.Time `json:"at"`
	// Event is the note or the change of environment, in words. It is empty for a moment that was only asked about.
	Event string `json:"event"`
}

// A Comparison is one metric of one model on one upstream, before and after.
type Comparison struct {
	Occasion
	Upstream string `json:"upstream"`
	Model    string `json:"model"`
	// Metric is decode_tok_s or prefill_tok_s, which are like for like, or as people met it:
	// latency_ms, ttft_ms, capped_rate, error_rate, cache_hit_share or wh_per_1k_tokens.
	Metric string `json:"metric"`
	Before Figure `json:"before"`
	After  Figure `json:"after"`
	// Change is After ÷ Before − 1, and Low and High its 95% interval. They are unknown for a rise from 0.
	Change  Figure  `json:"change"`
	Low     Figure  `json:"low"`
	High    Figure  `json:"high"`
	Verdict Verdict `json:"verdict"`
	// Reason is why the verdict is unknown, if so.
	Reason string `json:"reason,omitempty"`
}

// A Verdict is what a comparison shows.
type Verdict string

// The verdicts.
const (
	// Better and Worse are sure, and by 5% at least.
	Better Verdict = "better"
	Worse  Verdict = "worse"
	// Same is surely within 10%.
	Same    Verdict = "same"
	Unknown Verdict = "unknown"
)

// BuildCompare splits the period at a moment. The filter's client and user narrow the requests that are
// compared, and not the load that they met.
func BuildCompare(ctx context.Context, source Source, opts Options, split Split) (*CompareReport, error) {
	opts.Zone = cmp.Or(opts.Zone, time.Local)
	moment, err := findMoment(ctx, source, &opts, split)
	if err != nil {
		return nil, err
	}
	s, err := summarize(ctx, source, &opts, summary.ThoroughFiltered, moment.At)
	if err != nil {
		return nil, err
	}
	// Only the requests show which changes concern them. The latest mostly does, and then one reading is enough.
	if split.Note == 0 && split.At.IsZero() && len(s.Requests) > 0 {
		concern, found := s.LatestConcern()
		switch {
		case found && !concern.At.Equal(moment.At):
			return compareAcross(ctx, source, &opts, concern)
		case found:
			moment = concern
		case s.Filtered():
			return nil, fmt.Errorf("%w: the changes of environment in %s concern only other models or upstreams",
				ErrNoMoment, periodText(&opts))
		}
	}
	return newCompareReport(s, moment), ctx.Err()
}

func compareAcross(ctx context.Context, source Source, opts *Options, moment summary.Moment) (*CompareReport, error) {
	if err := checkWithin(opts, moment); err != nil {
		return nil, err
	}
	s, err := summarize(ctx, source, opts, summary.ThoroughFiltered, moment.At)
	if err != nil {
		return nil, err
	}
	return newCompareReport(s, moment), ctx.Err()
}

func newCompareReport(s *summary.Summary, moment summary.Moment) *CompareReport {
	return &CompareReport{
		Schema:      schema,
		Period:      newPeriod(s),
		Filter:      newFilter(&s.Filter),
		Occasion:    newOccasion(moment),
		Comparisons: newComparisons(s.CompareAcross(moment)),
		Zone:        s.Zone,
	}
}

func findMoment(ctx context.Context, source Source, opts *Options, split Split) (summary.Moment, error) {
	moments, notes, err := summary.ReadMoments(ctx, source, opts.Span, opts.Upstream)
	if err != nil {
		return summary.Moment{}, err
	}
	moment := summary.Moment{At: split.At}
	switch {
	case split.Note != 0:
		i := slices.IndexFunc(notes, func(n record.Note) bool { return n.ID.V == split.Note })
		if i < 0 {
			stored := unit.Of(int64(len(notes)), "note")
			return moment, fmt.Errorf("%w: there is no note %d, of %s", ErrNoMoment, split.Note, stored)
		}
		moment = summary.Moment{At: notes[i].At, Note: &notes[i]}
	case split.At.IsZero() && len(moments) == 0:
		return moment, fmt.Errorf("%w: no change of environment and no note lies in %s", ErrNoMoment, periodText(opts))
	case split.At.IsZero():
		moment = moments[len(moments)-1]
	default:
		if i := slices.IndexFunc(moments, func(m summary.Moment) bool { return m.At.Equal(split.At) }); i >= 0 {
			moment = moments[i]
		}
	}
	return moment, checkWithin(opts, moment)
}

func checkWithin(opts *Options, moment summary.Moment) error {
	if !moment.At.After(opts.Span.From) || !moment.At.Before(opts.Span.To) {
		return fmt.Errorf("%w: %s is not within %s", ErrNoMoment, unit.Time(moment.At, opts.Zone), periodText(opts))
	}
	return nil
}

func periodText(opts *Options) string {
	return unit.Time(opts.Span.From, opts.Zone) + " to " + unit.Time(opts.Span.To, opts.Zone)
}

// A Moment is a note or a change of environment, which a comparison can be made across.
type Moment struct {
	Occasion
	// Note is nil for a change of environment, and Upstream empty for a note.
	Note     *record.Note
	Upstream string
}

// Moments lists those of all time, the earliest first. An upstream, or a part of its name, leaves out
// the others' changes.
func Moments(ctx context.Context, source Source, upstream string) ([]Moment, error) {
	moments, _, err := summary.ReadMoments(ctx, source, record.AllTime(), upstream)
	return listOf(moments, func(m summary.Moment) Moment {
		moment := Moment{Occasion: newOccasion(m), Note: m.Note}
		if len(m.Changes) > 0 {
			moment.Upstream = m.Changes[0].Upstream
		}
		return moment
	}), err
}

func newOccasion(m summary.Moment) Occasion { return Occasion{At: m.At.UTC(), Event: finding.Event(m)} }

// A metric is one figure of a comparison.
type metric struct {
	name       string
	difference perf.Difference
	// factor converts it to the name's unit, in which negligible is.
	factor, negligible float64
	higherIsBetter     bool
	// lacking is why it may not be known.
	lacking string
}

func metricsOf(c *summary.Comparison) []metric {
	const whPer1k = 1000.0 / 3600
	noPrefill := "too few streams on the two sides had like prompts, of 64 tokens or more, and waited for nothing"
	if c.CacheUnclear {
		noPrefill = "the prompts changed, and the replies do not say how much of them was cached"
	}
	return []metric{
		{name: "decode_tok_s", difference: c.Decode, factor: 1, higherIsBetter: true,
			lacking: "too few requests on the two sides met the same load"},
		{name: "prefill_tok_s", difference: c.Prefill, factor: 1, higherIsBetter: true, lacking: noPrefill},
		{name: "latency_ms", difference: c.Latency, factor: 1000, lacking: "too few requests"},
		{name: "ttft_ms", difference: c.FirstToken, factor: 1000, negligible: 5, lacking: "too few streams"},
		{name: "capped_rate", difference: c.Capped, factor: 1, negligible: 0.005,
			lacking: "too few answers say if they were cut"},
		{name: "error_rate", difference: c.Errors, factor: 1, negligible: 0.005, lacking: "too few requests"},
		{name: "cache_hit_share", difference: c.CacheHits, factor: 1, negligible: 0.01, higherIsBetter: true,
			lacking: "too few replies give their cached tokens"},
		{name: "wh_per_1k_tokens", difference: c.Energy, factor: whPer1k,
			lacking: "too little energy of its own was measured"},
	}
}

func newComparisons(all []*summary.Comparison) []Comparison {
	out := []Comparison{}
	for _, c := range all {
		for _, m := range metricsOf(c) {
			one := m.compared()
			fewest := min(c.Requests[0], c.Requests[1])
			if fewest < perf.MinObservations && !m.difference.Known {
				has := unit.Of(fewest, "answered request")
				one.Reason = fmt.Sprintf("one side has %s, and it takes %d", has, perf.MinObservations)
			}
			one.Occasion = newOccasion(c.Moment)
			one.Upstream = c.Upstream
			one.Model = c.Model
			out = append(out, one)
		}
	}
	return out
}

func (m metric) compared() Comparison {
	d := m.difference
	c := Comparison{Metric: m.name, Verdict: Unknown, Reason: m.lacking}
	if !d.Known {
		return c
	}
	c.Before = figure.Of(d.Before * m.factor)
	c.After = figure.Of(d.After * m.factor)
	if d.Before > 0 {
		c.Change = changeOf(d.Change())
		c.Low = changeOf(d.Low - 1)
		c.High = changeOf(d.High - 1)
	}
	c.Reason = ""
	switch trend := d.Trend(m.negligible / m.factor); {
	case trend == perf.Same:
		c.Verdict = Same
	case trend == perf.Unclear:
		c.Reason = "the interval is too wide to tell; more requests would narrow it"
	case (trend == perf.Rose) == m.higherIsBetter:
		c.Verdict = Better
	default:
		c.Verdict = Worse
	}
	return c
}

// changeOf keeps a tenth of a percentage point. Adding 0 turns -0 into 0.
func changeOf(share float64) Figure { return figure.Of(math.Round(share*1000)/1000 + 0) }
