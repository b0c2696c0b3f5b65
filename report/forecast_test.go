package report

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"tacho/internal/simulation"
	"tacho/store/record"
)

// A trial is a simulated server and its traffic, which can also be run at the scale that is forecast.
type trial struct {
	server  simulation.Server
	clients []simulation.Client
}

const trialLength = 2 * time.Hour

// newTrial keeps about three requests running, in 16 slots.
func newTrial() *trial {
	return &trial{
		server: simulation.Server{
			Upstream:       "default",
			Model:          "m",
			Runtime:        record.VLLM,
			Window:         32768,
			Slots:          16,
			Step:           20 * time.Millisecond,
			StepPerRequest: 500 * time.Microsecond,
			StepPerContext: 200 * time.Microsecond,
			PrefillSpeed:   8000,
			PrefillChunk:   2048,
			Noise:          0.02,
			Shows:          simulation.Visibility{BatchLimit: true},
		},
		clients: []simulation.Client{{
			Name:     "chat",
			Stream:   true,
			Schedule: simulation.Schedule{During: simulation.Stretch{To: trialLength}, PerHour: 800},
			Prompt:   simulation.Length{Median: 900, Spread: 0.6},
			Say:      simulation.Length{Median: 450, Spread: 0.5},
		}},
	}
}

// run sends so many times the first client's traffic.
func (tr *trial) run(times int) *simulation.Run {
	var clients []*simulation.Client
	for i := range tr.clients {
		clients = append(clients, &tr.clients[i])
	}
	clients = append(clients, slices.Repeat(clients[:1], times-1)...)
	return tr.server.Serve(1, 3*trialLength, clients...)
}

func (tr *trial) history() *simulation.History { return simulation.Record(at(0), tr.run(1)) }

func trialOptions() Options { return Options{Span: span(0, day), Zone: time.UTC} }

func outlookOf(t *testing.T, source Source, q Question) Outlook {
	return must(BuildForecast(t.Context(), source, trialOptions(), q)).Forecasts[0]
}

// onlyAt asks for a target that nothing meets, which spares the search for the most traffic.
func onlyAt(scale float64) Question { return Question{Scales: []float64{scale}, TargetLatency: 1} }

func trueLatency(run *simulation.Run, p float64) float64 {
	return trueTime(run, p, func(r *simulation.Reply) time.Duration { return r.Ended })
}

func trueTime(run *simulation.Run, p float64, until func(*simulation.Reply) time.Duration) float64 {
	var all []float64
	for _, r := range run.Replies {
		all = append(all, record.Millis(until(r)-r.Arrived).V)
	}
	slices.Sort(all)
	return all[int(p*float64(len(all)))]
}

// checkForecast holds the last scenario against a run. A queue's tail differs much from one run to the next.
func checkForecast(t *testing.T, o Outlook, run *simulation.Run) {
	t.Helper()
	if o.Doubt != "" {
		t.Fatalf("%s, with an error of %v", o.Doubt, o.FitError)
	}
	times := o.Scenarios[len(o.Scenarios)-1].LatencyMS
	for p, got := range map[float64]Estimate{0.5: times.P50, 0.95: times.P95} {
		want := trueLatency(run, p)
		tolerance := map[float64]float64{0.5: 0.05, 0.95: 0.2}[p]
		t.Logf("p%v: %v (%v to %v), truly %.0f", 100*p, got.Value.V, got.Low.V, got.High.V, want)
		if math.Abs(got.Value.V/want-1) > tolerance || got.High.V > 2*got.Low.V {
			t.Errorf("that misses by over %v, or is vague; the server is %+v", tolerance, o.Server)
		}
	}
}

func TestAForecastIsWhatThenHappens(t *testing.T) {
	few := func(tr *trial, slots int, perHour float64) {
		tr.server.Runtime = record.Ollama
		tr.server.Slots = slots
		tr.server.Shows.BatchLimit = false
		tr.clients[0].Schedule.PerHour = perHour
		tr.clients[0].Say.Median = 100
	}
	floods := simulation.Schedule{During: simulation.Stretch{To: trialLength}, Every: time.Hour, Burst: 200}
	for name, change := range map[string]func(*trial){
		"streams":         func(*trial) {},
		"unstreamed only": func(tr *trial) { tr.clients[0].Stream = false },
		"prompts of one size": func(tr *trial) {
			tr.clients[0].Prompt.Spread = 0
			tr.clients[0].Say.Spread = 0
		},
		"cached prompts": func(tr *trial) {
			tr.clients[0].SharedPrefix = 1000
			tr.server.Shows.CachedTokens = true
		},
		"a flood": func(tr *trial) {
			tr.clients[0].Schedule = floods
		},
		"a flood, with no limit known": func(tr *trial) {
			tr.clients[0].Schedule = floods
			tr.server.Shows.BatchLimit = false
		},
		"a flood that fills the cache": func(tr *trial) {
			tr.clients[0].Schedule = floods
			tr.server.Slots = 128
			tr.server.KVTokens = 30_000
		},
		"workers that wait on their answers": func(tr *trial) {
			tr.clients[0].Schedule = simulation.Schedule{During: simulation.Stretch{To: 1}, Every: 1, Burst: 8}
			tr.clients[0].Turns = 60
			tr.clients[0].Pause = simulation.Length{Median: 20}
		},
		"Ollama's one slot, untold":   func(tr *trial) { few(tr, 1, 300) },
		"Ollama's four slots, untold": func(tr *trial) { few(tr, 4, 1200) },
		"Ollama's one slot, untold and unstreamed": func(tr *trial) {
			few(tr, 1, 300)
			tr.clients[0].Stream = false
		},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial()
			change(tr)
			checkForecast(t, outlookOf(t, tr.history(), onlyAt(3)), tr.run(3))
		})
	}
}

