package finding

import (
	"fmt"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

func stalled(s *summary.Summary, m *summary.Machine) *Finding {
	if len(m.Stalls) == 0 {
		return nil
	}
	held := s.Held(m.Stalls...)
	lost := held.Set.WithAny(record.Abandoned | record.Broken)
	seconds := m.Stalls.Time().Seconds()
	f := Finding{Severity: High, Span: latest(m.Stalls), Harm: float64(held.N)}
	f.remedy = flagsOf(m.RuntimeOf(held.Set)).watchdog
	f.Evidence = Evidence{
		"requests":          figure.Exactly(held.N),
		"given_up":          figure.Exactly(lost.Count()),
		"incidents":         figure.Exactly(int64(len(m.Stalls))),
		"stalled_s":         figure.Of(seconds),
		"median_latency_ms": figure.Round(held.Set.Latency().Median()),
	}
	var who string
	if len(held.Set) > 0 {
		f.Requests = held
		who = fmt.Sprintf(" %s %s arrived meanwhile", unit.Of(held.N, "request"), mostlyFrom(held.Set))
		if len(lost) > 0 {
			who += fmt.Sprintf("; %s never got an answer", unit.Count(lost.Count()))
		}
		who += "."
	}
	return f.saying(
		"The server generated nothing for %s, %s, though requests were in flight.%s Its engine probably hung.",
		unit.Duration(seconds), when(m.Stalls, s.Zone), who)
}
