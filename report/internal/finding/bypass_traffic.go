package finding

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
)

func bypassTraffic(_ *summary.Summary, m *summary.Machine) *Finding {
	counted := m.Server.Generated
	around := m.Unexplained().V
	if around == 0 || around*20 < float64(counted.V)-around {
		return nil
	}
	seen := m.SeenTokens().V
	e := Evidence{
		"server_tokens":      figure.Exactly(counted.V),
		"seen_tokens":        figure.Exactly(seen),
		"unexplained_tokens": figure.Exactly(int64(around)),
	}
	return Finding{Severity: Medium, Evidence: e}.saying(
		"The server counted %s generated tokens while tacho saw %s, so some traffic goes around tacho "+
			"and the figures here are too low. Point every client at tacho's port.",
		unit.Tokens(counted), unit.Count(seen))
}
