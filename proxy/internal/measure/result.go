package measure

import (
	"cmp"
	"slices"

	"tacho/store/record"
)

// Known is what the caller knows beyond the reply itself.
type Known struct {
	// OpensInPrompt is set for a model seen to close thoughts it never opened.
	OpensInPrompt bool
	// MayOpenInPrompt is set while no finished reply has shown whether it does.
	MayOpenInPrompt bool
	// Thought and Answer are the tokenizer's counts of [Reply.Texts].
	Thought, Answer record.Opt[int64]
}

// A summary is a reply's choices taken together.
type summary struct {
	thought, answer          tally
	thoughts                 int64
	answered, unmarked       bool
	calledTool, mayEcho      bool
	first, firstAnswer, last record.Opt[float64]
}

func (r *Reply) summary() summary {
	var s summary
	earlier := func(a, b record.Opt[float64]) record.Opt[float64] {
		if a.Known && b.Known {
			return record.Some(min(a.V, b.V))
		}
		return a.Or(b)
	}
	for _, c := range r.choices {
		c.flush()
		if t := c.thought(); t.visible {
			s.thought.merge(t)
			s.thoughts++
		}
		s.answer.merge(&c.answer)
		s.answered = s.answered || c.answer.visible || c.calledTool
		s.unmarked = s.unmarked || c.phase == unmarked && c.answer.visible && !c.calledTool
		s.calledTool = s.calledTool || c.calledTool
		s.mayEcho = s.mayEcho || c.mayEcho
		s.first = earlier(s.first, c.first)
		s.firstAnswer = earlier(s.firstAnswer, c.firstAnswer)
		s.last = record.Max(s.last, c.last)
	}
	return s
}

// Model is the model that answered, if the reply named it.
func (r *Reply) Model() string { return r.model }

// ClosedUnopened reports whether the reply closed a thought it never opened.
func (r *Reply) ClosedUnopened() bool { return len(r.choices) > 0 && r.choices[0].closedUnopened }

// LeftNothingOpen reports whether the reply shows that the model's template opens no thought:
// it could have thought, and came to its own end without closing one.
func (r *Reply) LeftNothingOpen(rec *record.Request) bool {
	if len(r.choices) == 0 || !rec.Truncated.Is(false) || !r.request.mayThinkUnmarked() {
		return false
	}
	c := r.choices[0]
	return !c.closedUnopened && !c.field.visible
}

// mayThinkUnmarked reports whether a chat template could have opened a thought for the request.
func (q *Request) mayThinkUnmarked() bool {
	api := q.api.name()
	return q.thinkingRank != thinkingOff && (api == record.Chat || api == record.Responses || api == record.Messages)
}

// ErrorKind is the kind of the error that the reply held, if it held one.
func (r *Reply) ErrorKind() record.ErrorKind { return r.errorKind }

// Fill writes what the reply showed into rec, which must already hold the
// request, the outcome and, if known, the context window.
func (r *Reply) Fill(rec *record.Request, known Known) {
	u := &r.usage
	rec.Stream = record.Some(r.streamed)
	rec.ServedModel = r.model
	rec.Fingerprint = r.fingerprint
	rec.Unmeasured = cmp.Or(r.unmeasured, rec.Unmeasured)
	rec.PromptTokens, rec.CachedTokens = r.promptCounts()
	rec.ServerLoadMS = r.notice.loadMS.Or(u.loadMS)
	if !rec.API.Generates() {
		return
	}
	rec.DraftTokens = u.draft
	rec.AcceptedDraftTokens = u.acceptedDraft
	rec.ServerQueueMS = u.queueMS
	rec.ServerPrefillMS = u.prefillMS
	rec.ServerDecodeMS = u.decodeMS

	s := r.summary()
	if r.streamed {
		rec.TTFTMS = s.first
		rec.FirstAnswerMS = s.firstAnswer
		rec.LastTokenMS = s.last
		rec.TextChunks = record.Some(s.thought.chunks + s.answer.chunks)
	}
	if len(r.choices) > 0 && rec.Outcome == record.OK {
		// Ollama ignores n.
		rec.Choices = record.Some(int64(len(r.choices)))
	}
	if s.answered || r.readAll() {
		rec.Answered = record.Some(s.answered)
	}
	if r.readAll() {
		rec.ReasoningChars = record.Some(s.thought.chars)
		rec.AnswerChars = record.Some(s.answer.chars)
	}
	r.fillCompletion(rec, &s, known)
	r.fillTruncation(rec)
	r.fillReasoning(rec, &s, known)
}

