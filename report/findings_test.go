package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
)

type change = func(int, *record.Request)

// first changes the first count requests.
func first(count int, alter func(*record.Request)) change {
	return func(i int, r *record.Request) {
		if i < count {
			alter(r)
		}
	}
}

func every(alter func(*record.Request)) change { return first(1<<30, alter) }

func cutAt(tokens int, by record.Cause) func(*record.Request) {
	return func(r *record.Request) {
		r.CompletionTokens, r.Truncated, r.TruncatedBy = n(tokens), record.Some(true), by
	}
}

func both(a, b func(*record.Request)) func(*record.Request) {
	return func(r *record.Request) { a(r); b(r) }
}

func capped500(r *record.Request) { r.MaxTokens = n(500) }

func hourly(count int, changes ...change) func(*scene) {
	return func(s *scene) {
		s.add(count, 0, 10*time.Minute, func(i int, r *record.Request) {
			for _, c := range changes {
				c(i, r)
			}
		})
	}
}

func tight(answers, cut int, more ...change) func(*scene) {
	return hourly(answers, append([]change{every(capped500), first(cut, cutAt(500, record.ByRequestCap))}, more...)...)
}

// raised cuts a tenth of the answers at 500, and then some at 1,000.
func raised(cutAfter int) func(*scene) {
	return func(s *scene) {
		s.add(100, -2*day, time.Minute, func(i int, r *record.Request) { capped500(r); first(10, cutAt(500, record.ByRequestCap))(i, r) })
		hourly(100, every(func(r *record.Request) { r.MaxTokens = n(1000) }), first(cutAfter, cutAt(1000, record.ByRequestCap)))(s)
	}
}

func backToBack(count int, pause time.Duration, c change, more ...func(*scene)) func(*scene) {
	return func(s *scene) {
		s.add(count, 0, 10*time.Second+pause, c)
		for _, fill := range more {
			fill(s)
		}
	}
}

func counted(tokens, waitingSamples int, more ...change) func(*scene) {
	return func(s *scene) {
		s.up(0, 1000*time.Second)
		s.add(10, 0, 100*time.Second, append(more, nil)[0])
		for i := range 100 {
			from := time.Duration(i) * record.SampleEvery
			s.ServerSample(&record.ServerSample{Upstream: "default", Span: span(from, from+record.SampleEvery), Generated: n(tokens / 100), Waiting: n(max(waitingSamples-i, 0))})
		}
	}
}

func overLimit(limit string, c change) func(*scene) {
	return func(s *scene) { s.trait(-day, record.TraitBatchLimit, limit); s.add(20, 0, 2500*time.Millisecond, c) }
}

// shipping has the old prompt with thinking off since some time, and tests the
// new one with thinking on. Then the new one ships.
func shipping(since time.Duration, count int, thinking string, more ...func(*scene)) func(*scene) {
	with := func(prompt, thinking, purpose string) change {
		return every(func(r *record.Request) { r.SystemPrompt, r.Thinking, r.Purpose = prompt, thinking, purpose })
	}
	return func(s *scene) {
		s.add(3, since, time.Hour, with("old", "off", ""))
		s.add(3, -time.Hour, time.Minute, with("new", "on", record.PurposeTest))
		s.add(count, day, time.Hour, with("new", thinking, ""))
		for _, fill := range more {
			fill(s)
		}
	}
}

