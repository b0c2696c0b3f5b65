package report

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/report/internal/summary"
	"tacho/store"
	"tacho/store/record"
)

// streams adds one a minute, each alone on the server: half a second to the first token, and then
// 200 more at a speed that wavers by 1%.
func (s *scene) streams(from, to time.Duration, tokS float64, changes ...func(int, *record.Request)) {
	s.add(int((to-from)/time.Minute), from, time.Minute, func(i int, r *record.Request) {
		r.Stream = record.Some(true)
		r.FinishReason = "stop"
		r.CompletionTokens = n(201)
		r.TTFTMS = record.Some(500.0)
		r.LatencyMS = record.Some(500 + 200_000/tokS*(1+0.01*float64(i%3-1)))
		r.LastTokenMS = r.LatencyMS
		for _, change := range changes {
			change(i, r)
		}
	})
}

func sentBy(client string) func(int, *record.Request) {
	return func(_ int, r *record.Request) {
		r.Client = client
		r.StartedAt = r.StartedAt.Add(30 * time.Second)
	}
}

func servedOn(upstream string) func(int, *record.Request) {
	return func(_ int, r *record.Request) { r.Upstream = upstream }
}

func inOnePiece(_ int, r *record.Request) {
	r.Stream = record.Some(false)
	r.TTFTMS = record.Opt[float64]{}
	r.LastTokenMS = record.Opt[float64]{}
}

func everyTenthFails(i int, r *record.Request) {
	if i%10 == 0 {
		r.Outcome = record.UpstreamError
		r.Status = n(500)
		r.ErrorKind = record.OtherError
		r.FinishReason = ""
		r.Truncated = record.Opt[bool]{}
	}
}

func everyFourthIsCut(i int, r *record.Request) {
	if i%4 == 0 {
		r.FinishReason = "length"
		r.Truncated = record.Some(true)
		r.TruncatedBy = record.ByRequestCap
	}
}

func cachedOfPrompt(tokens int) func(int, *record.Request) {
	return func(_ int, r *record.Request) { r.CachedTokens = n(tokens) }
}

// The moment of these tests is in the middle of a rollup's slot, with 200 requests on either side.
const (
	sideLength   = 200 * time.Minute
	splitAt      = 10*time.Hour + 2*time.Minute
	splitsBegin  = splitAt - sideLength
	splitsFinish = splitAt + sideLength
)

func compareDay(t *testing.T, db *store.DB, opts Options) []Comparison {
	opts.Span = span(0, day)
	return must(BuildCompare(t.Context(), db, opts, Split{At: at(splitAt)})).Comparisons
}

// checkComparison allows the figures half a percent.
func checkComparison(t *testing.T, all []Comparison, metric string, verdict Verdict, before, after float64) {
	t.Helper()
	c := all[slices.IndexFunc(all, func(c Comparison) bool { return c.Metric == metric })]
	near := func(got Figure, want float64) bool { return got.Known && math.Abs(got.V-want) <= 0.005*want }
	right := c.Verdict == verdict && near(c.Before, before) && near(c.After, after)
	switch {
	case verdict == Unknown:
		right = c.Verdict == Unknown && c.Reason != "" && !c.Change.Known
	case before == 0:
		right = right && !c.Change.Known && !c.Low.Known && !c.High.Known
	default:
		change := after/before - 1
		right = right && math.Abs(c.Change.V-change) < 0.01 && c.Low.V <= change && change <= c.High.V
	}
	if !right {
		t.Errorf("got %s, want %s, %g to %g", describeComparison(c), verdict, before, after)
	}
}

