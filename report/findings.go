package report

import (
	"slices"

	"tacho/internal/querystring"
	"tacho/report/internal/finding"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// A Finding is something worth changing, with its evidence.
type Finding struct {
	Kind     string            `json:"kind"`
	Severity Severity          `json:"severity"`
	Upstream Name              `json:"upstream"`
	Client   Name              `json:"client"`
	PresetID Name              `json:"preset_id"`
	Evidence map[string]Figure `json:"evidence"`
	Message  string            `json:"message"`
	// Reason is why an ignored finding is ignored.
	Reason string `json:"reason,omitempty"`

	// Requests is how many it counts, and RequestsQuery the query string with which
	// /api/requests lists just those. A finding that counts none has neither.
	Requests      int64  `json:"requests,omitempty"`
	RequestsQuery string `json:"requests_query,omitempty"`
	// Span runs from the start of its latest incident to the last evidence, if it has a time.
	Span *record.Span `json:"span,omitempty"`
}

// A Severity says how soon a finding should be acted on.
type Severity string

// The severities.
const (
	// High: answers are being damaged, or made to wait.
	High Severity = "high"
	// Medium: time or hardware is wasted, or damage is near.
	Medium Severity = "medium"
	// Low: worth knowing.
	Low Severity = "low"
)

// An Ignore silences the findings that match all of its non-empty conditions.
type Ignore struct {
	Kind, Upstream, Client string
	// Preset is a preset's id or name.
	Preset string
	Reason string
}

// MinAnswers is the fewest that most findings, and a suggested cap, are judged on.
const MinAnswers = summary.MinAnswers

// Kinds lists the kinds of finding.
func Kinds() []string { return finding.Kinds() }

func newFindings(found []*finding.Finding, ignores []Ignore) (raised, ignored []Finding) {
	raised, ignored = []Finding{}, []Finding{}
	for _, f := range found {
		out := newFinding(f)
		if i := slices.IndexFunc(ignores, func(ig Ignore) bool { return ig.matches(f) }); i >= 0 {
			out.Reason = ignores[i].Reason
			ignored = append(ignored, out)
		} else {
			raised = append(raised, out)
		}
	}
	return raised, ignored
}

func newFinding(f *finding.Finding) Finding {
	out := Finding{
		Kind:     f.Kind,
		Severity: Severity(f.Severity),
		Upstream: Name(f.Upstream),
		Client:   Name(f.Client),
		Evidence: f.Evidence,
		Message:  f.Message,
		Span:     f.Span,
	}
	if f.Preset != nil {
		out.PresetID = Name(f.Preset.ID)
	}
	if f.Requests != nil {
		out.Requests = f.Requests.N
		out.RequestsQuery = querystring.Encode(&f.Requests.Query, string(out.PresetID)).Encode()
	}
	return out
}

func claimsOf(found []*finding.Finding, incidents summary.Incidents) (claims []*summary.Claim) {
	for _, f := range found {
		if f.Requests != nil {
			claims = append(claims, f.Requests)
		}
	}
	for _, in := range incidents {
		if in.Requests != nil {
			claims = append(claims, in.Requests)
		}
	}
	return claims
}

func (ig Ignore) matches(f *finding.Finding) bool {
	p := f.Preset
	return ig.Kind == f.Kind &&
		(ig.Upstream == "" || record.SameUpstream(ig.Upstream, f.Upstream)) &&
		(ig.Client == "" || ig.Client == f.Client) &&
		(ig.Preset == "" || p != nil && slices.Contains([]string{p.ID, p.PlainID, p.Name}, ig.Preset))
}
