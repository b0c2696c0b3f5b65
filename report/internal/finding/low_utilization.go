package finding

import (
	"strings"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
)

// roomyHour is the most that the busiest hour may use of hardware that could be halved. Requests
// come unevenly, so they queue well before an hour is full.
const roomyHour = 0.3

func lowUtilization(s *summary.Summary, m *summary.Machine) *Finding {
	// A report made while serving trails the last heartbeat by a few seconds.
	const aDay = 24*3600 - 60
	use := &m.Use
	if !use.Real.Known || use.Real.V >= 0.1 || m.Observed.Seconds() < aDay {
		return nil
	}
	e := Evidence{
		"real":            figure.Share(use.Real),
		"effective_tok_s": figure.Round(use.TokS),
		"gpu_util":        figure.Share(m.Energy.Util),
	}
	used := unit.About(use.Estimated, unit.Percent(e["real"]))
	if use.RealIsUpperBound {
		used = "at most " + used
	}
	var driver string
	if m.Energy.Util.Known {
		driver = "; the driver shows " + unit.Percent(e["gpu_util"])
	}
	f := Finding{Severity: Low, Evidence: e, remedy: "There is room for more work, a larger model or smaller hardware."}
	if others := m.Energy.SharedWith; len(others) > 0 {
		f.caveat = "But it shares a GPU with " + strings.Join(others, ", ") + ", whose work is not in this figure."
	}
	var busiest string
	if peak := m.Busiest; peak.Hour.Length() > 0 {
		e["busiest_hour"] = figure.Share(peak.Use)
		busiest = ", and " + unit.Percent(e["busiest_hour"]) + " in its busiest hour"
		if peak.Use.V >= roomyHour {
			busiest += ", " + between(peak.Hour, s.Zone)
			f.remedy = "There is room for more work at other times only."
		}
	}
	return f.saying("The server generated %s of what it could over %s%s%s.",
		used, unit.Duration(m.Observed.Seconds()), busiest, driver)
}
