package finding

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
)

func lowUtilization(_ *summary.Summary, m *summary.Machine) *Finding {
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
		driver = ", though the driver shows " + unit.Percent(e["gpu_util"])
	}
	return Finding{Severity: Low, Evidence: e}.saying(
		"The server generated %s of what it could over %s%s. "+
			"There is room for more work, a larger model or smaller hardware.",
		used, unit.Duration(m.Observed.Seconds()), driver)
}