func TestAForecastScalesOneClient(t *testing.T) {
	tr := newTrial()
	tr.clients = append(tr.clients, tr.clients[0])
	tr.clients[0].Name = "summaries"
	tr.clients[0].Schedule.PerHour = 200
	tr.clients[0].Say.Median = 100
	opts := trialOptions()
	opts.Client = "summaries"
	r := must(BuildForecast(t.Context(), tr.history(), opts, onlyAt(8)))
	checkForecast(t, r.Forecasts[0], tr.run(8))
	if r.TimesOf != "everyone" {
		t.Errorf("it says that the times are those of %q", r.TimesOf)
	}
}

func TestAForecastTriesOtherLimits(t *testing.T) {
	tr := newTrial()
	history := tr.history()
	// Two replicas at twice the traffic are no worse than one today, and a little better for sharing.
	doubled := onlyAt(2)
	doubled.Replicas = 2
	checkForecast(t, outlookOf(t, history, doubled), tr.run(1))
	tr.server.Slots = 4
	narrowed := onlyAt(1)
	narrowed.BatchLimit = 4
	checkForecast(t, outlookOf(t, history, narrowed), tr.run(1))
}

func TestHeadroomIsWhereTheTargetBreaks(t *testing.T) {
	tr := newTrial()
	history := tr.history()
	met := trueTime(tr.run(3), 0.95, func(r *simulation.Reply) time.Duration { return r.FirstToken })
	o := outlookOf(t, history, Question{Scales: []float64{5}, TargetFirstToken: time.Duration(met) * time.Millisecond})
	if o.MaxScaleLow.V > 3 || o.MaxScaleHigh.V < 3 || math.Abs(o.MaxScale.V-3) > 0.4 {
		t.Errorf("it takes %v (%v to %v), and truly 3", o.MaxScale, o.MaxScaleLow, o.MaxScaleHigh)
	}
	if o.Scenarios[0].Overloaded || !o.Scenarios[1].Overloaded {
		t.Errorf("the scenarios are %+v", o.Scenarios)
	}
	asked := outlookOf(t, history, Question{Scales: []float64{1}})
	weekly := must(Build(t.Context(), history, trialOptions())).Headroom[0]
	if math.Abs(weekly.MaxScale.V/asked.MaxScale.V-1) > 0.05 || weekly.LimitedBy != asked.LimitedBy {
		t.Errorf("the report has %v by %s, and the forecast %v by %s",
			weekly.MaxScale, weekly.LimitedBy, asked.MaxScale, asked.LimitedBy)
	}
	if asked.LimitedBy != "batch_limit" {
		t.Errorf("it is limited by %s", asked.LimitedBy)
	}
	impossible := outlookOf(t, history, Question{Scales: []float64{1}, TargetLatency: time.Second})
	if impossible.LimitedBy != "target" || impossible.MaxScale.V != 0 {
		t.Errorf("a second allows %v, by %s", impossible.MaxScale, impossible.LimitedBy)
	}
}

func TestAReportsHeadroomGivesWayToFindings(t *testing.T) {
	tr := newTrial()
	tr.clients[0].Failures = []simulation.Failure{
		{During: simulation.Stretch{To: trialLength}, Share: 0.1, Kind: record.OtherError},
	}
	history := tr.history()
	opts := trialOptions()
	r := must(Build(t.Context(), history, opts))
	check(t, r, `{"headroom.0.overruled_by": "failing_requests", "headroom.0.limited_by": null,
		"headroom.0.max_scale": null, "headroom.0.max_scale_low": null, "headroom.0.max_scale_high": null}`)
	if curve := must(r.Headroom[0].BusiestHourCurve(t.Context())); curve[len(curve)-1].Scale < 3 {
		t.Errorf("the curve stops short of what the replay found: %+v", curve)
	}
	opts.Ignore = []Ignore{{Kind: "failing_requests"}}
	if o := must(Build(t.Context(), history, opts)).Headroom[0]; o.OverruledBy != "" || o.MaxScale.V < 2 {
		t.Errorf("beside an ignored finding: %+v", o)
	}
}

