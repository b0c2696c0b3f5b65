package report

import (
	"cmp"
	"math"
	"slices"

	"tacho/store/record"
)

// Lengths say how a preset's answers compare with its cap.
type Lengths struct {
	MedianTokens record.Opt[int64] `json:"median_tokens"`
	// LongTokens is the p99 length, or the maximum below 100 answers.
	LongTokens record.Opt[int64] `json:"long_tokens"`
	// LowerBound is set when 1% of answers were cut or abandoned, so that the
	// true length, and the suggestion, are at least what is shown.
	LowerBound bool   `json:"suggestion_is_lower_bound"`
	Estimated  bool   `json:"estimated"`
	Headroom   Figure `json:"headroom"`

	SuggestedMaxTokens record.Opt[int64] `json:"suggested_max_tokens"`
	// Advice says what limited the suggestion, or why there is none.
	Advice        Advice            `json:"advice,omitempty"`
	ContextWindow record.Opt[int64] `json:"context_window"`

	// WorstCase is how long one runaway of an uncapped preset could hold a slot.
	WorstCaseTokens  record.Opt[int64] `json:"worst_case_tokens"`
	WorstCaseMinutes Figure            `json:"worst_case_minutes"`

	headroom float64
}

// An Advice qualifies a suggested cap.
type Advice string

// The advices.
const (
	// WindowUnknown: the suggestion may not fit, and vLLM would then reject it.
	WindowUnknown Advice = "window_unknown"
	// WindowLimited: the suggestion is all that fits beside the longest prompt.
	WindowLimited Advice = "window_limited"
	// ServerDefault: no safe cap fits beside the longest prompt.
	ServerDefault Advice = "server_default"
	// Runaways: a raise did not lower the capped rate, so another will not.
	Runaways Advice = "runaways"
)

const (
	// capFactor is the room that a suggested cap leaves. A cap is a breaker, not
	// a budget: unused room costs nothing.
	capFactor = 4
	// minAnswers is the fewest answers that a rate is judged on, and minCases
	// the fewest that make a pattern.
	minAnswers = 30
	minCases   = 3
)

// hasLength reports whether s shows how long an answer is, or is at least.
// One that filled the context shows only how long its prompt was.
func (s *sample) hasLength() bool {
	return s.is(finished|clientLeft) && s.completion.known() && !s.is(isMulti|byContext)
}

func (d *dataset) lengths(p *Preset) Lengths {
	measured := where(p.samples, (*sample).hasLength)
	answers := seriesOf(where(measured, having(finished)), completionOf)
	l := Lengths{MedianTokens: answers.tokens(50), ContextWindow: d.window(p),
		Estimated: slices.ContainsFunc(measured, having(estimatedTotal))}
	if slices.ContainsFunc(p.samples, having(isUncapped)) {
		l.setWorstCase(p.samples)
	}
	if len(answers) == 0 {
		return l
	}
	rank := 99
	if len(answers) < 100 {
		rank = 100
	}
	length := answers.tokens(rank).V
	if len(measured) > len(answers) {
		// An abandoned answer can show that answers are longer, never shorter.
		length = max(length, seriesOf(measured, completionOf).tokens(rank).V)
	}
	l.LongTokens = record.Some(length)
	l.LowerBound = countIf(measured, having(cut|clientLeft))*100 >= int64(len(measured))
	if p.Deliberate {
		return l
	}
	if p.MaxTokens.Known {
		l.headroom = 1 - float64(length)/float64(p.MaxTokens.V)
		l.Headroom = share(l.headroom, 1)
	}
	if !p.Replaced && p.CapState != record.CapUnknown && length > 0 {
		l.suggest(p, measured)
	}
	return l
}

// window is the context window most recently in force for p.
func (d *dataset) window(p *Preset) record.Opt[int64] {
	for _, s := range slices.Backward(p.samples) {
		if s.window > 0 {
			return s.window.opt()
		}
	}
	return d.machine(p.Upstream).setup.number(d.models.text(p.samples[len(p.samples)-1].served), record.TraitContext)
}

func (l *Lengths) suggest(p *Preset, measured []*sample) {
	if p.raiseDidNotHelp() {
		l.Advice = Runaways
		return
	}
	current := p.MaxTokens
	if p.CapState == CapVaries {
		current = seriesOf(p.samples, func(s *sample) float64 { return float64(s.limit) }).tokens(50)
	}
	suggested := capFactor * l.LongTokens.V
	if suggested <= current.V {
		return
	}
	room := l.ContextWindow.V - seriesOf(p.samples, promptOf).tokens(100).V
	longestWhole := seriesOf(where(measured, func(s *sample) bool { return !s.is(cut | clientLeft) }), completionOf).tokens(100).V
	switch {
	case !l.ContextWindow.Known:
		l.Advice = WindowUnknown
	case suggested <= room:
	case room <= current.V || room < 2*longestWhole:
		l.Advice = ServerDefault
		return
	default:
		suggested, l.Advice = room, WindowLimited
	}
	l.SuggestedMaxTokens = record.Some(suggested)
}

// raiseDidNotHelp reports whether answers hit a raised cap as often as before,
// within what chance allows.
func (p *Preset) raiseDidNotHelp() bool {
	before := p.Before
	if before == nil || !before.MaxTokens.Known || p.MaxTokens.V <= before.MaxTokens.V || min(p.Answers, before.Answers) < minAnswers {
		return false
	}
	hits, hitsBefore := p.ByCause[record.ByRequestCap], before.ByCause[record.ByRequestCap]
	low, _ := wilson(hitsBefore, before.Answers)
	return min(hits, hitsBefore) >= minCases && float64(hits)/float64(p.Answers) >= low
}

func (l *Lengths) setWorstCase(samples []*sample) {
	if !l.ContextWindow.Known {
		return
	}
	tokens := max(l.ContextWindow.V-seriesOf(samples, promptOf).tokens(50).V, 0)
	if samples[len(samples)-1].is(isOllama) {
		// It shifts the window, and stops only at ten times its size.
		tokens = 10 * l.ContextWindow.V
	}
	if stopped := seriesOf(where(samples, having(byServer)), completionOf); len(stopped) >= minCases {
		tokens = stopped.tokens(100).V
	}
	l.WorstCaseTokens = record.Some(tokens)
	speed := cmp.Or(medianOf(samples, decodeSpeedOf).Median.V,
		medianOf(where(samples, succeeded), (*sample).totalSpeed).Median.V, math.NaN())
	l.WorstCaseMinutes = figure(float64(tokens) / speed / 60)
}
