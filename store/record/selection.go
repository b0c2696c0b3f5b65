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
)

// Selections lists them all.
func Selections() []Selection {
	return []Selection{
		ShowCut, ShowNoAnswer, ShowContext, ShowThought, ShowLeft, ShowFailed, ShowCutByCap, ShowCutAlone,
		ShowCutWhileThinking, ShowAnswers, ShowUncapped, ShowPastCap, ShowTrimmed, ShowWasted, ShowTaken,
		ShowHeld, ShowLoaded, ShowPrefixBroken, ShowRepeats, ShowCacheMissed,
	}
}

// Holds reports whether a request with those marks is selected.
func (s Selection) Holds(m Marks) bool {
	switch s {
	case ShowCut:
		return m.Has(Cut) && !m.Has(DeliberatelyCapped)
	case ShowCutByCap:
		return m.Has(CutByCap)
	case ShowCutAlone:
		return m.Has(Cut) && !m.Has(SeveralChoices)
	case ShowNoAnswer:
		return m.HasAll(Cut | Unanswered)
	case ShowCutWhileThinking:
		return m.HasAll(Cut|Unanswered) && (m.Has(Thought) || !m.Has(ReasoningKnown))
	case ShowContext:
		return m.Has(CutByContext)
	case ShowAnswers:
		return m.Has(Finished)
	case ShowUncapped:
		return m.HasAll(Uncapped | Finished)
	case ShowPastCap:
		return m.Has(PastCap)
	case ShowTrimmed:
		return m.Has(Trimmed)
	case ShowThought:
		return m.Has(Thought)
	case ShowLeft:
		return m.Has(Abandoned)
	case ShowWasted:
		return m.HasAll(Abandoned|Generated) || m.Has(AbandonedUnseen)
	case ShowFailed:
		return m.Has(Refused | Broken)
	case ShowTaken:
		return !m.Has(Refused | Broken)
	case ShowHeld:
		return !m.Has(StartedAtOnce | Refused)
	case ShowPrefixBroken:
		return m.Has(Broke)
	case ShowRepeats:
		return m.Has(Repeats)
	case ShowCacheMissed:
		return m.Has(Missed)
	case ShowLoaded:
		return m.Has(Loaded)
	}
	return s == ""
}
