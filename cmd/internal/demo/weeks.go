package demo

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tacho/report/period"
	"tacho/store"
	"tacho/store/record"
)

const (
	day = 24 * time.Hour
	// These are times since the start of the two weeks.
	length     = 2 * period.Week
	downFrom   = 9*day + 2*time.Hour
	downTo     = downFrom + 5*time.Hour
	shipped    = 11 * day
	speculated = length - 9*time.Hour
)

// weeks makes up a server's history. It is the same whenever it ends.
type weeks struct {
	start    time.Time
	random   *rand.Rand
	requests []*record.Request
}

// Seed adds two simulated weeks that end at end. Each of their stories is one that
// tacho exists to notice.
func Seed(l *store.Loader, end time.Time) {
	w := &weeks{start: end.Add(-length), random: rand.New(rand.NewPCG(7, 1))}
	w.chat()
	w.summaries()
	w.tagging()
	w.agent()
	w.drafts()
	w.restart()
	slices.SortFunc(w.requests, func(a, b *record.Request) int { return a.StartedAt.Compare(b.StartedAt) })
	setConcurrency(w.requests)
	for _, r := range w.requests {
		l.Request(r)
	}
	for i, up := range [][2]time.Duration{{0, downFrom}, {downTo, length}} {
		span := record.Span{From: w.start.Add(up[0]), To: w.start.Add(up[1])}
		l.Uptime(fmt.Sprint("simulated ", i), record.Uptime{Upstream: record.DefaultUpstream, Span: span})
		w.sample(l, span)
	}
	w.describe(l)
}

// busyHour picks a time in the two weeks, mostly in working hours.
func (w *weeks) busyHour() time.Duration {
	hour := time.Duration((13.5 + 3.6*w.random.NormFloat64()) * float64(time.Hour))
	return time.Duration(w.random.IntN(14))*day + (hour+day)%day
}

// An ask is one request, as long as it would be without a cap.
type ask struct {
	client, preset, system, thinking, purpose string
	limit, prompt, think, say                 int64
}

// add simulates a request, and returns when it ended.
func (w *weeks) add(at time.Duration, a ask) time.Duration {
	speed := 26 * (0.96 + 0.08*w.random.Float64())
	total := a.think + a.say
	r := &record.Request{
		ID:               fmt.Sprint("simulated-", len(w.requests)),
		StartedAt:        w.start.Add(at),
		Upstream:         record.DefaultUpstream,
		Model:            Model,
		ServedModel:      Model,
		Client:           a.client,
		Preset:           a.preset,
		Purpose:          a.purpose,
		SystemPrompt:     a.system,
		Thinking:         a.thinking,
		API:              record.Chat,
		Stream:           record.Some(true),
		Status:           record.Some[int64](200),
		Outcome:          record.OK,
		FinishReason:     "stop",
		CapState:         record.CapNone,
		Truncated:        record.Some(false),
		Choices:          record.Some[int64](1),
		Runtime:          record.SGLang,
		ContextWindow:    record.Some[int64](window),
		CompletionSource: record.Reported,
		ReasoningSource:  record.Reported,
	}
	r.ForwardedMS = record.Millis(time.Millisecond + time.Duration(a.prompt)*time.Microsecond)
	if a.limit > 0 {
		r.MaxTokens = record.Some(a.limit)
		r.CapState = record.CapSet
	}
	if a.limit > 0 && total >= a.limit {
		total = a.limit
		r.FinishReason = "length"
		r.Truncated = record.Some(true)
		r.TruncatedBy = record.ByRequestCap
	}
	if at >= speculated {
		speed *= 124.0 / 26
		r.DraftTokens = record.Some(total)
		r.AcceptedDraftTokens = record.Some(total * 78 / 100)
	}
	thought := min(a.think, total)
	after := func(tokens int64) time.Duration {
		return time.Duration((0.05 + float64(a.prompt)/prefillSpeed + float64(tokens)/speed) * float64(time.Second))
	}
	r.PromptTokens = record.Some(a.prompt)
	r.CachedTokens = record.Some(min(a.prompt/2, 400))
	r.CompletionTokens = record.Some(total)
	r.TextChunks = record.Some(total)
	r.ReasoningTokens = record.Some(thought)
	r.ReasoningChars = record.Some(4 * thought)
	r.AnswerChars = record.Some(4 * (total - thought))
	r.Answered = record.Some(thought < total)
	r.TTFTMS = record.Millis(after(1))
	r.LastTokenMS = record.Millis(after(total))
	r.LatencyMS = record.Millis(after(total))
	if r.Answered.V {
		r.FirstAnswerMS = record.Millis(after(thought + 1))
	}
	end := at + after(total)
	if end < length && (end < downFrom || at > downTo) {
		w.requests = append(w.requests, r)
	}
	return end
}

