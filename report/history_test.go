package report

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	"tacho/store/record"
)

// A history makes up what a few upstreams and clients did, from at(0) on.
type history struct {
	*rand.Rand
	length    time.Duration
	upstreams []string
	senders   []*sender
	// uploads gives requests a time before they reached the server.
	uploads bool
	// generated is each upstream's tokens, by the sample that they fall in.
	generated map[string]map[time.Duration]int
}

// A sender is one client's habits.
type sender struct {
	template record.Request
	// addresses is how many it sends from.
	addresses  int
	caps       capHabit
	prompts    promptHabit
	tokens     int
	sequential bool
	// These are the chances of a failure, and of a missing count.
	failing, silent float64
	changeAt        time.Time
}

type capHabit int

const (
	roomyCap capHabit = iota
	tightCap
	raisedCap
	computedCap
	mostlyOneCap
	ignoredCap
	probeCap
	withoutCap
	capHabits
)

type promptHabit int

const (
	onePrompt promptHabit = iota
	recombinedPrompt
	changingPrompt
	promptHabits
)

func oneOf[T any](h *history, choices ...T) T { return choices[h.IntN(len(choices))] }

func (h *history) chance(p float64) bool { return h.Float64() < p }

func (h *history) within(length time.Duration) time.Duration {
	return time.Duration(h.Int64N(length.Microseconds())) * time.Microsecond
}

func newHistory(seed uint64, length time.Duration) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 13)), length: length, uploads: true}
	h.upstreams = []string{"default", "gpu1", "gpu2"}[:1+h.IntN(3)]
	h.generated = map[string]map[time.Duration]int{}
	for _, upstream := range h.upstreams {
		h.generated[upstream] = map[time.Duration]int{}
	}
	for i := range 3 + h.IntN(6) {
		h.senders = append(h.senders, h.newSender(i))
	}
	return h
}

// historyRules name some of a history's senders.
func historyRules() record.Rules {
	return record.Rules{
		{Name: "office", Address: netip.MustParsePrefix("10.0.1.0/24")},
		{Name: "scripts", UserAgent: "curl"},
	}
}

func (h *history) newSender(i int) *sender {
	s := &sender{
		template: record.Request{
			Upstream:      oneOf(h, h.upstreams...),
			Model:         oneOf(h, "m", "m", "big:latest"),
			Preset:        oneOf(h, "", "", "", "chat", "extract"),
			API:           record.Chat,
			Stream:        record.Some(h.chance(0.6)),
			Thinking:      oneOf(h, "", "on", "off"),
			Runtime:       oneOf(h, record.VLLM, record.VLLM, record.Ollama),
			ContextWindow: oneOf(h, n(4096), n(32768), record.Opt[int64]{}),
		},
		addresses:  oneOf(h, 1, 1, 3),
		caps:       capHabit(h.IntN(int(capHabits))),
		prompts:    promptHabit(h.IntN(int(promptHabits))),
		tokens:     50 + h.IntN(600),
		sequential: h.chance(0.3),
		failing:    oneOf(h, 0, 0.03, 0.4),
		silent:     oneOf(h, 0, 0, 0.1),
		changeAt:   at(h.within(h.length)),
	}
	if h.chance(0.5) {
		s.template.Client = fmt.Sprint("app-", i)
	}
	s.template.UserAgent = oneOf(h, "curl", "OpenAI/Python", "opencode")
	s.template.Address = fmt.Sprintf("10.0.%d.", i)
	if h.chance(0.1) {
		s.template.Purpose = record.PurposeTest
	}
	if h.chance(0.07) {
		s.template.API = record.Embeddings
	}
	return s
}

// fill adds about that many requests, and all that goes with them.
func (h *history) fill(s *scene, requests int) {
	for _, from := range h.senders {
		// A first request, long ago, makes the client a settled one.
		s.Request(h.request(s, from, at(-5*week)))
		next := at(h.within(h.length))
		for range requests / len(h.senders) {
			if !from.sequential || next.After(at(h.length)) {
				next = at(h.within(h.length))
			}
			r := h.request(s, from, next)
			s.Request(r)
			next = r.Span().To.Add(h.within(300 * time.Millisecond))
		}
	}
	for _, upstream := range h.upstreams {
		h.addMachine(s, upstream)
	}
}

