package summary

import (
	"tacho/store/record"
	"tacho/store/rollup"
)

// Lengths say how a preset's answers compare with its cap.
type Lengths struct {
	Median record.Opt[int64]
	// Long is the p99 length, or the maximum below 100 answers.
	Long record.Opt[int64]
	// LowerBound is set when 1% of answers were cut or abandoned, so that the
	// true length, and the suggestion, are at least what is shown.
	LowerBound, Estimated bool
	Headroom              Value

	Suggested record.Opt[int64]
	// Advice says what limited the suggestion, or why there is none.
	Advice Advice
	Window record.Opt[int64]

	// The worst case is how long one runaway of an uncapped preset could hold a slot.
	WorstCaseTokens  record.Opt[int64]
	WorstCaseMinutes Value
}

// An Advice qualifies a suggested cap. [tacho/report.Advice] describes each.
type Advice string

// The advices.
const (
	WindowUnknown Advice = "window_unknown"
	WindowLimited Advice = "window_limited"
	ServerDefault Advice = "server_default"
	Runaways      Advice = "runaways"
)

// CapFactor is the room that a suggested cap leaves. A cap is a breaker, not
// a budget: unused room costs nothing.
const CapFactor = 4

// withLength returns the requests that show how long an answer is, or is at least.
// One that filled the context shows only how long its prompt was.
func (set Set) withLength() Set {
	return set.WithAny(record.Finished | record.Abandoned).
		With(record.CompletionKnown).
		Without(record.SeveralChoices | record.CutByContext)
}

// whole returns the answers that ended by themselves.
func (set Set) whole() Set { return set.withLength().Without(record.Cut | record.Abandoned) }

func lengthsOf(p *Preset) Lengths {
	requests := p.Settings.Requests
	measured := requests.withLength()
	answers := measured.With(record.Finished).Lengths()
	l := Lengths{Median: answers.Tokens(50), Window: windowOf(p), Estimated: measured.Any(record.CompletionEstimated)}
	if requests.Any(record.Uncapped) {
		l.setWorstCase(requests)
	}
	if answers.N == 0 {
		return l
	}
	rank := 99
	if answers.N < 100 {
		rank = 100
	}
	l.Long = answers.Tokens(rank)
	if measured.Any(record.Abandoned) {
		// An abandoned answer can show that answers are longer, never shorter.
		l.Long = record.Max(l.Long, measured.Lengths().Tokens(rank))
	}
	l.LowerBound = measured.WithAny(record.Cut|record.Abandoned).Count()*100 >= measured.Count()
	if p.Deliberate {
		return l
	}
	if limit := p.Settings.MaxTokens(); limit.Known {
		l.Headroom = Ratio(limit.V-l.Long.V, limit.V)
	}
	if !p.Replaced && p.Settings.Cap.State != record.CapUnknown && l.Long.V > 0 {
		l.suggest(p)
	}
	return l
}

// Window is the context window that was last recorded.
func (set Set) Window() (window record.Opt[int64]) {
	var at int64
	for _, c := range set {
		if c.Window > 0 && (!window.Known || c.WindowAt > at) {
			window = record.Some(c.Window)
			at = c.WindowAt
		}
	}
	return window
}

// windowOf is the context window most recently in force for p.
func windowOf(p *Preset) record.Opt[int64] {
	requests := p.Settings.Requests
	return requests.Window().Or(p.Machine().Setup.Number(requests.latest().Kind.Served, record.TraitContext))
}

func (l *Lengths) suggest(p *Preset) {
	if p.raiseDidNotHelp() {
		l.Advice = Runaways
		return
	}
	requests := p.Settings.Requests
	current := p.Settings.MaxTokens().V
	if p.Settings.Cap.State == record.CapVaries {
		current = requests.Counts((*rollup.Cell).AllCaps).Tokens(50).V
	}
	suggested := CapFactor * l.Long.V
	if suggested <= current {
		return
	}
	room := l.Window.V
	for _, c := range requests {
		room = min(room, l.Window.V-c.LongestPrompt)
	}
	switch {
	case !l.Window.Known:
		l.Advice = WindowUnknown
	case suggested <= room:
	case room <= current || room < 2*requests.whole().Lengths().Tokens(100).V:
		l.Advice = ServerDefault
		return
	default:
		l.Advice = WindowLimited
		suggested = room
	}
	l.Suggested = record.Some(suggested)
}

// raiseDidNotHelp reports whether answers hit a raised cap as often as before,
// within what chance allows.
func (p *Preset) raiseDidNotHelp() bool {
	if p.Before == nil || !p.Before.MaxTokens().Known || p.Settings.MaxTokens().V <= p.Before.MaxTokens().V {
		return false
	}
	now, before := &p.Cuts, p.Before.Requests.Cuts()
	hits, hitsBefore := now.ByCause[record.ByRequestCap], before.ByCause[record.ByRequestCap]
	low, _ := Wilson(hitsBefore, before.Answers)
	return min(now.Answers, before.Answers) >= MinAnswers && min(hits, hitsBefore) >= MinCases &&
		Ratio(hits, now.Answers).V >= low.V
}

func (l *Lengths) setWorstCase(requests Set) {
	if !l.Window.Known {
		return
	}
	tokens := max(l.Window.V-requests.Prompts().Tokens(50).V, 0)
	if requests.latest().Kind.Runtime == record.Ollama {
		// It shifts the window, and stops only at ten times its size.
		tokens = 10 * l.Window.V
	}
	if stopped := requests.With(record.CutByServer).Lengths(); stopped.N >= MinCases {
		tokens = stopped.Tokens(100).V
	}
	l.WorstCaseTokens = record.Some(tokens)
	speed := requests.Timing().DecodeSpeed.Distribution().Median()
	if speed.V == 0 {
		speed = requests.Succeeded().Timing().TotalSpeed.Distribution().Median()
	}
	l.WorstCaseMinutes = Ratio(float64(tokens), 60*speed.V)
}
