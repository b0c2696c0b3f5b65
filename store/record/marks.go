package record

// Marks are yes-or-no facts about a request.
type Marks uint64

// What was asked.
const (
	// Test is traffic with X-Tacho-Purpose: test.
	Test Marks = 1 << iota
	// Scoring is a call that generates nothing, such as an embedding.
	Scoring
	SeveralChoices
	Uncapped
	DeliberatelyCapped

	// How it ended.

	Abandoned
	Refused
	Broken
	Interrupted
	// AbandonedUnseen: the client left while the reply was being written out of sight.
	AbandonedUnseen
	// Finished is a generation that is known to be cut or whole. The five below imply it.
	Finished
	Cut
	CutByCap
	CutByContext
	CutByServer
	Unanswered
	PastCap
	Trimmed
	// TrimKnown is set if the record says enough to tell whether Ollama trimmed the prompt.
	TrimKnown

	// What is known of its tokens.

	PromptKnown
	CachedKnown
	CompletionKnown
	ReasoningKnown
	// Generated and Thought are counts above 0.
	Generated
	Thought
	CompletionEstimated
	ReasoningEstimated
	Unreadable

	// How it began.

	// StartedAtOnce is known not to have waited for a slot as long as [MinWait].
	StartedAtOnce
	// Loaded had to wait for its model to be loaded.
	Loaded

	// What its prompt had in common with others.

	Conversing
	// Follows is a turn after the first. The next three say where it stopped being the turn before.
	Follows
	BrokeTools
	BrokeSystem
	BrokeHistory
	RepeatKnown
	// Repeats is a prompt that was mostly a repeat, and Fresh one that hardly was.
	Repeats
	Fresh
	// Missed is one that Repeats, of which the server says that it read half or more again.
	Missed

	// Broke is a break in any part.
	Broke = BrokeTools | BrokeSystem | BrokeHistory
	// Failed is any outcome but success.
	Failed = Abandoned | Refused | Broken | Interrupted
)

// Has reports whether m has any of wanted.
func (m Marks) Has(wanted Marks) bool { return m&wanted != 0 }

// HasAll reports whether m has each of wanted.
func (m Marks) HasAll(wanted Marks) bool { return m&wanted == wanted }

// Uncounted reports whether the server may have generated tokens that tacho has no count of.
func (m Marks) Uncounted() bool { return !m.Has(CompletionKnown | Scoring | Refused) }

func (m *Marks) set(mark Marks, holds bool) {
	if holds {
		*m |= mark
	}
}

func (r *Request) marks() Marks {
	m := r.prefixMarks()
	m.set(Test, r.Purpose == PurposeTest)
	m.set(Scoring, !r.API.Generates())
	m.set(SeveralChoices, r.Choices.V > 1)
	m.set(Uncapped, r.CapState == CapNone && !r.MaxTokens.Known)
	m.set(DeliberatelyCapped, r.Deliberate())

	completion := Plausible(r.CompletionTokens)
	reasoning := PartOf(r.ReasoningTokens, completion)
	m.set(PromptKnown, Plausible(r.PromptTokens).Known)
	m.set(CachedKnown, PartOf(r.CachedTokens, r.PromptTokens).Known)
	m.set(CompletionKnown, completion.Known)
	m.set(ReasoningKnown, reasoning.Known)
	m.set(Generated, completion.V > 0)
	m.set(Thought, reasoning.V > 0)
	m.set(CompletionEstimated, r.CompletionSource == Estimated)
	m.set(ReasoningEstimated, r.ReasoningSource == Estimated && r.ReasoningTokens.V > 0)
	m.set(Unreadable, r.Unmeasured != "")

	m.set(StartedAtOnce, r.startedAtOnce())
	m.set(Loaded, r.LoadMS() > 0)

	m.set(Abandoned, r.Outcome == ClientLeft)
	m.set(Refused, r.Outcome == Rejected)
	m.set(Broken, r.Outcome == UpstreamError)
	m.set(Interrupted, r.Outcome == Shutdown)
	// A stream that had brought nothing had not begun.
	m.set(AbandonedUnseen, m.Has(Abandoned) && m.Uncounted() && (!r.Stream.V || m.Has(Unreadable)))
	m.set(PastCap, r.CapIgnored())
	m.set(Trimmed, r.PromptTrimmed())
	m.set(TrimKnown, r.Runtime == Ollama && r.ContextWindow.V > 0)
	if !m.Has(Failed|Scoring) && r.Truncated.Known {
		m |= Finished
		m.set(Cut, r.Truncated.V)
		m.set(CutByCap, r.Truncated.V && r.TruncatedBy == ByRequestCap)
		m.set(CutByContext, r.Truncated.V && r.TruncatedBy == ByContext)
		m.set(CutByServer, r.Truncated.V && r.TruncatedBy == ByServerLimit)
		m.set(Unanswered, r.Answered.Is(false))
	}
	return m
}