func (h *history) request(s *scene, from *sender, start time.Time) *record.Request {
	s.ids++
	r := from.template
	r.ID = fmt.Sprint(s.ids)
	r.StartedAt = start
	r.Address += fmt.Sprint(1 + h.IntN(from.addresses))
	r.Outcome = record.OK
	r.Concurrency = n(1 + h.IntN(9))
	r.MeanConcurrency = record.Some(1 + 8*h.Float64())
	r.PromptTokens = n(20 + h.IntN(3000))
	if r.Runtime == record.Ollama && h.chance(0.05) {
		r.PromptTokens = n(4096)
	}
	if h.chance(0.7) {
		r.CachedTokens = n(h.IntN(int(r.PromptTokens.V)))
	}
	changed := start.After(from.changeAt)
	r.SystemPrompt = "old"
	switch {
	case from.prompts == changingPrompt:
		r.SystemPrompt = r.ID
	case from.prompts == recombinedPrompt && start.Before(at(0)):
		r.SystemPrompt = "new" + from.template.Address
		r.Thinking = "low"
	case from.prompts == recombinedPrompt && changed:
		r.SystemPrompt = "new" + from.template.Address
	}
	if r.API.Generates() {
		h.setCap(&r, from, changed)
		h.setAnswer(&r, from)
	}
	h.setTimes(&r)
	h.setFailure(&r, from)
	return &r
}

func (h *history) setCap(r *record.Request, from *sender, changed bool) {
	limit := 16_000
	switch from.caps {
	case tightCap, ignoredCap:
		limit = 2 * from.tokens
	case raisedCap:
		limit = 2 * from.tokens
		if changed {
			limit += 30
		}
	case computedCap:
		limit = 5000 - int(r.PromptTokens.V)
	case mostlyOneCap:
		limit = min(4200-int(r.PromptTokens.V), 1700)
	case probeCap:
		limit = 1
	case withoutCap:
		r.CapState = record.CapNone
		return
	default:
	}
	r.CapState = record.CapSet
	r.MaxTokens = n(limit)
}

func (h *history) setAnswer(r *record.Request, from *sender) {
	tokens := 1 + int64(h.ExpFloat64()*float64(from.tokens))
	if h.chance(0.01) {
		tokens *= 20
	}
	r.Truncated = record.Some(true)
	switch {
	case r.MaxTokens.Known && tokens >= r.MaxTokens.V && from.caps != ignoredCap:
		tokens = r.MaxTokens.V
		r.TruncatedBy = record.ByRequestCap
	case h.chance(0.01):
		r.TruncatedBy = oneOf(h, record.ByContext, record.ByServerLimit, record.ByUnknown)
	default:
		r.Truncated = record.Some(false)
	}
	r.CompletionTokens = record.Some(tokens)
	r.CompletionSource = record.Reported
	r.TextChunks = r.CompletionTokens
	r.ReasoningTokens = n(0)
	r.Answered = record.Some(true)
	if r.Thinking == "on" {
		r.ReasoningTokens = record.Some(h.Int64N(tokens + 1))
		r.ReasoningChars = record.Some(4 * r.ReasoningTokens.V)
		r.Answered = record.Some(!r.Truncated.V)
	}
	if h.chance(0.01) {
		r.Choices = n(2)
	}
}

func (h *history) setTimes(r *record.Request) {
	var upload time.Duration
	if h.uploads {
		upload = h.within(time.Second)
		r.ForwardedMS = record.Millis(upload)
	}
	first := upload + 20*time.Millisecond + h.within(400*time.Millisecond)
	perToken := 4*time.Millisecond + h.within(8*time.Millisecond)
	latency := first + time.Duration(r.CompletionTokens.V)*perToken
	if h.chance(0.001) {
		latency += h.within(min(h.length/4, 30*time.Hour))
	}
	r.LatencyMS = record.Millis(latency)
	if r.Stream.V {
		r.TTFTMS = record.Millis(first)
		r.FirstAnswerMS = record.Millis(first + time.Duration(r.ReasoningTokens.V)*perToken)
		r.LastTokenMS = r.LatencyMS
	}
	ended := r.Span().To.Sub(at(0)).Truncate(record.SampleEvery)
	h.generated[r.Upstream][ended] += int(r.CompletionTokens.V)
}

