package summary

import (
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Staleness is why a calibration no longer describes the server. At most one part is set.
type Staleness struct {
	// Changed is a part of the environment that is not as it was.
	Changed *Change
	// TotalTokS is what real traffic reached, well above the peak.
	TotalTokS Value
	// DecodeTokS is what single requests now get, well above what one got alone.
	DecodeTokS Value
}

// Real traffic beats a calibration when it is this much faster. Less can come
// from shorter prompts alone.
const (
	beatenTotal  = 1.1
	beatenDecode = 1.5
)

// recentRequests is about how many show today's speed.
const recentRequests = 10 * MinAnswers

type recentStep struct {
	at, requests int64
	speeds       rollup.Sketch
}

func (m *Machine) noteDecodeSpeeds(step *rollup.Part) {
	model := m.model(step.Kind.Served)
	latest := recentStep{at: step.At, requests: step.Requests, speeds: step.Timing.DecodeSpeed}
	model.recent = append(model.recent, latest)
	var requests int64
	for i := len(model.recent) - 1; i > 0; i-- {
		requests += model.recent[i].requests
		if requests >= recentRequests {
			model.recent = model.recent[i:]
			break
		}
	}
}

func (r *reader) staleness(m *Machine, model *Model) Staleness {
	c := model.Calibration
	then, now := r.History.SetupAt(m.Name, c.Span.To), m.Setup
	if c.Span.To.After(r.Filter.Span.To) {
		then, now = now, then
	}
	if changes := then.differences(now, c.Model); len(changes) > 0 {
		return Staleness{Changed: &changes[0]}
	}
	if best := model.bestSince(c.Span.To); best > beatenTotal*PeakOf(c).TotalTokS && m.showsBursts() {
		return Staleness{TotalTokS: Value{V: best, Known: true}}
	}
	// Light traffic never nears the peak, but single requests show a faster server.
	var speeds rollup.Sketch
	for _, step := range model.recent {
		if step.at >= c.Span.From.UnixMicro() {
			speeds = append(speeds, step.speeds...)
		}
	}
	recent := speeds.Distribution()
	alone := c.Levels[0]
	enough := alone.Concurrency == 1 && alone.DecodeTokS.Known && recent.N >= MinAnswers
	if enough && recent.Median().V > beatenDecode*alone.DecodeTokS.V {
		return Staleness{DecodeTokS: recent.Median()}
	}
	return Staleness{}
}

// currentCalibration is nil if there is none, if it is stale, or if the speed has shifted since.
func (m *Model) currentCalibration() *record.Calibration {
	if m.Calibration == nil || m.Staleness != (Staleness{}) {
		return nil
	}
	if n := len(m.Shifts); n > 0 && m.Calibration.Span.To.UnixMicro() < m.Shifts[n-1].At {
		return nil
	}
	return m.Calibration
}