func TestEveryMetricAcrossAMoment(t *testing.T) {
	all := compareDay(t, newDB(t, func(s *scene) {
		s.up(0, day)
		s.streams(splitsBegin, splitAt, 50, everyTenthFails, cachedOfPrompt(20))
		s.streams(splitAt, splitsFinish, 40, everyFourthIsCut, cachedOfPrompt(30))
	}), Options{})
	checkComparison(t, all, "decode_tok_s", Worse, 50, 40)
	checkComparison(t, all, "latency_ms", Worse, 4500, 5500)
	checkComparison(t, all, "ttft_ms", Same, 500, 500)
	checkComparison(t, all, "capped_rate", Worse, 0, 0.25)
	checkComparison(t, all, "error_rate", Better, 0.1, 0)
	checkComparison(t, all, "cache_hit_share", Better, 0.2, 0.3)
	checkComparison(t, all, "wh_per_1k_tokens", Unknown, 0, 0)
}

func TestEnergyAndPrefillAcrossAMoment(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.up(0, day)
		s.streams(splitsBegin, splitAt, 50)
		s.streams(splitAt, splitsFinish, 50, func(_ int, r *record.Request) {
			r.TTFTMS.V -= 250
			r.LastTokenMS.V -= 250
			r.LatencyMS.V -= 250
		})
		for from := splitsBegin; from < splitsFinish; from += record.SampleEvery {
			watts := 201.0
			if from >= splitAt {
				watts /= 2
			}
			s.GPUSample(&record.GPUSample{
				Upstream: "default",
				GPU:      "g",
				Span:     span(from, from+record.SampleEvery),
				PowerW:   record.Some(watts),
				EnergyJ:  record.Some(watts * record.SampleEvery.Seconds()),
			})
		}
	})
	all := compareDay(t, db, Options{})
	// 201 W for a minute make 201 tokens: 60 J each.
	checkComparison(t, all, "wh_per_1k_tokens", Better, 60/3.6, 30/3.6)
	checkComparison(t, all, "prefill_tok_s", Better, 200, 400)
	checkComparison(t, all, "ttft_ms", Better, 500, 250)
	checkComparison(t, all, "decode_tok_s", Same, 50, 50)
	checkComparison(t, all, "error_rate", Same, 0, 0)
	checkComparison(t, all, "cache_hit_share", Unknown, 0, 0)
	checkComparison(t, compareDay(t, db, Options{Client: "app"}), "wh_per_1k_tokens", Unknown, 0, 0)
}

func TestComparingOneClient(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.up(0, day)
		s.streams(splitsBegin, splitsFinish, 50)
		s.streams(splitsBegin, splitAt, 50, sentBy("bot"))
		s.streams(splitAt, splitsFinish, 50, sentBy("bot"), everyTenthFails)
	})
	checkComparison(t, compareDay(t, db, Options{}), "error_rate", Worse, 0, 0.05)
	checkComparison(t, compareDay(t, db, Options{Client: "bot"}), "error_rate", Worse, 0, 0.1)
	checkComparison(t, compareDay(t, db, Options{Client: "app"}), "error_rate", Same, 0, 0)
}

func TestEachModelAndUpstreamIsComparedByItself(t *testing.T) {
	small := func(_ int, r *record.Request) { r.Model = "small" }
	db := newDB(t, func(s *scene) {
		s.up(0, day)
		s.streams(splitsBegin, splitsFinish, 50)
		s.streams(splitsBegin, splitAt, 100, sentBy("bot"), small)
		s.streams(splitAt, splitsFinish, 200, sentBy("bot"), small)
		s.streams(splitsBegin, splitAt, 50, servedOn("spare"))
		s.streams(splitAt, splitsFinish, 25, servedOn("spare"))
	})
	all := compareDay(t, db, Options{})
	of := func(upstream, model string) []Comparison {
		return slices.DeleteFunc(slices.Clone(all), func(c Comparison) bool {
			return c.Upstream != upstream || c.Model != model
		})
	}
	checkComparison(t, of("default", "m"), "decode_tok_s", Same, 50, 50)
	checkComparison(t, of("default", "small"), "decode_tok_s", Better, 100, 200)
	checkComparison(t, of("spare", "m"), "decode_tok_s", Worse, 50, 25)
	if only := compareDay(t, db, Options{Model: "small"}); !slices.Equal(only, of("default", "small")) {
		t.Errorf("one model's are %v", only)
	}
	if only := compareDay(t, db, Options{Upstream: "spare"}); !slices.Equal(only, of("spare", "m")) {
		t.Errorf("one upstream's are %v", only)
	}
}

