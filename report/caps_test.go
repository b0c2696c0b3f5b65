package report

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
)

// messageOf joins the messages of one kind of finding.
func messageOf(r *Report, kind string) (text string) {
	for _, f := range r.Findings {
		if f.Kind == kind {
			text += f.Message
		}
	}
	return text
}

func onServer(runtime record.Runtime, window, prompt int) change {
	return every(func(r *record.Request) {
		r.Runtime = runtime
		r.ContextWindow = n(window)
		r.PromptTokens = n(prompt)
	})
}

func withoutMaxTokens(r *record.Request) {
	r.MaxTokens = record.Opt[int64]{}
	r.CapState = record.CapNone
}

func TestASuggestedCapIsRoundAndLeavesRoomForLongerPrompts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 14))
	advices := map[Advice]int{}
	for range 40 {
		window := 1024 << random.IntN(6)
		prompt := 10 + random.IntN(window/2)
		limit := 100 + random.IntN(window/4)
		capped := every(func(r *record.Request) {
			r.MaxTokens = n(limit)
			r.CompletionTokens = n(limit / 2)
		})
		fill := hourly(30, onServer(record.VLLM, window, prompt), capped, first(9, cutAt(limit, record.ByRequestCap)))
		p := build(t, newDB(t, fill)).Presets[0]
		advices[p.Advice]++
		if p.Advice == ServerDefault {
			continue
		}
		suggested := int(p.SuggestedMaxTokens.V)
		digits := strings.TrimRight(fmt.Sprint(suggested), "0")
		if suggested <= limit || suggested+2*prompt > window || suggested+prompt > window*3/4 || len(digits) > 2 {
			t.Errorf("window %d, prompt %d, cap %d: suggested %d", window, prompt, limit, suggested)
		}
	}
	if advices[""] == 0 || advices[WindowLimited] == 0 || advices[ServerDefault] == 0 {
		t.Errorf("not every advice was tried: %v", advices)
	}
}

func TestAServerDefaultNamesItsFlagAndCutsNoOtherClient(t *testing.T) {
	for runtime, flag := range map[record.Runtime]string{
		record.VLLM:     `--override-generation-config '{"max_new_tokens": 15000}'`,
		record.SGLang:   "SGLANG_MAX_NEW_TOKENS_LIMIT=15000",
		record.LlamaCpp: "--n-predict 15000",
		record.Ollama:   "num_predict 15000",
	} {
		r := build(t, newDB(t, func(s *scene) {
			tight(30, 3, onServer(runtime, 32768, 20_000))(s)
			s.add(1, day, 0, every(func(r *record.Request) {
				r.Client = "writer"
				r.CompletionTokens = n(3500)
			}))
		}))
		if got := messageOf(r, "cap_too_tight"); !strings.Contains(got, flag) {
			t.Errorf("%s: %q lacks %s", runtime, got, flag)
		}
	}
}

func TestDroppingACapAsAdvisedIsNotHeldAgainstIt(t *testing.T) {
	r := build(t, newDB(t, hourly(30, onServer(record.VLLM, 700, 300), every(withoutMaxTokens))))
	check(t, r, `{"findings.#(kind==\"no_cap\").severity":"low"}`)
}

func TestASuggestionNeedsEnoughAnswers(t *testing.T) {
	long := every(func(r *record.Request) { r.CompletionTokens = n(1842) })
	for answers, want := range map[int]string{
		1:  `{"presets.0.suggested_max_tokens":null,"presets.0.advice":"too_few_answers"}`,
		29: `{"presets.0.suggested_max_tokens":null,"presets.0.advice":"too_few_answers"}`,
		30: `{"presets.0.suggested_max_tokens":8000}`,
	} {
		check(t, build(t, newDB(t, hourly(answers, long, every(withoutMaxTokens)))), want)
	}
}

func TestANewCapCutsNoAnswerThatWasWhole(t *testing.T) {
	rare := first(1, func(r *record.Request) { r.CompletionTokens = n(5500) })
	check(t, build(t, newDB(t, hourly(300, every(withoutMaxTokens), rare))), `{"presets.0.suggested_max_tokens":6000}`)
}

