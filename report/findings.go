package report

import (
	"cmp"
	"fmt"
	"slices"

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

	// requests is how many it concerns, which orders findings of one severity.
	requests int64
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

// A rule looks for one kind of finding. Exactly one of its functions is set, by
// what it judges. Each has a file of its own.
type rule struct {
	kind     string
	preset   func(*dataset, *Preset) *Finding
	upstream func(*dataset, *Utilization) *Finding
	report   func(*dataset, *Report) []Finding
}

// rules are in order of importance.
func rules() []rule {
	return []rule{
		{kind: "cap_too_tight", preset: capTooTight},
		{kind: "cut_while_thinking", preset: cutWhileThinking},
		{kind: "prompt_trimmed", preset: promptTrimmed},
		{kind: "context_full", preset: contextFull},
		{kind: "saturated", upstream: saturated},
		{kind: "runaway", preset: runaway},
		{kind: "sequential_client", report: sequentialClients},
		{kind: "new_combination", report: newCombinations},
		{kind: "no_cap", preset: noCap},
		{kind: "cap_ignored", preset: capWasIgnored},
		{kind: "wasted_generation", upstream: wastedGeneration},
		{kind: "bypass_traffic", upstream: bypassTraffic},
		{kind: "low_utilization", upstream: lowUtilization},
	}
}

// Kinds lists the kinds of finding.
func Kinds() (kinds []string) {
	for _, r := range rules() {
		kinds = append(kinds, r.kind)
	}
	return kinds
}

func (rule rule) apply(d *dataset, r *Report) (found []Finding) {
	if rule.report != nil {
		return rule.report(d, r)
	}
	for i := 0; rule.preset != nil && i < len(r.Presets); i++ {
		// Only the settings now in use are judged.
		if p := &r.Presets[i]; !p.Test && !p.Replaced {
			if f := rule.preset(d, p); f != nil {
				f.Upstream, f.Client, f.PresetID = Name(p.Upstream), Name(p.Client), Name(p.ID)
				f.Message = p.Label + ": " + f.Message
				found = append(found, *f)
			}
		}
	}
	for i := 0; rule.upstream != nil && i < len(r.Utilization); i++ {
		if f := rule.upstream(d, &r.Utilization[i]); f != nil {
			if f.Upstream = Name(r.Utilization[i].Upstream); len(r.Utilization) > 1 {
				f.Message = string(f.Upstream) + ": " + f.Message
			}
			found = append(found, *f)
		}
	}
	return found
}

// findings returns the most important first.
func (d *dataset) findings(r *Report) (raised, ignored []Finding) {
	raised, ignored = []Finding{}, []Finding{}
	for _, rule := range rules() {
		found := rule.apply(d, r)
		slices.SortFunc(found, func(a, b Finding) int {
			return cmp.Or(cmp.Compare(b.requests, a.requests), cmp.Compare(a.Message, b.Message))
		})
		for _, f := range found {
			f.Kind = rule.kind
			if i := slices.IndexFunc(d.opts.Ignore, func(ig Ignore) bool { return ig.matches(&f, r) }); i >= 0 {
				f.Reason = d.opts.Ignore[i].Reason
				ignored = append(ignored, f)
			} else {
				raised = append(raised, f)
			}
		}
	}
	order := []Severity{High, Medium, Low}
	slices.SortStableFunc(raised, func(a, b Finding) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
	return raised, ignored
}

func (ig Ignore) matches(f *Finding, r *Report) bool {
	is := func(want string, got Name) bool { return want == "" || want == string(got) }
	if ig.Kind != f.Kind || ig.Upstream != "" && !record.SameUpstream(ig.Upstream, string(f.Upstream)) || !is(ig.Client, f.Client) {
		return false
	}
	p := r.Preset(string(f.PresetID))
	return is(ig.Preset, f.PresetID) || p != nil && ig.Preset == p.Name
}

// evidence are a finding's figures, by name.
type evidence = map[string]Figure

func exactly(n int64) Figure { return Figure{V: float64(n), Known: true} }

func finding(severity Severity, requests int64, e evidence, format string, args ...any) *Finding {
	return &Finding{Severity: severity, Evidence: e, Message: fmt.Sprintf(format, args...), requests: requests}
}

// production reports whether s is one of the requests that findings are about.
func production(s *sample) bool { return s.is(isSelected) && !s.is(isTest) }
