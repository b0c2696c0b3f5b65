package summary

import (
	"iter"

	"tacho/store/record"
)

// CapFactor is the room that a suggested cap leaves. A cap is a breaker, not
// a budget: unused room costs nothing.
const CapFactor = 4

// roundFigures are the caps that people type, in rising order.
func roundFigures() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for scale := int64(10); scale <= record.MaxCount; scale *= 10 {
			for _, digits := range [...]int64{10, 15, 20, 25, 30, 40, 50, 60, 80} {
				if !yield(digits * scale) {
					return
				}
			}
		}
	}
}

func roundUp(tokens int64) int64 {
	for figure := range roundFigures() {
		if figure >= tokens {
			return figure
		}
	}
	return tokens
}

// roundDown is 0 below the smallest round figure.
func roundDown(tokens int64) (rounded int64) {
	for figure := range roundFigures() {
		if figure > tokens {
			break
		}
		rounded = figure
	}
	return rounded
}

// safeRoom is the largest cap to advise beside a prompt. vLLM and SGLang reject a request whose
// prompt and cap exceed the window, and the longest prompt so far is not the longest to come.
// So that may double, and may grow by a quarter of the window.
func safeRoom(window, longestPrompt int64) int64 {
	return roundDown(window - longestPrompt - max(longestPrompt, window/4))
}

// ampleCap is the cap that answers call for, where long is their p99 length. It cuts none that was whole.
func (set Set) ampleCap(long int64) int64 { return roundUp(max(CapFactor*long, set.longestWhole())) }

func (set Set) longestWhole() int64 { return set.whole().Lengths().Tokens(100).V }

func (set Set) longestPrompt() (tokens int64) {
	for _, c := range set {
		tokens = max(tokens, c.LongestPrompt)
	}
	return tokens
}

// serverCap is a default to set on the server. vLLM and SGLang apply theirs as a ceiling
// on every client, so it goes by the longest answer that anyone got.
func (m *Machine) serverCap() int64 {
	return roundUp(CapFactor * m.Requests.withLength().Lengths().Tokens(100).V)
}
