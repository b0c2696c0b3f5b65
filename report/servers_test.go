package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
)

// timeouts is a server at 20 tok/s. It answers ten requests of 200 tokens, and
// then works for 50 s each on some whose length tacho does not learn.
type timeouts struct {
	count   int
	outcome record.Outcome
	stream  bool
	// answersNone leaves out the ten, and noMetrics the server's samples.
	answersNone, noMetrics bool
	// forgets is a server that never counts a request that was broken off.
	forgets bool
	// idleBypass and busyBypass are tokens that went around tacho: while it had
	// no request, and during the first timeout.
	idleBypass, busyBypass int
}

func (c timeouts) fill(s *scene) {
	const step = 100 * time.Second
	s.up(0, 20*step)
	generated := make([]int, 200)
	if !c.answersNone {
		s.add(10, 0, step, nil)
		for i := range 10 {
			generated[10*i] = 200
		}
	}
	s.add(c.count, 10*step, step, every(func(r *record.Request) {
		r.Outcome = c.outcome
		r.Stream = record.Some(c.stream)
		r.LatencyMS = record.Some(50_000.0)
		r.CompletionTokens = record.Opt[int64]{}
	}))
	for i := range 5 * c.count {
		if !c.stream && !c.forgets {
			generated[100+i/5*10+i%5] = 200
		}
	}
	generated[195] += c.idleBypass
	generated[101] += c.busyBypass
	for i, tokens := range generated {
		from := time.Duration(i) * record.SampleEvery
		if !c.noMetrics {
			s.ServerSample(&record.ServerSample{Upstream: "default", Span: span(from, from+record.SampleEvery), Generated: n(tokens)})
		}
	}
}

func TestRequestsWithoutACount(t *testing.T) {
	const left = record.ClientLeft
	for name, c := range map[string]struct {
		scene        timeouts
		kinds, words string
	}{
		"timeouts":                   {timeouts{count: 4, outcome: left}, "wasted_generation", "~66.7% of tokens went to 4 requests"},
		"without metrics":            {timeouts{count: 4, outcome: left, noMetrics: true}, "wasted_generation", "~66.7% of tokens"},
		"that the server forgets":    {timeouts{count: 4, outcome: left, forgets: true}, "wasted_generation", "~66.7% of tokens"},
		"and nothing else":           {timeouts{count: 4, outcome: left, answersNone: true}, "wasted_generation", "~100% of tokens"},
		"with nothing to go by":      {timeouts{count: 4, outcome: left, answersNone: true, noMetrics: true}, "wasted_generation", "of the requests' time"},
		"two timeouts":               {timeouts{count: 2, outcome: left}, "", ""},
		"streams that had not begun": {timeouts{count: 4, outcome: left, stream: true}, "stalled", "generated nothing"},
		"failures":                   {timeouts{count: 4, outcome: record.UpstreamError}, "", ""},
		"a shutdown":                 {timeouts{count: 4, outcome: record.Shutdown}, "", ""},
		"unmeasured replies":         {timeouts{count: 4, outcome: record.OK}, "", ""},
		"rejections explain nothing": {timeouts{count: 4, outcome: record.Rejected}, "bypass_traffic", ""},
		"bypass at another time":     {timeouts{count: 4, outcome: left, idleBypass: 400}, "wasted_generation bypass_traffic", "~66.7%"},
		"a trickle at another time":  {timeouts{count: 4, outcome: left, idleBypass: 200}, "wasted_generation", ""},
		"more than their time holds": {timeouts{count: 2, outcome: left, busyBypass: 9000}, "bypass_traffic", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var kinds, messages []string
			for _, f := range build(t, newDB(t, c.scene.fill)).Findings {
				kinds = append(kinds, f.Kind)
				messages = append(messages, f.Message)
			}
			if strings.Join(kinds, " ") != c.kinds || !strings.Contains(fmt.Sprint(messages), c.words) {
				t.Errorf("want %q with %q, got %q: %q", c.kinds, c.words, kinds, messages)
			}
		})
	}
}

// A run of eight seconds answers 800 tokens, and then generates 1,000 for clients that leave.
func TestWastedTokensDoNotDependOnTheSecondThatTachoStarts(t *testing.T) {
	for start := time.Duration(0); start < record.SampleEvery; start += time.Second {
		end := start + 8*time.Second
		findings := build(t, newDB(t, func(s *scene) {
			s.up(start, end)
			s.add(4, start, time.Second, every(func(r *record.Request) { r.LatencyMS = record.Some(900.0) }))
			s.add(4, start+4*time.Second, time.Second, every(func(r *record.Request) {
				r.Outcome = record.ClientLeft
				r.Stream = record.Some(false)
				r.LatencyMS = record.Some(900.0)
				r.CompletionTokens = record.Opt[int64]{}
			}))
			s.ServerSample(&record.ServerSample{Upstream: "default", Span: span(start, end), Generated: n(1800)})
		})).Findings
		i := slices.IndexFunc(findings, func(f Finding) bool { return f.Kind == "wasted_generation" })
		if i < 0 {
			t.Errorf("from %v: no waste is found", start)
		} else if !strings.Contains(findings[i].Message, "~55.6% of tokens") {
			t.Errorf("from %v: %s", start, findings[i].Message)
		}
	}
}

