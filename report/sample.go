package report

import (
	"cmp"

	"tacho/store/record"
)

// A sample is the part of a request that the analysis needs, small enough to
// hold a million of, and free of pointers for the collector to chase.
type sample struct {
	start, end int64 // microseconds since 1970

	upstream, client, model, served, preset, thinking, system, runtime name

	prompt, cached, completion, reasoning, reasoningChars     count
	limit, window, draft, acceptedDraft, concurrency, choices count

	// These are negative when unknown.
	ttftMS, thoughtMS, decodeTokS float32

	// sharing is the mean number of requests in flight during its life.
	sharing float32

	flags flags
}

// A count is a number of tokens, or -1 if that is unknown.
type count int32

const unknown count = -1

func (c count) known() bool { return c >= 0 }

func (c count) opt() record.Opt[int64] {
	return record.Opt[int64]{V: int64(max(c, 0)), Known: c.known()}
}

func toCount(n record.Opt[int64]) count {
	if !n.Known || n.V < 0 || n.V > record.MaxCount {
		return unknown
	}
	return count(n.V)
}

// within returns c if it can be a part of whole.
func (c count) within(whole count) count {
	if whole.known() && c > whole {
		return unknown
	}
	return c
}

type flags uint32

const (
	isSelected flags = 1 << iota // started in the period, and passes the filter
	isTest
	isEmbedding
	isMulti // n > 1
	isUncapped
	isDeliberate
	isOllama
	isStream
	estimatedTotal
	estimatedThought

	clientLeft
	rejected
	upstreamError
	shutDown

	finished // a generation that is known to be cut or whole
	cut
	byCap
	byContext
	byServer
	noAnswer
	capIgnored
	unreadable

	failed = clientLeft | rejected | upstreamError | shutDown
)

// is reports whether s has any of f.
func (s *sample) is(f flags) bool { return s.flags&f != 0 }

func (s *sample) seconds() float64 { return float64(s.end-s.start) / 1e6 }

func (s *sample) latencyMS() float64 { return float64(s.end-s.start) / 1e3 }

func (s *sample) deliberate() bool { return s.is(isDeliberate) }

// headlineFields are the fields that the period before is read with. Leaving the
// others out makes that scan cost a third.
func headlineFields() []string {
	return []string{"started_at", "latency_ms", "upstream", "model", "served_model", "client", "user_agent", "address",
		"key_hash", "preset", "purpose", "outcome", "completion_tokens", "completion_source", "reasoning_tokens",
		"reasoning_source", "max_tokens", "cap_state", "truncated", "truncated_by", "thinking", "choices", "api", "system_prompt"}
}

func allFields() []string {
	return append(headlineFields(), "ttft_ms", "first_answer_ms", "last_token_ms", "prompt_tokens", "cached_tokens",
		"reasoning_chars", "text_chunks", "answered", "concurrency", "mean_concurrency", "draft_tokens",
		"accepted_draft_tokens", "server_decode_ms", "runtime", "context_window", "unmeasured", "stream")
}

// newSample drops values that cannot be true, so that they reach no figure.
func (d *dataset) newSample(r *record.Request) sample {
	span := r.Span()
	s := sample{
		start: span.From.UnixMicro(), end: span.To.UnixMicro(),
		upstream: d.upstreamNames.of(cmp.Or(r.Upstream, record.DefaultUpstream)), client: d.clientOf(r),
		model: d.models.of(record.ModelName(cmp.Or(r.Model, r.ServedModel))), served: d.models.of(r.AnsweringModel()),
		preset: d.labels.of(r.Preset), thinking: d.labels.of(r.Thinking), system: d.prompts.of(r.SystemPrompt),
		prompt: toCount(r.PromptTokens), completion: toCount(r.CompletionTokens), reasoningChars: toCount(r.ReasoningChars),
		limit: toCount(r.MaxTokens), window: toCount(r.ContextWindow), draft: toCount(r.DraftTokens),
		concurrency: toCount(r.Concurrency), ttftMS: -1, thoughtMS: -1, decodeTokS: -1, flags: flagsOf(r),
	}
	s.runtime = d.labels.of(string(r.Runtime))
	s.choices = toCount(r.Choices)
	s.cached = toCount(r.CachedTokens).within(s.prompt)
	s.reasoning = toCount(r.ReasoningTokens).within(s.completion)
	s.acceptedDraft = toCount(r.AcceptedDraftTokens).within(s.draft)
	if r.TTFTMS.Known && r.TTFTMS.V >= 0 && r.TTFTMS.V <= r.LatencyMS.V {
		s.ttftMS = float32(r.TTFTMS.V)
		s.thoughtMS = thoughtMS(r, &s)
	}
	if speed := r.DecodeSpeed(); speed.Known && s.completion.known() {
		s.decodeTokS = float32(speed.V)
	}
	s.sharing = float32(min(max(r.MeanConcurrency.Or(record.Some(float64(s.concurrency))).V, 1), record.MaxCount))
	return s
}

func flagsOf(r *record.Request) flags {
	var f flags
	set := func(flag flags, when bool) {
		if when {
			f |= flag
		}
	}
	set(isTest, r.Purpose == record.PurposeTest)
	set(isEmbedding, !r.API.Generates())
	set(isMulti, r.Choices.V > 1)
	set(isUncapped, r.CapState == record.CapNone && !r.MaxTokens.Known)
	set(isDeliberate, r.Deliberate())
	set(isOllama, r.Runtime == record.Ollama)
	set(isStream, r.Stream.V)
	set(estimatedTotal, r.CompletionSource == record.Estimated)
	set(estimatedThought, r.ReasoningSource == record.Estimated && r.ReasoningTokens.V > 0)
	set(clientLeft, r.Outcome == record.ClientLeft)
	set(rejected, r.Outcome == record.Rejected)
	set(upstreamError, r.Outcome == record.UpstreamError)
	set(shutDown, r.Outcome == record.Shutdown)
	set(unreadable, r.Unmeasured != "")
	set(capIgnored, r.CapIgnored())
	if f&(failed|isEmbedding) == 0 && r.Truncated.Known {
		f |= finished
		set(cut, r.Truncated.V)
		set(byCap, r.Truncated.V && r.TruncatedBy == record.ByRequestCap)
		set(byContext, r.Truncated.V && r.TruncatedBy == record.ByContext)
		set(byServer, r.Truncated.V && r.TruncatedBy == record.ByServerLimit)
		set(noAnswer, r.Answered.Is(false))
	}
	return f
}

// thoughtMS is the time from a stream's first token to its first answer text.
func thoughtMS(r *record.Request, s *sample) float32 {
	end := r.FirstAnswerMS.Or(r.LastTokenMS)
	switch {
	case s.reasoning == 0:
		return 0
	case s.reasoning < 0 || r.ReasoningChars.Is(0) || !end.Known || end.V < r.TTFTMS.V || end.V > r.LatencyMS.V:
		return -1
	}
	return float32(end.V - r.TTFTMS.V)
}