// readAll reports whether all the text that was sent has been read.
func (r *Reply) readAll() bool {
	return r.unmeasured == "" && len(r.choices) > 0 && !r.choices[0].textless
}

// reportedTotal is the server's count of all generated tokens. If it counted
// only some of several choices, the others are estimated at the same density.
func (r *Reply) reportedTotal() (record.Opt[int64], record.Source) {
	if !r.usage.perChoice {
		// Some servers say 0 for what they do not count.
		if r.usage.completion.Is(0) && slices.ContainsFunc(r.choices, (*choice).generated) {
			return record.Opt[int64]{}, ""
		}
		return r.usage.completion, record.Reported
	}
	var total int64
	var counted, all float64
	for _, c := range r.choices {
		weight := c.thought().weight + c.answer.weight + 1
		all += weight
		if c.reported.Known {
			total += c.reported.V
			counted += weight
		}
	}
	if counted == 0 || total > record.MaxCount {
		return record.Opt[int64]{}, ""
	}
	if counted == all {
		return record.Some(total), record.Reported
	}
	return record.Some(int64(float64(total) * all / counted)), record.Estimated
}

func (r *Reply) fillCompletion(rec *record.Request, s *summary, known Known) {
	total, source := r.reportedTotal()
	switch {
	case total.Known:
		rec.CompletionTokens = total
		rec.CompletionSource = source
	case !r.readAll() || !s.first.Known:
	case known.Answer.Known && (known.Thought.Known || s.thoughts == 0):
		rec.CompletionTokens = record.Some(known.Answer.V + known.Thought.V + s.thoughts*thoughtMarkup)
		rec.CompletionSource = record.Tokenized
	default:
		rec.CompletionTokens = record.Some(s.answer.estimate() + s.thought.estimate() + s.thoughts*thoughtMarkup)
		rec.CompletionSource = record.Estimated
	}
	// The allowance for a thought's markup can lift the sum past a cap that SGLang is known to keep.
	if imitatesOllama(rec) && rec.MaxTokens.Known && rec.CompletionSource != record.Reported {
		rec.CompletionTokens.V = min(rec.CompletionTokens.V, rec.MaxTokens.V)
	}
}

// droppedCall reports whether much more was generated than an unanswered reply's thought. SGLang
// leaves out of an unstreamed reply a tool call that was cut.
func (r *Reply) droppedCall(rec *record.Request, thought int64) bool {
	// Tokenizing a text again need not give the tokens that made it.
	drift := 2*thoughtMarkup + thought/16
	return rec.Runtime == record.SGLang && !r.streamed && rec.CompletionTokens.V > thought+drift
}

func (r *Reply) fillReasoning(rec *record.Request, s *summary, known Known) {
	set := func(n int64, source record.Source) {
		rec.ReasoningTokens = record.Some(min(n, rec.CompletionTokens.Or(record.Some(n)).V))
		rec.ReasoningSource = source
	}
	total := rec.CompletionTokens.V
	reported := r.usage.reasoning
	mayThink := r.request.thinkingRank != thinkingOff
	cutUnmarked := s.unmarked && !rec.Truncated.Is(false)
	switch {
	case reported.V > 0 && reported.V >= known.Thought.V:
		set(min(reported.V, record.MaxCount), record.Reported)
	case !r.readAll() || !rec.CompletionTokens.Known:
	case s.thoughts > 0 && known.Thought.Known && (s.answered || r.droppedCall(rec, known.Thought.V)):
		// The tags are tokens for certain; whether a newline was stripped varies.
		set(known.Thought.V+2*s.thoughts, record.Tokenized)
	case s.thoughts > 0 && known.Thought.Known:
		set(total, record.Tokenized)
	case s.thoughts > 0:
		set(splitTotal(total, &s.thought, &s.answer), record.Estimated)
	case r.request.hidesThought && mayThink:
	case cutUnmarked && known.OpensInPrompt && mayThink:
		// All of the text may be a thought that never reached its closing tag.
		rec.Answered = record.Opt[bool]{}
		rec.FirstAnswerMS = record.Opt[float64]{}
	case cutUnmarked && known.MayOpenInPrompt && r.request.mayThinkUnmarked():
	case s.mayEcho:
		// A thought could lie anywhere behind a prompt of unknown length.
	case float64(total) > 4*(s.answer.weight+s.answer.surplus)+64 && mayThink:
		// Far more was generated than shown.
	case reported.Known:
		set(0, record.Reported)
	default:
		set(0, record.Estimated)
	}
}