func gapOf(r *Report, kind string) string {
	for _, gap := range r.NotMeasured {
		if gap.Kind == kind {
			return gap.Message
		}
	}
	return ""
}

func TestCachedTokensThatRepliesLeaveOut(t *testing.T) {
	// Each of 100 prompts has 50,000 tokens, and 98% of all were cached.
	report := func(runtime record.Runtime, says, countedPrompts int) *Report {
		return build(t, newDB(t, func(s *scene) {
			s.calibrate(-day, 100, 200, 400, 800, 801)
			s.add(100, 0, 10*time.Second, func(i int, r *record.Request) {
				r.Runtime = runtime
				r.PromptTokens = n(50_000)
				if i < says {
					r.CachedTokens = n(49_000)
				}
			})
			s.ServerSample(&record.ServerSample{Upstream: "default", Span: span(0, 1000*time.Second),
				Prompt: n(50_000 * countedPrompts), PromptCached: n(49_000 * countedPrompts)})
		}))
	}
	figures := func(r *Report) string {
		u, w := r.Utilization[0], r.WhatIf[0]
		return fmt.Sprint(u.RealByPhase, u.RealByPhaseIsUpperBound, w.Best, w.SpeedupIsLowerBound, gapOf(r, "cached_tokens"))
	}
	told := report(record.VLLM, 100, 0)
	check(t, told, `{"utilization.0.real_by_phase":0.028,"utilization.0.real_by_phase_is_upper_bound":false}`)
	for _, says := range []int{0, 50} {
		if got := figures(report(record.VLLM, says, 100)); got != figures(told) {
			t.Errorf("with counters, and %d replies that say: %s, want %s", says, got, figures(told))
		}
	}
	for runtime, flag := range map[record.Runtime]string{
		record.VLLM:   "--enable-prompt-tokens-details",
		record.SGLang: "--enable-cache-report",
	} {
		r := report(runtime, 0, 10)
		check(t, r, `{"utilization.0.real_by_phase_is_upper_bound":true,"what_if.0.speedup_is_lower_bound":true}`)
		if got := gapOf(r, "cached_tokens"); !strings.Contains(got, flag) {
			t.Errorf("%s: the gap is %q", runtime, got)
		}
	}
}

func TestSettingsBeatTheProbe(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.trait(-2*day, record.TraitVersion, "1")
		s.trait(-time.Hour, record.TraitVersion, "2")
		s.calibrate(-day, 100, 100)
		probed := record.Traits{record.TraitBatchLimit: "2", record.TraitTensorParallel: "1"}
		s.Traits(probed.List(at(-2*day), "default", "m", record.Probed))
		s.add(20, 0, 2500*time.Millisecond, nil)
	})
	check(t, build(t, db), `{"findings.0.kind":"saturated"}`)
	check(t, build(t, db, func(o *Options) {
		set := record.Traits{record.TraitBatchLimit: "8", record.TraitTensorParallel: "4", record.TraitVersion: "1"}
		o.Upstreams = map[string]UpstreamOptions{"default": {Traits: map[string]record.Traits{"": set}}}
	}), `{"findings.#":0,"environment.0.values.batch_limit":"8","environment.0.values.tensor_parallel":"4",
		"environment.0.overruled.batch_limit":"2","utilization.0.models.0.calibration.stale":"version changed from 1 to 2"}`)
}

// curve makes a calibration of m from pairs of concurrency and tok/s.
func curve(start time.Duration, pairs ...int) *record.Calibration {
	c := &record.Calibration{ID: fmt.Sprint(start), Upstream: "default", Model: "m", Span: span(start, start+time.Hour)}
	for pair := range slices.Chunk(pairs, 2) {
		c.Levels = append(c.Levels, record.Level{Concurrency: pair[0], Runs: 3, TotalTokS: float64(pair[1])})
	}
	return c
}

