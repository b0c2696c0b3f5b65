package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tacho/internal/interval"
	"tacho/report/internal/figure"
	"tacho/report/internal/perf"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// muchSlower is the fall in speed that everyone notices.
const muchSlower = -0.25

// slower gives one finding for a model on a machine: against its own past if that shows it, else against a replica.
func slower(s *summary.Summary) []*Finding {
	explained := map[*summary.Model]bool{}
	found := onMachines(func(s *summary.Summary, m *summary.Machine) (found []*Finding) {
		for _, model := range m.Models {
			if shift, ok := standingSlowdown(model.Shifts); ok {
				explained[model] = true
				found = append(found, slowerThanBefore(s, m, model, shift))
			}
		}
		return found
	})(s)
	for _, standing := range s.Standings {
		if standing.Rank == summary.Slower && !explained[standing.Model] {
			found = append(found, slowerThanReplica(s, standing))
		}
	}
	return slices.DeleteFunc(found, func(f *Finding) bool { return f.Harm == 0 })
}

// standingSlowdown returns the latest that has not been made good since.
func standingSlowdown(shifts []perf.Shift) (perf.Shift, bool) {
	// A gain that is given up so soon was a trial, and its end is no news.
	const trial = 24 * time.Hour
	for i, shift := range slices.Backward(shifts) {
		if !shift.Slower() || !shift.Lasting.Slower() {
			continue
		}
		if i > 0 {
			gain := shifts[i-1]
			brief := shift.Last-gain.At < trial.Microseconds()
			if brief && gain.Change() > 0 && !gain.Lasting.Slower() {
				continue
			}
		}
		return shift, true
	}
	return perf.Shift{}, false
}

// slowed counts the requests that a slow model harmed. Speed is judged on all traffic, which a filter
// cannot skew, so the filter decides only whether the finding is of concern.
func slowed(s *summary.Summary, model *summary.Model) int64 {
	return model.Requests.Where(s.Filter.Admits).Without(record.Test).Count()
}

func slowerFinding(d perf.Difference, requests int64) Finding {
	f := Finding{Severity: Medium, Harm: -d.Change() * float64(requests) / 10}
	if d.Change() <= muchSlower {
		f.Severity = High
	}
	f.Evidence = Evidence{
		"before_tok_s": figure.Of(d.Before),
		"after_tok_s":  figure.Of(d.After),
		"change":       figure.Rough(record.Some(d.Change())),
		"low":          figure.Rough(record.Some(d.Low - 1)),
		"high":         figure.Rough(record.Some(d.High - 1)),
	}
	return f
}

func (f *Finding) slowerBy() string { return unit.Percent(record.Some(-f.Evidence["change"].V)) }

func slowerThanBefore(s *summary.Summary, m *summary.Machine, model *summary.Model, shift perf.Shift) *Finding {
	f := slowerFinding(shift.Lasting, slowed(s, model))
	gap := interval.Interval{From: shift.Last, To: shift.At}.Span()
	f.Span = &record.Span{From: gap.To, To: s.Filter.Span.To.UTC()}
	f.Evidence["since_unix"] = figure.Exactly(gap.To.Unix())
	since := unit.Time(gap.To, s.Zone)
	if gap.Duration() > time.Hour {
		since = fmt.Sprintf("some time between %s and %s", unit.Time(gap.From, s.Zone), since)
	}
	cause := "tacho saw no change then."
	f.remedy = "Look for another program on the GPU, a flag that was changed, or a lower clock."
	if m.Energy.Throttled.V > 0.1 {
		f.remedy = fmt.Sprintf("Power or heat held a GPU back %s of the time; check its cooling and power limit.",
			unit.Percent(figure.Share(m.Energy.Throttled)))
	}
	if events := eventsNear(s, m, model.Name, gap); len(events) > 0 {
		cause = "At that time: " + strings.Join(events, "; ") + "."
		f.remedy = "Undo that if you can, and check with `tacho compare`."
	}
	return f.saying("%s has been %s slower since %s: %s for a request, where it got %s at the same load. %s",
		modelName(model), f.slowerBy(), since, unit.Number(f.Evidence["after_tok_s"], "tok/s"),
		unit.Number(f.Evidence["before_tok_s"], ""), cause)
}

func modelName(model *summary.Model) string { return cmp.Or(model.Name, "The server") }

// eventsNear gives the nearest few. It allows for a probe that finds a change late, and a note that is
// written beforehand or afterwards.
func eventsNear(s *summary.Summary, m *summary.Machine, model string, gap record.Span) (events []string) {
	const near, most = 2 * time.Hour, 3
	moments := s.MomentsIn(record.Span{From: gap.From.Add(-near), To: gap.To.Add(near)})
	moments = slices.DeleteFunc(moments, func(moment summary.Moment) bool { return !moment.BearsOn(m, model) })
	slices.SortStableFunc(moments, func(a, b summary.Moment) int {
		return cmp.Compare(a.At.Sub(gap.To).Abs(), b.At.Sub(gap.To).Abs())
	})
	for _, moment := range moments[:min(len(moments), most)] {
		events = append(events, Event(moment))
	}
	return events
}

func slowerThanReplica(s *summary.Summary, standing summary.Standing) *Finding {
	f := slowerFinding(standing.Difference, slowed(s, standing.Model))
	f.Upstream = standing.Machine.Name
	var unlike []string
	for _, c := range standing.Machine.Unlike(standing.Other, standing.Model.Name) {
		if c.Key != record.TraitFingerprint {
			unlike = append(unlike, fmt.Sprintf("%s is %s, not %s", c.Key, c.To, c.From))
		}
	}
	f.remedy = "tacho knows of no difference. " +
		"Compare their flags, and look for another program on its GPU or a lower clock."
	if len(unlike) > 0 {
		f.remedy = "Its " + strings.Join(unlike, "; ") + ". Make them the same, and check with `tacho compare`."
	}
	return f.saying("%s: %s is %s slower than on %s: %s for a request, against %s at the same load.",
		standing.Machine.Name, modelName(standing.Model), f.slowerBy(), standing.Other.Name,
		unit.Number(f.Evidence["after_tok_s"], "tok/s"), unit.Number(f.Evidence["before_tok_s"], ""))
}