func TestComparingUnstreamedRequests(t *testing.T) {
	lengths := func(tokS float64) func(int, *record.Request) {
		return func(i int, r *record.Request) {
			tokens := 100 + 100*(i%3)
			r.CompletionTokens = n(tokens)
			r.LatencyMS = record.Some(500 + 1000*float64(tokens)/tokS)
		}
	}
	all := compareDay(t, newDB(t, func(s *scene) {
		s.up(0, day)
		s.streams(splitsBegin, splitAt, 50, inOnePiece, lengths(50))
		s.streams(splitAt, splitsFinish, 40, inOnePiece, lengths(40))
	}), Options{})
	checkComparison(t, all, "decode_tok_s", Worse, 50, 40)
	checkComparison(t, all, "latency_ms", Worse, 4500, 5500)
	checkComparison(t, all, "prefill_tok_s", Unknown, 0, 0)
	checkComparison(t, all, "ttft_ms", Unknown, 0, 0)
}

func TestAFewRequestsGiveNoVerdict(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.up(0, day)
		s.streams(splitsBegin, splitAt, 50)
		s.streams(splitAt, splitAt+7*time.Minute, 10)
	})
	for _, c := range compareDay(t, db, Options{}) {
		if c.Verdict != Unknown || !strings.Contains(c.Reason, "has 7 ") {
			t.Errorf("got %+v", c)
		}
	}
	for _, split := range []Split{{}, {Note: 1}, {At: at(2 * day)}} {
		if _, err := BuildCompare(t.Context(), db, Options{Span: span(0, day)}, split); !errors.Is(err, ErrNoMoment) {
			t.Errorf("%+v: %v", split, err)
		}
	}
}

func (s *scene) noteAt(when time.Duration, text string) {
	s.Note(&record.Note{At: at(when), Text: text})
}

func TestAnUpstreamIsNotComparedAcrossALongerNamesChange(t *testing.T) {
	db := newDB(t, func(s *scene) {
		for upstream, changed := range map[string]time.Duration{"gpu1": time.Hour, "gpu10": 2 * time.Hour} {
			s.Traits(record.Traits{record.TraitVersion: "1"}.List(at(0), upstream, "", record.Probed))
			s.Traits(record.Traits{record.TraitVersion: "2"}.List(at(changed), upstream, "", record.Probed))
		}
	})
	for typed, want := range map[string]time.Duration{"gpu1": time.Hour, "GPU1": time.Hour, "u10": 2 * time.Hour} {
		r := must(BuildCompare(t.Context(), db, Options{Span: span(0, day), Upstream: typed}, Split{}))
		if !r.At.Equal(at(want)) {
			t.Errorf("%s is compared across %v", typed, r.At)
		}
	}
}