func TestACapThatOverflowsTheWindow(t *testing.T) {
	// overflowing has some answers, and ten requests that were rejected.
	overflowing := func(limit, answers int, kind record.ErrorKind) *Report {
		capped := every(func(r *record.Request) { r.MaxTokens = n(limit) })
		rejected := first(10, func(r *record.Request) {
			r.Outcome = record.Rejected
			r.ErrorKind = kind
			r.PromptTokens = record.Opt[int64]{}
			r.CompletionTokens = record.Opt[int64]{}
		})
		return build(t, newDB(t, hourly(10+answers, onServer(record.VLLM, 32768, 500), capped, rejected)))
	}
	check(t, overflowing(32000, 40, record.ContextOverflow),
		`{"presets.0.advice":"cap_overflows","presets.0.headroom":null,"presets.0.suggested_max_tokens":800}`)
	check(t, overflowing(16000, 40, record.ContextOverflow),
		`{"presets.0.advice":"cap_overflows","presets.0.suggested_max_tokens":800}`)
	check(t, overflowing(32000, 0, record.ContextOverflow),
		`{"presets.0.advice":"cap_overflows","presets.0.suggested_max_tokens":null}`)
	check(t, overflowing(32000, 40, record.AuthFailed), `{"presets.0.headroom":0.994}`)
	// The prompts are the cause, and a raise would get more of them rejected.
	check(t, overflowing(500, 40, record.ContextOverflow),
		`{"presets.0.advice":"server_default","presets.0.suggested_max_tokens":null}`)

	for r, want := range map[*Report]string{
		overflowing(32000, 40, record.ContextOverflow): "max_tokens=32000 leaves 768 of the window's 32,768 tokens " +
			"for the prompt. Lower it to 800.",
		overflowing(32000, 0, record.ContextOverflow): "so send no max_tokens",
		overflowing(500, 40, record.ContextOverflow):  "Shorten them, or enlarge the window with --max-model-len",
	} {
		if got := messageOf(r, "failing_requests"); !strings.Contains(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	}

	accepted := hourly(40, onServer(record.LlamaCpp, 2048, 500))
	check(t, build(t, newDB(t, accepted)), `{"presets.0.advice":"cap_past_window","presets.0.headroom":null}`)
}

// underCap cuts every tenth answer at a cap of 500.
func underCap(limit int, header, systemPrompt string) change {
	return func(i int, r *record.Request) {
		r.MaxTokens = n(limit)
		r.Preset = header
		r.SystemPrompt = systemPrompt
		if limit == 500 && i%10 == 0 {
			cutAt(500, record.ByRequestCap)(r)
		}
	}
}

// weekdays adds 50 requests on each working day from one day to before another.
func (s *scene) weekdays(from, to int, c change) {
	for d := from; d < to; d++ {
		if (d+7)%7 < 5 {
			s.add(50, time.Duration(d)*day+9*time.Hour, 10*time.Minute, c)
		}
	}
}

func TestARaiseIsComparedWithTheOldSettingsOwnHistory(t *testing.T) {
	for _, header := range []string{"", "p"} {
		for _, stragglers := range []int{0, 3, 6} {
			r := build(t, newDB(t, func(s *scene) {
				s.weekdays(-7, 0, underCap(500, header, ""))
				s.weekdays(0, 7, underCap(4000, header, ""))
				s.add(stragglers, time.Hour, 26*time.Hour, every(func(r *record.Request) {
					r.Preset = header
					r.MaxTokens = n(500)
				}))
			}))
			check(t, r, fmt.Sprintf(`{"findings.#":0,"presets.0.max_tokens":4000,"presets.0.before.max_tokens":500,
				"presets.0.before.capped":25,"presets.0.before.answers":%d}`, 250+stragglers))
		}
	}
}

func TestWhatShowsThatACapWasReplaced(t *testing.T) {
	old := underCap(500, "", "chat")
	raised := underCap(4000, "", "chat")
	otherJob := underCap(4000, "", "digest")
	const fridayNight = 4*day + 20*time.Hour
	for name, c := range map[string]struct {
		replaced bool
		fill     func(*scene)
	}{
		"a raise": {replaced: true, fill: func(s *scene) {
			s.weekdays(0, 2, old)
			s.weekdays(2, 7, raised)
		}},
		"trials, a raise and a last straggler": {replaced: true, fill: func(s *scene) {
			s.weekdays(-3, 2, old)
			s.add(10, time.Hour, time.Hour, raised)
			s.weekdays(2, 7, raised)
			s.add(1, 6*day, 0, old)
		}},
		"a raise with a new system prompt": {replaced: true, fill: func(s *scene) {
			s.weekdays(-7, 1, old)
			s.weekdays(1, 7, otherJob)
		}},
		"a setting that was returned to": {replaced: true, fill: func(s *scene) {
			s.weekdays(-7, -4, raised)
			s.weekdays(-4, 2, old)
			s.weekdays(2, 7, raised)
		}},
		"five trials": {fill: func(s *scene) {
			s.weekdays(0, 7, old)
			s.add(5, fridayNight+2*day, time.Minute, raised)
		}},
		"another job at the weekend": {fill: func(s *scene) {
			s.weekdays(0, 7, old)
			s.add(200, fridayNight+2*day, time.Minute, otherJob)
		}},
		"a weekly job with the same prompt": {fill: func(s *scene) {
			s.weekdays(-7, 7, old)
			s.add(40, fridayNight-week, time.Minute, raised)
			s.add(40, fridayNight, time.Minute, raised)
		}},
		"a replica that was not changed": {fill: func(s *scene) {
			s.weekdays(-7, 7, old)
			s.add(3000, 2*day, 80*time.Second, raised)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := build(t, newDB(t, c.fill))
			check(t, r, fmt.Sprintf(`{"presets.#(max_tokens==500).replaced":%t}`, c.replaced))
			if got := messageOf(r, "cap_too_tight"); (got == "") != c.replaced {
				t.Errorf("cap_too_tight says %q", got)
			}
		})
	}
}

func TestCapsAreComparedOnlyWithinOneTask(t *testing.T) {
	for name, c := range map[string]struct {
		rows  int
		other func(*record.Request)
	}{
		"the same task":          {rows: 2, other: func(r *record.Request) { r.CompletionTokens = n(230) }},
		"another system prompt":  {other: func(r *record.Request) { r.SystemPrompt = "title" }},
		"longer prompts":         {other: func(r *record.Request) { r.PromptTokens = n(900) }},
		"answers of a few words": {other: func(r *record.Request) { r.CompletionTokens = n(9) }},
	} {
		for _, header := range []string{"", "p"} {
			named := func(r *record.Request) { r.Preset = header }
			r := build(t, newDB(t, func(s *scene) {
				s.add(20, 0, time.Hour, every(named))
				s.add(20, time.Minute, time.Hour, every(both(named, both(capped500, c.other))))
			}))
			if len(r.LatencyByCap) != c.rows {
				t.Errorf("%s, under %q: %+v", name, header, r.LatencyByCap)
			}
		}
	}
}
