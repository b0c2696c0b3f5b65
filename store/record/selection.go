package record

// A Selection names the requests that have certain [Marks]. The empty one is all.
type Selection string

// The selections.
const (
	// ShowCut leaves out deliberate caps, as the capped rate does.
	ShowCut              Selection = "cut"
	ShowCutByCap         Selection = "cut_by_cap"
	ShowCutAlone         Selection = "cut_single"
	ShowNoAnswer         Selection = "no_answer"
	ShowCutWhileThinking Selection = "cut_while_thinking"
	ShowContext          Selection = "context"
	ShowAnswers          Selection = "answers"
	ShowUncapped         Selection = "uncapped"
	ShowPastCap          Selection = "cap_ignored"
	ShowTrimmed          Selection = "trimmed"
	ShowThought          Selection = "thought"
	ShowLeft             Selection = "left"
	ShowWasted           Selection = "wasted"
	ShowFailed           Selection = "failed"
	ShowTaken            Selection = "taken"
	// ShowHeld may have had to wait. Those that arrived while there was a queue did.
	ShowHeld         Selection = "held"
	ShowLoaded       Selection = "loaded"
	ShowPrefixBroken Selection = "prefix_broken"
	ShowRepeats      Selection = "repeats"
	ShowCacheMissed  Selection = "cache_missed"
	// With ShowCut, ShowLeft and ShowFailed, the next three hold every request once.
	ShowCompleted  Selection = "completed"
	ShowDeliberate Selection = "deliberate"
	ShowShutdown   Selection = "shutdown"
	ShowConversing Selection = "conversing"
)

// Selections lists them all.
func Selections() []Selection {
	return []Selection{
		ShowCut, ShowNoAnswer, ShowContext, ShowThought, ShowLeft, ShowFailed, ShowCutByCap, ShowCutAlone,
		ShowCutWhileThinking, ShowAnswers, ShowUncapped, ShowPastCap, ShowTrimmed, ShowWasted, ShowTaken,
		ShowHeld, ShowLoaded, ShowPrefixBroken, ShowRepeats, ShowCacheMissed, ShowCompleted, ShowDeliberate,
		ShowShutdown, ShowConversing,
	}
}

// Holds reports whether a request with those marks is selected.
func (s Selection) Holds(m Marks) bool {
	switch s {
	case ShowCut:
		return m.Has(Cut) && !m.Has(DeliberatelyCapped)
	case ShowDeliberate:
		return m.HasAll(Cut | DeliberatelyCapped)
	case ShowCompleted:
		return !m.Has(Cut | Failed)
	case ShowCutAlone:
		return m.Has(Cut) && !m.Has(SeveralChoices)
	case ShowNoAnswer:
		return m.HasAll(Cut | Unanswered)
	case ShowCutWhileThinking:
		return m.HasAll(Cut|Unanswered) && (m.Has(Thought) || !m.Has(ReasoningKnown))
	case ShowUncapped:
		return m.HasAll(Uncapped | Finished)
	case ShowWasted:
		return m.HasAll(Abandoned|Generated) || m.Has(AbandonedUnseen)
	case ShowFailed:
		return m.Has(Refused | Broken)
	case ShowTaken:
		return !m.Has(Refused | Broken)
	case ShowHeld:
		return !m.Has(StartedAtOnce | Refused)
	}
	return s == "" || m.Has(s.marks())
}

// marks are those of a selection that asks only for any of them, and none for another.
func (s Selection) marks() Marks {
	switch s {
	case ShowCutByCap:
		return CutByCap
	case ShowContext:
		return CutByContext
	case ShowAnswers:
		return Finished
	case ShowPastCap:
		return PastCap
	case ShowTrimmed:
		return Trimmed
	case ShowThought:
		return Thought
	case ShowLeft:
		return Abandoned
	case ShowPrefixBroken:
		return Broke
	case ShowRepeats:
		return Repeats
	case ShowCacheMissed:
		return Missed
	case ShowLoaded:
		return Loaded
	case ShowShutdown:
		return Interrupted
	case ShowConversing:
		return Conversing
	}
	return 0
}
