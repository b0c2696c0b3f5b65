package summary

import (
	"math"
	"testing"

	"tacho/report/internal/perf"
	"tacho/store/record"
)

// Real servers read all of a level's prompts before any first token, as far as their token budget allows.
func TestACalibrationsShortPromptsTakeNothingFromItsDecoding(t *testing.T) {
	const step, perRequest, perPromptToken, in, out = 0.02, 0.002, 0.001, 100, 50
	c := &record.Calibration{}
	for _, n := range []float64{1, 2, 4, 8, 16} {
		reading := step + perPromptToken*in*n
		perToken := step + perRequest*n
		c.Levels = append(c.Levels, record.Level{
			Concurrency:  int(n),
			TotalTokS:    n * out / (reading + out*perToken),
			DecodeTokS:   record.Some(1 / perToken),
			PrefillTokS:  record.Some(n * in / reading),
			InputTokens:  in,
			OutputTokens: out,
		})
	}
	fit := fitWith(nil, c, perf.Model{Budget: 2048}, record.Some[int64](16))
	got := fit.PerToken(perf.Load{Running: 16, Context: 16 * (in + out/2)})
	if want := step + 16*perRequest; math.Abs(got/want-1) > 0.02 {
		t.Errorf("a step of 16 takes %.4f s, want %.4f", got, want)
	}
}
