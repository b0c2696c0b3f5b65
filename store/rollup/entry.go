package rollup

import (
	"math"

	"tacho/internal/interval"
	"tacho/store/record"
)

// An entry is what one request adds to a rollup. It is the one place where a
// request's figures are defined, and where values that cannot be true are dropped.
type entry struct {
	kind                    record.Kind
	systemPrompt            string
	user, conversation      string
	turn, breakAt, repeated record.Opt[int64]
	// client is from arrival to the end, and server the part that was the server's.
	client, server interval.Interval

	prompt, cached, completion, reasoning, reasoningChars record.Opt[int64]
	drafted, accepted, choices, window, concurrency       int64

	latencyMS, firstTokenMS, totalSpeed, answerSpeed, decodeSpeed measure

	// firstToken and lastToken are moments, and 0 unless the tokens were seen as they were made.
	firstToken, lastToken int64
	// starved is a stream that ended before its first token.
	starved    bool
	calledTool bool
	// These are as the server told them.
	loadTime, queueTime, decodeTime int64

	thoughtTime          int64
	thoughtTimeEstimated bool
	// sharing is the mean number of requests in flight during its life.
	sharing      float64
	roughSharing measure
}

// entryFields are those that newEntry reads.
func entryFields() []string {
	return append(record.KindFields(), "first_answer_ms", "last_token_ms", "reasoning_chars", "text_chunks",
		"mean_concurrency", "draft_tokens", "accepted_draft_tokens", "server_decode_ms", "finish_reason",
		"prefix_break_at")
}

func newEntry(r *record.Request) entry {
	e := entry{
		kind:           r.Kind(),
		systemPrompt:   r.SystemPrompt,
		conversation:   r.Conversation,
		turn:           record.Plausible(r.Turn),
		breakAt:        record.Plausible(r.PrefixBreakAt),
		repeated:       r.RepeatedTokens(),
		user:           r.User,
		calledTool:     r.FinishReason == "tool_calls" || r.FinishReason == "tool_use",
		client:         interval.Of(r.Span()),
		server:         interval.Of(r.AtServer()),
		prompt:         record.Plausible(r.PromptTokens),
		cached:         record.PartOf(r.CachedTokens, r.PromptTokens),
		completion:     record.Plausible(r.CompletionTokens),
		reasoning:      record.PartOf(r.ReasoningTokens, r.CompletionTokens),
		reasoningChars: record.Plausible(r.ReasoningChars),
		choices:        max(record.Plausible(r.Choices).V, 1),
		window:         record.Plausible(r.ContextWindow).V,
		concurrency:    record.Plausible(r.Concurrency).V,
		firstTokenMS:   measureOf(r.FirstTokenMS()),
	}
	e.latencyMS = measureOf(record.Some(float64(e.client.Length()) / 1000))
	sharing := r.MeanConcurrency.Or(record.Some(float64(e.concurrency)))
	e.sharing = min(max(sharing.V, 1), record.MaxCount)
	e.roughSharing = measureOf(record.Some(roughly(e.sharing)))

	drafted := record.Plausible(r.DraftTokens)
	if accepted := record.PartOf(r.AcceptedDraftTokens, drafted); drafted.Known && accepted.Known {
		e.drafted = drafted.V
		e.accepted = accepted.V
	}
	e.setMoments(r)
	e.setSpeeds(r)
	e.setThoughtTime(r)
	return e
}

func micros(ms float64) int64 { return int64(ms * 1000) }

func (e *entry) setMoments(r *record.Request) {
	e.loadTime = min(micros(r.LoadMS()), e.server.Length())
	e.queueTime = micros(min(max(r.ServerQueueMS.V, 0), r.LatencyMS.V))
	e.decodeTime = micros(min(max(r.ServerDecodeMS.V, 0), r.LatencyMS.V))
	e.starved = r.Starved()
	if !r.ShowsTokens() {
		return
	}
	e.firstToken = max(e.client.From+micros(r.TTFTMS.V), e.server.From)
	e.lastToken = e.server.To
	if r.LastTokenMS.V >= r.TTFTMS.V && r.LastTokenMS.V < r.LatencyMS.V {
		e.lastToken = e.client.From + micros(r.LastTokenMS.V)
	}
}

// caller is the part of its kind that says who asked what of whom.
func (e *entry) caller() record.Kind {
	return record.Kind{Upstream: e.kind.Upstream, Caller: e.kind.Caller, Model: e.kind.Model, Served: e.kind.Served}
}

// ownTime is its time at the server, divided by how many shared it.
func (e *entry) ownTime() int64 { return int64(float64(e.server.Length()) / e.sharing) }

// setSpeeds leaves out a speed that would mean nothing: for several choices at once,
// and for a probe that generates a token or two.
func (e *entry) setSpeeds(r *record.Request) {
	if e.completion.Known {
		e.decodeSpeed = measureOf(r.DecodeSpeed())
	}
	seconds := interval.Seconds(e.server.Length())
	if e.completion.V == 0 || seconds == 0 || e.kind.Marks.Has(record.SeveralChoices|record.DeliberatelyCapped) {
		return
	}
	e.totalSpeed = measureOf(record.Some(float64(e.completion.V) / seconds))
	if e.reasoning.Known {
		e.answerSpeed = measureOf(record.Some(float64(e.completion.V-e.reasoning.V) / seconds))
	}
}

// setThoughtTime takes the time from a stream's first token to its first answer text.
// Any other reply's time is shared out by tokens.
func (e *entry) setThoughtTime(r *record.Request) {
	if !e.kind.Marks.HasAll(record.Thought | record.Generated) {
		return
	}
	end := r.FirstAnswerMS
	// An imported row may lack the moment though it has an answer.
	if r.Answered.Is(false) || e.reasoning.V == e.completion.V {
		end = end.Or(r.LastTokenMS)
	}
	seen := e.firstTokenMS.known && !r.ReasoningChars.Is(0)
	if seen && end.Known && end.V >= r.TTFTMS.V && end.V <= r.LatencyMS.V {
		e.thoughtTime = int64((end.V - r.TTFTMS.V) * 1000)
		return
	}
	e.thoughtTime = int64(float64(e.server.Length()) * float64(e.reasoning.V) / float64(e.completion.V))
	e.thoughtTimeEstimated = true
}

// uncached is all of the prompt where the reply does not say.
func (e *entry) uncached() int64 { return max(e.prompt.V-e.cached.V, 0) }

// roughly leaves a concurrency two digits, or its whole part, which keeps its histograms small.
func roughly(sharing float64) float64 {
	if sharing < 10 {
		return math.Round(sharing*10) / 10
	}
	return math.Round(sharing)
}
