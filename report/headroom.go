package report

import "tacho/report/internal/summary"

// Overruling returns the finding that a report's headroom on an upstream gives way to, or nil. A replay
// of one hour knows nothing of another hour's queue, or of a fault.
func Overruling(findings []Finding, upstream string) *Finding {
	for _, kind := range []string{"saturated", "stalled", "failing_requests"} {
		for i := range findings {
			if f := &findings[i]; f.Kind == kind && (f.Upstream == "" || string(f.Upstream) == upstream) {
				return f
			}
		}
	}
	return nil
}

// newHeadroom promises no room beside such a finding. A scale under 1 promises none, and so it stays.
func newHeadroom(outlook *summary.Outlook, findings []Finding) Outlook {
	o := newOutlook(outlook, Question{})
	overruling := Overruling(findings, o.Upstream)
	if overruling == nil || o.MaxScale.V < 1 {
		return o
	}
	o.OverruledBy = overruling.Kind
	o.MaxScale = Figure{}
	o.MaxScaleLow = Figure{}
	o.MaxScaleHigh = Figure{}
	o.MaxScaleExtrapolated = false
	o.LimitedBy = ""
	return o
}