func TestSlotsThatWereNeverFullAreNotEndless(t *testing.T) {
	tr := newTrial()
	tr.server.Runtime = record.LlamaCpp
	tr.server.Shows.BatchLimit = false
	o := outlookOf(t, tr.history(), onlyAt(6))
	inferred := slices.Contains(o.Server.Inferred, record.TraitBatchLimit)
	if !inferred || !o.Server.BatchLimit.Known || o.Server.BatchLimit.V > 16 {
		t.Errorf("the server is %+v", o.Server)
	}
	if s := o.Scenarios[1]; !s.Overloaded || !s.Extrapolated || s.LatencyMS.P50.Low.V > s.LatencyMS.P50.Value.V/2 {
		t.Errorf("it is sure of %+v", s)
	}
}

func sequentialTrial() *trial {
	tr := newTrial()
	tr.clients[0].Schedule = simulation.Schedule{During: simulation.Stretch{To: 1}, Every: 1}
	tr.clients[0].Turns = 200
	tr.clients[0].Pause = simulation.Length{Median: 20}
	return tr
}

// A calibratedHistory also has a calibration.
type calibratedHistory struct {
	*simulation.History
	calibration record.Calibration
}

func (h calibratedHistory) Facts(ctx context.Context, span record.Span) (*record.Facts, error) {
	facts, err := h.History.Facts(ctx, span)
	if err == nil {
		facts.Calibrations = []record.Calibration{h.calibration}
	}
	return facts, err
}

// calibrated runs each level on the trial's server, as `tacho calibrate` would.
func (tr *trial) calibrated() calibratedHistory {
	const input, output = 1024, 512
	c := record.Calibration{Upstream: "default", Model: "m", InputTokens: input, OutputTokens: output}
	c.Span = span(day-time.Hour, day-time.Minute)
	for atOnce := 1; atOnce <= tr.server.Slots; atOnce *= 2 {
		replies := tr.server.Serve(1, time.Hour, &simulation.Client{
			Schedule: simulation.Schedule{During: simulation.Stretch{To: 1}, Every: 1, Burst: atOnce},
			Prompt:   simulation.Length{Median: input},
			Say:      simulation.Length{Median: output},
		}).Replies
		middle := replies[atOnce/2]
		c.Levels = append(c.Levels, record.Level{
			Concurrency:  atOnce,
			Runs:         3,
			TotalTokS:    float64(atOnce*output) / replies[atOnce-1].Ended.Seconds(),
			DecodeTokS:   record.Some((output - 1) / (middle.Ended - middle.FirstToken).Seconds()),
			FirstTokenMS: record.Millis(middle.FirstToken - middle.Arrived),
			InputTokens:  input,
			OutputTokens: output,
		})
	}
	return calibratedHistory{History: tr.history(), calibration: c}
}

func TestACalibrationShowsWhatALoneClientCannot(t *testing.T) {
	tr := sequentialTrial()
	checkForecast(t, outlookOf(t, tr.calibrated(), onlyAt(12)), tr.run(12))
}

func TestAForecastSaysWhenItCannotTell(t *testing.T) {
	few := sequentialTrial()
	few.clients[0].Turns = 20
	untold := sequentialTrial()
	untold.server.Runtime = record.Ollama
	untold.server.Shows.BatchLimit = false
	misled := newTrial().history()
	misled.Traits = record.Traits{record.TraitBatchLimit: "4096"}.List(at(0), "default", "m", record.Probed)
	for i, r := range misled.Records {
		// Something in front of the server holds back a third of the requests.
		if i%3 == 0 {
			for _, ms := range []*record.Opt[float64]{&r.LatencyMS, &r.TTFTMS, &r.FirstAnswerMS, &r.LastTokenMS} {
				ms.V += 60_000
			}
		}
	}
	for name, c := range map[string]struct {
		source Source
		doubt  Name
	}{
		"20 requests":             {source: few.history(), doubt: "too_few_requests"},
		"those and a calibration": {source: few.calibrated(), doubt: "too_few_requests"},
		"one at a time":           {source: sequentialTrial().history(), doubt: "never_batched"},
		"one at a time on Ollama": {source: untold.history(), doubt: "never_batched"},
		"unexplained waits":       {source: misled, doubt: "poor_fit"},
	} {
		o := outlookOf(t, c.source, Question{})
		if o.Doubt != c.doubt || o.Message == "" || o.MaxScale.Known || len(o.Scenarios) > 0 {
			t.Errorf("%s: %+v", name, o)
		}
	}
}

// A cancellingHistory ends a context once the rows to replay have been read.
type cancellingHistory struct {
	*simulation.History
	cancel func()
}

func (h cancellingHistory) Requests(
	ctx context.Context, during record.Span, visit func(*record.Request) error, fields ...string,
) error {
	if during == trialOptions().Span && slices.Contains(fields, "text_chunks") {
		defer h.cancel()
	}
	return h.History.Requests(ctx, during, visit, fields...)
}

func TestACancelledForecastGivesNoNumbers(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	source := cancellingHistory{History: newTrial().history(), cancel: cancel}
	if r, err := BuildForecast(ctx, source, trialOptions(), Question{}); r != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", r, err)
	}
}