func TestAPartialCurveNeverLowersTheCeiling(t *testing.T) {
	for name, c := range map[string]struct {
		later    []int
		upgraded bool
		want     float64
	}{
		"one level":           {later: []int{1, 115}, want: 587},
		"the first levels":    {later: []int{1, 115, 2, 220}, want: 587},
		"only past the peak":  {later: []int{64, 400, 128, 300}, want: 587},
		"a higher level":      {later: []int{32, 700}, want: 700},
		"a full slower curve": {later: []int{1, 100, 2, 200, 4, 201}, want: 201},
		"as far, and rising":  {later: []int{1, 100, 8, 300, 16, 400}, want: 400},
		"another environment": {later: []int{1, 115}, upgraded: true, want: 115},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDB(t, func(s *scene) {
				s.trait(-4*day, record.TraitVersion, "1")
				s.Calibration(curve(-3*day, 1, 115, 2, 220, 8, 587, 16, 580))
				if c.upgraded {
					s.trait(-2*day, record.TraitVersion, "2")
				}
				s.Calibration(curve(-day, c.later...))
				s.add(1, 0, 0, nil)
			})
			check(t, build(t, db), fmt.Sprintf(`{"utilization.0.models.0.capability_tok_s":%g}`, c.want))
			gauges := CapabilitiesFrom(&Options{}, must(db.Facts(t.Context(), span(0, 0))), nil)
			if got := gauges[record.Served{Upstream: "default", Model: "m"}]; got != c.want {
				t.Errorf("the gauge is %g, want %g", got, c.want)
			}
		})
	}
}

func TestNoiseIsNamed(t *testing.T) {
	for fastest, noisy := range map[float64]bool{169: true, 120: false} {
		r := build(t, newDB(t, func(s *scene) {
			c := curve(-day, 1, 115)
			c.Levels[0].MinTotalTokS = 103
			c.Levels[0].MaxTotalTokS = fastest
			s.Calibration(c)
			s.add(1, 0, 0, nil)
		}))
		warnings := fmt.Sprint(r.Utilization[0].Models[0].Calibration.Warnings)
		if strings.Contains(warnings, "103 to") != noisy || (gapOf(r, "noisy_calibration") != "") != noisy {
			t.Errorf("runs up to %g: %s, %+v", fastest, warnings, r.NotMeasured)
		}
	}
}

func TestANameLeadsToTheLoadedModel(t *testing.T) {
	probed := func(s *scene, model string, key record.TraitKey, value string) {
		s.Traits(record.Traits{key: value}.List(at(-2*day), "default", model, record.Probed))
	}
	for name, c := range map[string]struct {
		fill func(*scene)
		want string
	}{
		"an echo":  {func(s *scene) { probed(s, "", record.TraitModel, "m") }, "587"},
		"an alias": {func(s *scene) { probed(s, "gpt-4", record.TraitModel, "m") }, "587"},
		"no probe": {func(*scene) {}, "null"},
		"a model of its own": {func(s *scene) {
			probed(s, "", record.TraitModel, "m")
			probed(s, "gpt-4", record.TraitContext, "4096")
		}, "null"},
		"an echo of the model before": {func(s *scene) {
			probed(s, "", record.TraitModel, "older")
			s.trait(day, record.TraitModel, "m")
		}, "null"},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, build(t, newDB(t, func(s *scene) {
				c.fill(s)
				s.Calibration(curve(-day, 1, 587))
				s.add(1, 0, 0, every(func(r *record.Request) { r.ServedModel = "gpt-4" }))
			})), `{"utilization.0.models.0.capability_tok_s":`+c.want+`}`)
		})
	}
}

func TestOnlyCalibrations(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.calibrate(-day, 26, 50, 50)
		other := curve(day, 1, 90)
		other.Model = "other"
		s.Calibration(other)
	})
	check(t, build(t, db, func(o *Options) { o.Upstreams = map[string]UpstreamOptions{"default": {LaunchPrice: 4000}} }),
		`{"utilization.0.models.0.calibration.tok_per_w":0.65,"utilization.0.models.0.calibration.tok_per_1k_usd":6.5,
		"utilization.0.models.1.capability_tok_s":90,"utilization.0.real":null,"previous":null,"findings.#":0}`)
	check(t, build(t, newDB(t, func(*scene) {})), `{"utilization.#":0}`)
}

func TestGPUSamplesThatOverlapCountOnce(t *testing.T) {
	// The first process reads 360 W for 20 s. The second reads 720 W, of which 10 s are new.
	for name, second := range map[string]record.Span{
		"after":    span(30*time.Second, 40*time.Second),
		"overlaps": span(15*time.Second, 40*time.Second),
		"encloses": span(5*time.Second, 35*time.Second),
	} {
		t.Run(name, func(t *testing.T) {
			check(t, build(t, newDB(t, func(s *scene) {
				s.up(0, time.Minute)
				for watts, during := range map[float64]record.Span{360: span(10*time.Second, 30*time.Second), 720: second} {
					s.GPUSample(&record.GPUSample{Upstream: "default", GPU: "g", Span: during,
						EnergyJ: record.Some(watts * during.Duration().Seconds())})
				}
			})), `{"utilization.0.gpu_observed_s":30,"utilization.0.energy_wh":4}`)
		})
	}
}