func TestTheReportComparesBetweenNeighbouringMoments(t *testing.T) {
	const hour = time.Hour
	r := build(t, newDB(t, func(s *scene) {
		s.up(0, day)
		s.trait(0, record.TraitVersion, "1")
		s.streams(0, 2*hour, 50)
		s.noteAt(2*hour-time.Minute, "upgrading")
		s.trait(2*hour, record.TraitVersion, "2")
		s.streams(2*hour, 4*hour, 100)
		s.noteAt(4*hour, "eager mode")
		s.streams(4*hour, 6*hour, 80)
		// The few requests between these two belong to neither side.
		s.trait(6*hour, record.TraitVersion, "3")
		s.streams(6*hour, 6*hour+20*time.Minute, 10)
		s.trait(6*hour+20*time.Minute, record.TraitVersion, "4")
		s.streams(6*hour+20*time.Minute, 8*hour, 80)
		s.noteAt(9*hour, "nothing came after this")
	}))
	var got []string
	for _, c := range r.Comparisons {
		if c.Metric == "decode_tok_s" {
			got = append(got, fmt.Sprintf("%s: %.0f to %.0f, %s", c.Event, c.Before.V, c.After.V, c.Verdict))
		}
	}
	want := []string{
		`version changed from 1 to 2, note 1, "upgrading": 50 to 100, better`,
		`note 2, "eager mode": 100 to 80, worse`,
		"version changed from 2 to 3, version changed from 3 to 4: 80 to 80, same",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheReportMakesOnlyTheLatestComparisons(t *testing.T) {
	const notes = summary.MaxCompared + 2
	db := newDB(t, func(s *scene) {
		s.up(0, day)
		s.streams(0, (notes+1)*time.Hour, 50)
		for i := range notes {
			s.noteAt(time.Duration(i+1)*time.Hour, "a note")
		}
	})
	var moments []time.Time
	for _, c := range build(t, db).Comparisons {
		moments = append(moments, c.At)
	}
	moments = slices.Compact(moments)
	if len(moments) != summary.MaxCompared || !moments[0].Equal(at(3*time.Hour)) {
		t.Errorf("compared at %v", moments)
	}
	opts := &Options{Span: span(0, week), Zone: time.UTC}
	if left := must(summarize(t.Context(), db, opts, summary.Routine)).Uncompared(); left != 2 {
		t.Errorf("%d are counted as left out", left)
	}
}

func TestWhatIsCalledSlower(t *testing.T) {
	// inTurn keeps each speed for so long, with requests in its first hour and its last.
	inTurn := func(apart time.Duration, speeds ...float64) func(*scene) {
		return func(s *scene) {
			for i, tokS := range speeds {
				from := time.Duration(i) * apart
				s.streams(from, from+time.Hour, tokS)
				s.streams(from+apart-time.Hour, from+apart, tokS)
			}
		}
	}
	replicas := func(key record.TraitKey, first, second string) func(*scene) {
		return func(s *scene) {
			s.streams(0, 2*time.Hour, 50)
			s.streams(0, 2*time.Hour, 40, servedOn("spare"))
			s.trait(0, key, first)
			s.Traits(record.Traits{key: second}.List(at(0), "spare", "", record.Probed))
		}
	}
	const brief, long = 2 * time.Hour, 2 * day
	for _, c := range []struct {
		name string
		fill func(*scene)
		// want is empty if there must be no finding.
		want string
	}{
		{name: "5% slower", fill: inTurn(brief, 50, 47.5)},
		{name: "10% slower", fill: inTurn(brief, 50, 45), want: "10% slower since 2026-03-02 02:00"},
		{name: "mended", fill: inTurn(brief, 50, 25, 50)},
		{name: "partly mended", fill: inTurn(brief, 50, 25, 40), want: "20% slower since 2026-03-02 02:00"},
		{name: "a trial's end", fill: inTurn(brief, 50, 100, 50)},
		{name: "a gain that was lost", fill: inTurn(long, 50, 100, 60), want: "40% slower since 2026-03-06 00:00"},
		{name: "after a note", want: `At that time: note 1, "eager mode".`, fill: func(s *scene) {
			inTurn(brief, 50, 40)(s)
			s.noteAt(brief+10*time.Minute, "eager mode")
			s.noteAt(day, "unrelated")
		}},
		{name: "a like replica", fill: replicas(record.TraitGPU, "H100", "H100"), want: "spare: m is 20% slower than on"},
		{name: "an older replica", fill: replicas(record.TraitVersion, "2", "1"), want: "version is 1, not 2"},
		{name: "another GPU", fill: replicas(record.TraitGPU, "H100", "A100")},
		{name: "another CPU and no GPU", fill: replicas(record.TraitCPU, "EPYC", "Xeon")},
	} {
		t.Run(c.name, func(t *testing.T) {
			var said string
			for _, f := range build(t, newDB(t, c.fill)).Findings {
				if f.Kind == "slower" {
					said += f.Message
				}
			}
			if !strings.Contains(said, c.want) || c.want == "" && said != "" {
				t.Errorf("got %q, want %q", said, c.want)
			}
		})
	}
}
