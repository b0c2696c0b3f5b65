package report

import (
	"errors"
	"strings"
	"testing"

	"tacho/store/record"
)

// asWorkload leaves of a history what a public trace has: arrivals and lengths.
func asWorkload(h calibratedHistory) calibratedHistory {
	for _, r := range h.Records {
		*r = record.Request{
			ID:               r.ID,
			StartedAt:        r.StartedAt,
			PromptTokens:     r.PromptTokens,
			CompletionTokens: r.CompletionTokens,
		}
		r.SetUntimed()
	}
	h.Uptime = nil
	return h
}

func TestAWorkloadIsReplayedAgainstACalibration(t *testing.T) {
	tr := newTrial()
	source := asWorkload(tr.calibrated())
	for _, scale := range []int{1, 2} {
		o := outlookOf(t, source, onlyAt(float64(scale)))
		if o.WorkloadRequests != int64(len(source.Records)) || o.FitError.Known || o.Model != "m" || o.Doubt != "" {
			t.Fatalf("%+v", o)
		}
		times := o.Scenarios[len(o.Scenarios)-1].LatencyMS
		for p, got := range map[float64]Estimate{0.5: times.P50, 0.95: times.P95} {
			want := trueLatency(tr.run(scale), p)
			t.Logf("%d×, p%v: %v (%v to %v), truly %.0f", scale, 100*p, got.Value.V, got.Low.V, got.High.V, want)
			if want < got.Low.V || want > got.High.V || got.Value.V < 0.85*want || got.Value.V > 1.15*want {
				t.Error("that misses")
			}
		}
	}
	if o := outlookOf(t, source.History, Question{}); o.Doubt != "no_calibration" || len(o.Scenarios) > 0 {
		t.Errorf("without a calibration: %+v", o)
	}
}

func TestAWorkloadIsInNoFigureOfAReport(t *testing.T) {
	r := must(Build(t.Context(), asWorkload(newTrial().calibrated()).History, trialOptions()))
	check(t, r, `{"totals.requests":0,"period.observed_s":0,"findings.#":0}`)
	if len(r.Headroom) != 1 || !strings.Contains(r.Headroom[0].Message, "`tacho forecast` replays it") {
		t.Errorf("it points to no forecast: %+v", r.Headroom)
	}
}

func TestAWorkloadKeepsToTheBoundsAndTheFilter(t *testing.T) {
	source := asWorkload(newTrial().calibrated())
	opts := trialOptions()
	opts.Client = record.Unnamed
	opts.Bounds.Replayed = int64(len(source.Records))
	r := must(BuildForecast(t.Context(), source, opts, onlyAt(1)))
	if len(r.Forecasts) != 1 || len(r.Forecasts[0].Scenarios) != 1 {
		t.Errorf("for the client without a name: %+v", r.Forecasts)
	}
	opts.Client = ""
	if _, err := BuildForecast(t.Context(), source, opts, onlyAt(2)); !errors.Is(err, ErrTooMuch) {
		t.Errorf("past the bound: %v", err)
	}
}