func (h *history) setFailure(r *record.Request, from *sender) {
	uncounted := false
	switch {
	case h.chance(from.failing):
		r.Outcome = oneOf(h, record.ClientLeft, record.ClientLeft, record.Rejected, record.UpstreamError, record.Shutdown)
		r.Truncated = record.Opt[bool]{}
		r.TruncatedBy = ""
		uncounted = r.Outcome != record.ClientLeft || !r.Stream.V
	case h.chance(from.silent):
		r.PromptTokens = record.Opt[int64]{}
		r.CachedTokens = record.Opt[int64]{}
		r.CompletionSource = record.Estimated
		uncounted = h.chance(0.5)
	}
	if uncounted {
		r.CompletionTokens = record.Opt[int64]{}
		r.ReasoningTokens = record.Opt[int64]{}
		r.CompletionSource = ""
	}
}

// addMachine leaves a gap in the uptime, in which requests may still have run.
func (h *history) addMachine(s *scene, upstream string) {
	down := h.within(h.length)
	back := min(down+h.within(h.length/10), h.length)
	s.Uptime("first", record.Uptime{Upstream: upstream, Span: span(0, down)})
	s.Uptime("second", record.Uptime{Upstream: upstream, Span: span(back, h.length+time.Minute)})
	if h.chance(0.5) {
		traits := record.Traits{record.TraitBatchLimit: oneOf(h, "2", "64"), record.TraitContext: "4096"}
		s.Traits(traits.List(at(-day), upstream, "", record.Probed))
	}
	for _, model := range []string{"m", "big"} {
		if h.chance(0.6) {
			h.addCalibration(s, upstream, model)
		}
	}
	// Samples are many, so they cover only a few hours.
	from := h.within(h.length).Truncate(record.SampleEvery)
	to := min(from+h.within(6*time.Hour), h.length)
	bypass := oneOf(h, 1, 1, 2)
	queueing := oneOf(h, 0, 0.5)
	for ; from < to; from += record.SampleEvery {
		during := span(from, from+record.SampleEvery)
		tokens := h.generated[upstream][from]
		sample := &record.ServerSample{Upstream: upstream, Span: during, Generated: n(bypass * tokens), Waiting: n(0)}
		if h.chance(queueing) {
			sample.Waiting = n(3)
		}
		s.ServerSample(sample)
		s.GPUSample(&record.GPUSample{
			Upstream:    upstream,
			GPU:         "GPU-" + upstream,
			Span:        during,
			UtilPercent: record.Some(float64(min(tokens, 100))),
			PowerW:      record.Some(float64(40 + min(tokens, 200) + h.IntN(5))),
			MemoryMiB:   n(20_000 + h.IntN(100)),
		})
	}
}

func (h *history) addCalibration(s *scene, upstream, model string) {
	start := oneOf(h, -day, h.within(h.length))
	c := &record.Calibration{ID: upstream + model, Upstream: upstream, Model: model, Span: span(start, start+time.Minute)}
	for i, total := range []float64{120, 230, 420, 700, 720} {
		c.Levels = append(c.Levels, record.Level{
			Concurrency:  1 << i,
			Runs:         3,
			TotalTokS:    total,
			DecodeTokS:   record.Some(total / float64(int(1)<<i)),
			PrefillTokS:  record.Some(20_000.0),
			InputTokens:  1024,
			OutputTokens: 512,
		})
	}
	s.Calibration(c)
}

// options are for some period in or around the history, and some filter.
func (h *history) options() Options {
	unit := oneOf(h, time.Microsecond, time.Minute, time.Hour, day)
	from := (h.within(h.length) - h.length/2).Truncate(unit)
	length := oneOf(h, h.within(h.length/8), h.within(h.length), 2*h.length)
	if length < h.length {
		from = h.within(h.length - length).Truncate(unit)
	}
	opts := Options{Span: span(from, from+length.Truncate(unit)+max(unit, time.Minute)), Zone: time.UTC}
	if h.chance(0.5) {
		opts.Rules = historyRules()
	}
	someone := oneOf(h, h.senders...).template
	someone.Address += "1"
	switch h.IntN(6) {
	case 0:
		opts.Client = opts.Rules.Name(&someone)
	case 1:
		opts.Model = someone.Model
	case 2:
		opts.Upstream = someone.Upstream
	}
	return opts
}
