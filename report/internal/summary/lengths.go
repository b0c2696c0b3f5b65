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
	// ServerCap is the default to set, with [ServerDefault]. It is unknown if the window comes first.
	ServerCap record.Opt[int64]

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
	TooFewAnswers Advice = "too_few_answers"
	CapOverflows  Advice = "cap_overflows"
	CapPastWindow Advice = "cap_past_window"
)

// withLength returns the requests that show how long an answer is, or is at least.
// One that filled the context shows only how long its prompt was.
func (set Set) withLength() Set {
	return set.WithAny(record.Finished | record.Abandoned).
		With(record.CompletionKnown).
		Without(record.SeveralChoices | record.CutByContext)
}

// whole returns the answers that ended by themselves.
func (set Set) whole() Set { return set.withLength().Without(record.Cut | record.Abandoned) }

// longOf is the p99 length, or the maximum below 100 answers.
func longOf(answers rollup.Distribution) record.Opt[int64] { return answers.Tokens(longRank(answers)) }

func longRank(answers rollup.Distribution) int {
	if answers.N < 100 {
		return 100
	}
	return 99
}

func lengthsOf(p *Preset, serverCap int64) Lengths {
	requests := p.Settings.Requests
	l := measureLengths(requests)
	l.Window = p.Machine().windowOf(requests)
	if requests.Any(record.Uncapped) {
		l.setWorstCase(requests)
	}
	if p.Deliberate {
		return l
	}
	if refused := requests.overflowed(); refused.Count() >= MinCases && !p.Replaced {
		if o := p.Machine().overflow(refused, requests); o.CapIsCause {
			l.Advice = CapOverflows
			l.Suggested = o.SafeCap
			return l
		}
	}
	limit := p.Settings.MaxTokens()
	if limit.Known && l.Long.Known {
		l.Headroom = Ratio(limit.V-l.Long.V, limit.V)
	}
	if !p.Replaced && p.Settings.Cap.State != record.CapUnknown && l.Long.V > 0 {
		l.suggest(p)
	}
	if l.Advice == ServerDefault && serverCap < l.Window.V {
		l.ServerCap = record.Some(serverCap)
	}
	if l.Advice == "" && l.Window.Known && limit.Known && limit.V+requests.longestPrompt() > l.Window.V {
		// Room that the window does not have is no headroom.
		l.Advice = CapPastWindow
		l.Headroom = Value{}
	}
	return l
}

func measureLengths(requests Set) Lengths {
	measured := requests.withLength()
	answers := measured.With(record.Finished).Lengths()
	l := Lengths{Median: answers.Tokens(50), Estimated: measured.Any(record.CompletionEstimated)}
	if answers.N == 0 {
		return l
	}
	l.Long = longOf(answers)
	if measured.Any(record.Abandoned) {
		// An abandoned answer can show that answers are longer, never shorter.
		l.Long = record.Max(l.Long, measured.Lengths().Tokens(longRank(answers)))
	}
	l.LowerBound = measured.WithAny(record.Cut|record.Abandoned).Count()*100 >= measured.Count()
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

// windowOf is the context window most recently in force for some of m's requests.
func (m *Machine) windowOf(requests Set) record.Opt[int64] {
	return requests.Window().Or(m.Setup.Number(requests.latest().Kind.Served, record.TraitContext))
}

func (l *Lengths) suggest(p *Preset) {
	if p.raiseDidNotHelp() {
		l.Advice = Runaways
		return
	}
	requests := p.Settings.Requests
	current := p.Settings.MaxTokens().V
	if p.Settings.Cap.State == record.CapVaries {
		current = requests.Counts(allCaps).Tokens(50).V
	}
	if CapFactor*l.Long.V <= current {
		return
	}
	suggested := requests.ampleCap(l.Long.V)
	room := safeRoom(l.Window.V, requests.longestPrompt())
	switch {
	case requests.withLength().With(record.Finished).Count() < MinAnswers:
		l.Advice = TooFewAnswers
		return
	case requests.overflowed().Count() >= MinCases:
		// Its longest prompts are of no known length, and a larger cap would get more rejected.
		l.Advice = ServerDefault
		return
	case !l.Window.Known:
		l.Advice = WindowUnknown
	case suggested <= room:
	case room <= current || room < 2*l.Long.V || room < requests.longestWhole():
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