func TestFindings(t *testing.T) {
	test := every(func(r *record.Request) { r.Purpose = record.PurposeTest })
	thinking := both(cutAt(500, record.ByRequestCap), func(r *record.Request) { r.ReasoningTokens, r.Answered = n(500), record.Some(false) })
	uncapped := every(func(r *record.Request) { r.MaxTokens, r.CapState = record.Opt[int64]{}, record.CapNone })
	length := func(tokens int) func(*record.Request) {
		return func(r *record.Request) { r.CompletionTokens = n(tokens) }
	}
	fills := func(runtime record.Runtime, prompt int) change {
		return first(3, func(r *record.Request) { r.Runtime, r.ContextWindow, r.PromptTokens = runtime, n(2048), n(prompt) })
	}
	left := func(count int) change { return first(count, func(r *record.Request) { r.Outcome = record.ClientLeft }) }
	idle := func(observed time.Duration, capability float64) func(*scene) {
		return func(s *scene) {
			s.up(0, observed)
			s.calibrate(-day, capability, capability)
			s.add(10, 0, time.Hour, nil)
		}
	}
	// Each case raises the one finding with those words, or none.
	for _, c := range []struct {
		name, kind, words string
		fill              func(*scene)
	}{
		{"a healthy week", "", "", hourly(500)},
		{"cut answers", "cap_too_tight", "10% of 30 answers were cut at max_tokens=500. Raise it to at least 2,000;", tight(30, 3)},
		{"too few answers", "", "", tight(29, 3)},
		{"too few cuts", "", "", tight(30, 2)},
		{"a rate that may be tiny", "", "", tight(900, 4)},
		{"test traffic", "", "", tight(30, 3, test)},
		{"a health probe", "", "", hourly(200, every(both(cutAt(1, record.ByRequestCap), func(r *record.Request) { r.MaxTokens = n(1) })))},
		{"little headroom", "cap_too_tight", "only 49% of max_tokens=4000 spare. Raise it to 10,000;", hourly(100, every(length(2040)))},
		{"half to spare", "", "", hourly(100, every(length(2000)))},
		{"a small window", "cap_too_tight", "Raise it to 1,000, which leaves 1,000 tokens", tight(30, 3, every(func(r *record.Request) { r.ContextWindow = n(2000) }))},
		{"no room at all", "cap_too_tight", "send no max_tokens", tight(30, 3, every(func(r *record.Request) { r.ContextWindow = n(600) }))},
		{"a cap since raised", "", "", func(s *scene) { tight(30, 3)(s); s.add(30, day, time.Hour, nil) }},

		{"all thought", "cut_while_thinking", "3 of 10 replies", tight(10, 0, first(3, thinking))},
		{"twice all thought", "", "", tight(10, 0, first(2, thinking))},
		{"a full window", "context_full", "window of 262,144", hourly(40, first(3, cutAt(9, record.ByContext)))},
		{"twice a full window", "", "", hourly(40, first(2, cutAt(9, record.ByContext)))},
		{"past the cap", "cap_ignored", "as many as 900", tight(100, 0, first(3, length(900)))},
		{"a draft past the cap", "", "", tight(10, 0, first(3, length(504)))},
		{"loops", "runaway", "median of 200", hourly(20, first(3, cutAt(4000, record.ByRequestCap)))},
		{"long but whole", "", "", hourly(20, first(3, length(3000)))},
		{"a raise that did not help", "runaway", "from 500 to 1,000", raised(10)},
		{"a raise that helped", "", "", raised(0)},
		{"trimmed prompts", "prompt_trimmed", "num_ctx", hourly(5, fills(record.Ollama, 2048))},
		{"prompts trimmed to half", "prompt_trimmed", "window of 2,048", hourly(5, fills(record.Ollama, 1026))},
		{"one prompt of that length", "", "", hourly(5, func(i int, r *record.Request) {
			r.Runtime = record.Ollama
			r.ContextWindow = n(4096)
			r.PromptTokens = n([]int{1900, 2050, 2300, 3100, 3900}[i])
		})},
		{"Ollama among other servers", "prompt_trimmed", "3 prompts", func(s *scene) {
			s.trait(-day, record.TraitContext, "2048")
			hourly(9, every(func(r *record.Request) {
				r.Runtime = record.VLLM
				r.ContextWindow = record.Opt[int64]{}
				r.PromptTokens = n(2048)
			}), first(3, func(r *record.Request) { r.Runtime = record.Ollama }))(s)
		}},
		{"prompts that fit", "", "", hourly(5, fills(record.Ollama, 2000))},
		{"a server that does not trim", "", "", hourly(5, fills(record.VLLM, 2048))},
		{"no cap", "no_cap", "262,044 tokens, about 218 minutes. Set max_tokens to 800.", hourly(30, uncapped)},
		{"few without a cap", "", "", hourly(29, uncapped)},
		{"an unknown cap", "", "", hourly(30, uncapped, every(func(r *record.Request) { r.CapState = record.CapUnknown }))},

		{"an idle day", "low_utilization", "2.3% of what it could", idle(day, 1)},
		{"an idle afternoon", "", "", idle(12*time.Hour, 1)},
		{"a busier day", "", "", idle(day, 0.23)},
		{"a queue", "saturated", "1 request waited for a slot", counted(2000, 5)},
		{"a brief queue", "", "", counted(2000, 4)},
		{"over the batch limit", "saturated", "batch limit of 3", overLimit("3", nil)},
		{"at the batch limit", "", "", overLimit("4", nil)},
		{"a load test", "", "", overLimit("3", test)},
		{"bypass", "bypass_traffic", "2,100 generated tokens while tacho saw 2,000", counted(2100, 0)},
		{"lengths that tacho missed", "", "", counted(2000, 0, first(2, func(r *record.Request) { r.CompletionTokens = record.Opt[int64]{} }))},
		{"clients that left", "wasted_generation", "5% of tokens", hourly(60, left(3))},
		{"few that left", "", "", hourly(70, left(3))},

		{"a batch job", "sequential_client", "`tacho calibrate` will tell", backToBack(30, 0, nil)},
		{"a calibrated batch job", "sequential_client", "Send 4 at once to finish up to 3.5×", backToBack(30, 0, nil, func(s *scene) { s.calibrate(-day, 20, 38, 70, 71) })},
		{"a short batch job", "", "", backToBack(29, 0, nil)},
		{"a person chatting", "", "", backToBack(60, 8*time.Second, nil)},
		{"two at once", "", "", backToBack(60, -5*time.Second, nil)},
		{"one slot", "", "", backToBack(30, 0, nil, func(s *scene) { s.trait(-day, record.TraitBatchLimit, "1") })},
		{"no gain from batching", "", "", backToBack(30, 0, nil, func(s *scene) { s.calibrate(-day, 100, 102) })},
		{"a probe each second", "", "", backToBack(60, -9*time.Second, every(func(r *record.Request) { r.LatencyMS, r.MaxTokens, r.CompletionTokens = record.Some(30.0), n(1), n(1) }))},

		{"an untested pair", "new_combination", "system prompt new and thinking off was first seen on 2026-03-03", shipping(-50*week, 20, "off")},
		{"few of an untested pair", "", "", shipping(-50*week, 19, "off")},
		{"the tested pair", "", "", shipping(-50*week, 20, "on")},
		{"a new part", "", "", shipping(-50*week, 20, "high")},
		{"a client's first week", "", "", shipping(-2*day, 20, "off")},
		{"a pair from long ago", "", "", shipping(-50*week, 20, "off", func(s *scene) {
			s.add(1, -40*week, 0, every(func(r *record.Request) { r.SystemPrompt, r.Thinking = "new", "off" }))
		})},
		{"prompts that keep changing", "", "", shipping(-50*week, 20, "off", func(s *scene) {
			s.add(7, 0, day, func(i int, r *record.Request) { r.SystemPrompt = fmt.Sprint("day ", i) })
		})},
	} {
		t.Run(c.name, func(t *testing.T) {
			db := newDB(t, c.fill)
			found := build(t, db).Findings
			if c.kind == "" && len(found) > 0 || c.kind != "" && (len(found) != 1 || found[0].Kind != c.kind || !strings.Contains(found[0].Message, c.words)) {
				t.Fatalf("want %q with %q, got %+v", c.kind, c.words, found)
			}
			r := build(t, db, func(o *Options) {
				o.Ignore = []Ignore{{Kind: c.kind, Client: "other"}, {Kind: c.kind, Reason: "known"}}
			})
			if len(r.Findings) > 0 || slices.ContainsFunc(r.Ignored, func(f Finding) bool { return f.Reason != "known" }) || len(r.Ignored) != len(found) {
				t.Errorf("ignoring left %+v and %+v", r.Findings, r.Ignored)
			}
		})
	}
}

func TestAFindingCallsAClientWithoutANameUnnamed(t *testing.T) {
	unnamed := every(func(r *record.Request) { r.Client = "" })
	left := every(func(r *record.Request) { r.Outcome = record.ClientLeft })
	for want, fill := range map[string]func(*scene){
		"an unnamed client: 30 requests went one at a time": backToBack(30, 0, unnamed),
		"most often an unnamed client, after":               hourly(10, unnamed, left),
	} {
		found := build(t, newDB(t, fill)).Findings
		if len(found) != 1 || !strings.Contains(found[0].Message, want) {
			t.Errorf("want %q, got %+v", want, found)
		}
	}
}