// chat has a cap that leaves no room for its longer answers.
func (w *weeks) chat() {
	for range 4300 {
		w.add(w.busyHour(), ask{
			client:   "chat-ui",
			preset:   "general",
			system:   "c41a07",
			thinking: "on",
			limit:    4000,
			prompt:   around(w.random, 900, 0.9),
			think:    around(w.random, 620, 0.7),
			say:      around(w.random, 800, 1.1),
		})
	}
}

// summaries are sent one at a time, each night.
func (w *weeks) summaries() {
	for night := range 14 {
		at := time.Duration(night)*day + 21*time.Hour
		for range 60 {
			end := w.add(at, ask{
				client:   "summariser",
				system:   "5b9e22",
				thinking: "off",
				limit:    16000,
				prompt:   around(w.random, 6000, 1.1),
				say:      around(w.random, 1320, 0.15),
			})
			at = end + 40*time.Millisecond
		}
	}
}

// tagging has its cap raised 160-fold, which changes nothing.
func (w *weeks) tagging() {
	for range 1600 {
		at := w.busyHour()
		limit := int64(200)
		if at > 10*day {
			limit = 32000
		}
		w.add(at, ask{
			client:   "tagger",
			preset:   "tags",
			system:   "e07c5d",
			thinking: "off",
			limit:    limit,
			prompt:   around(w.random, 350, 0.8),
			say:      around(w.random, 23, 0.2),
		})
	}
}

// agent has no cap.
func (w *weeks) agent() {
	for range 1400 {
		w.add(w.busyHour(), ask{
			client:   "code-agent",
			system:   "9d3f10",
			thinking: "on",
			prompt:   around(w.random, 2100, 0.7),
			think:    around(w.random, 420, 0.5),
			say:      around(w.random, 300, 0.5),
		})
	}
}

// drafts tests a new prompt with thinking on, and ships it with thinking off.
func (w *weeks) drafts() {
	for range 500 {
		at := w.busyHour()
		a := ask{
			client:   "mailer",
			preset:   "drafts",
			system:   "71aa4e",
			thinking: "off",
			limit:    8000,
			prompt:   around(w.random, 700, 0.3),
			say:      around(w.random, 300, 0.3),
		}
		if at > shipped {
			a.system = "b82c96"
		}
		w.add(at, a)
	}
	for i := range 12 {
		w.add(shipped-8*time.Hour+time.Duration(i)*3*time.Minute, ask{
			client:   "mailer",
			preset:   "drafts",
			purpose:  record.PurposeTest,
			system:   "b82c96",
			thinking: "on",
			limit:    8000,
			prompt:   700,
			think:    around(w.random, 420, 0.3),
			say:      around(w.random, 300, 0.3),
		})
	}
}

// restart has a request that finds the server away while speculation is turned
// on, and one that waits for the model to load.
func (w *weeks) restart() {
	const loading = 41 * time.Second
	a := ask{
		client:   "chat-ui",
		preset:   "general",
		system:   "c41a07",
		thinking: "on",
		limit:    4000,
		prompt:   900,
		think:    600,
		say:      800,
	}
	w.add(speculated, a)
	waited := w.requests[len(w.requests)-1]
	waited.StartedAt = waited.StartedAt.Add(-loading)
	waited.ServerLoadMS = record.Millis(loading)
	delayed := []*record.Opt[float64]{&waited.TTFTMS, &waited.FirstAnswerMS, &waited.LastTokenMS, &waited.LatencyMS}
	for _, ms := range delayed {
		ms.V += waited.ServerLoadMS.V
	}
	w.requests = append(w.requests, &record.Request{
		ID:           "simulated-unreachable",
		StartedAt:    waited.StartedAt.Add(-5 * time.Second),
		Upstream:     record.DefaultUpstream,
		Model:        Model,
		Client:       a.client,
		Preset:       a.preset,
		SystemPrompt: a.system,
		Thinking:     a.thinking,
		API:          record.Chat,
		Stream:       record.Some(true),
		MaxTokens:    record.Some(a.limit),
		CapState:     record.CapSet,
		Status:       record.Some[int64](502),
		Outcome:      record.UpstreamError,
		ErrorKind:    record.Unreachable,
		LatencyMS:    record.Millis(2 * time.Millisecond),
	})
}

func setConcurrency(requests []*record.Request) {
	var open []*record.Request
	for _, r := range requests {
		open = slices.DeleteFunc(open, func(o *record.Request) bool { return !o.Span().To.After(r.StartedAt) })
		open = append(open, r)
		r.Concurrency = record.Some(int64(len(open)))
	}
}
