// Package finding says what is worth changing. Each kind has a file of its own, and is
// a pure function of a summary.
//
// A finding about requests is a claim about a set of them, which one query both counts and lists.
package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// A Finding is something worth changing, with its evidence.
type Finding struct {
	Kind             string
	Severity         Severity
	Upstream, Client string
	// Preset is nil unless it is about one.
	Preset   *summary.Preset
	Evidence Evidence
	Message  string
	// Requests is nil for a finding that counts none.
	Requests *summary.Claim
	// Span is its latest incident, or nil if it has no time of its own.
	Span *record.Span
	// Harm is how many requests it spoilt. One that waited counts in part.
	Harm float64

	// These end the message, once the findings are reconciled. withoutMemory replaces the
	// remedy on a server that has none to spare.
	remedy, withoutMemory, caveat string
}

// Evidence are a finding's figures by name, as its message shows them.
type Evidence = map[string]figure.Figure

// A Severity says how soon a finding should be acted on. [tacho/report.Severity] describes each.
type Severity string

// The severities.
const (
	High   Severity = "high"
	Medium Severity = "medium"
	Low    Severity = "low"
)

// A rule looks for one kind of finding.
type rule struct {
	kind string
	find func(*summary.Summary) []*Finding
	// spoils is set if each request of a high finding got a damaged answer. Other rules set their own harm.
	spoils bool
}

// rules are in order of importance, which decides between findings of equal harm.
func rules() []rule {
	return []rule{
		{kind: "stalled", find: eachMachine(stalled)},
		{kind: "failing_requests", find: onMachines(failingRequests)},
		{kind: "cap_too_tight", find: eachPreset(capTooTight), spoils: true},
		{kind: "cut_while_thinking", find: eachPreset(cutWhileThinking), spoils: true},
		{kind: "prompt_trimmed", find: eachPreset(promptTrimmed), spoils: true},
		{kind: "context_full", find: eachPreset(contextFull), spoils: true},
		{kind: "saturated", find: eachMachine(saturated)},
		{kind: "runaway", find: eachPreset(runaway), spoils: true},
		{kind: "prefix_broken", find: onMachines(prefixBroken)},
		{kind: "cache_missed", find: eachMachine(cacheMissed)},
		{kind: "slower", find: slower},
		{kind: "cold_starts", find: onMachines(coldStarts)},
		{kind: "sequential_client", find: sequentialClients},
		{kind: "new_combination", find: newCombinations},
		{kind: "no_cap", find: eachPreset(noCap)},
		{kind: "cap_ignored", find: eachPreset(capIgnored)},
		{kind: "wasted_generation", find: eachMachine(wastedGeneration)},
		{kind: "bypass_traffic", find: eachMachine(bypassTraffic)},
		{kind: "low_utilization", find: eachMachine(lowUtilization)},
	}
}

// Kinds lists the kinds of finding.
func Kinds() (kinds []string) {
	for _, r := range rules() {
		kinds = append(kinds, r.kind)
	}
	return kinds
}

// All returns the findings by severity, and then by what people suffered.
func All(s *summary.Summary) []*Finding {
	var all []*Finding
	for _, rule := range rules() {
		found := rule.find(s)
		for _, f := range found {
			f.Kind = rule.kind
			if rule.spoils && f.Severity == High {
				f.Harm = float64(f.size())
			}
		}
		slices.SortFunc(found, func(a, b *Finding) int {
			return cmp.Or(cmp.Compare(b.size(), a.size()), cmp.Compare(a.Message, b.Message))
		})
		all = append(all, found...)
	}
	all = reconcile(s, all)
	for _, f := range all {
		sentences := []string{f.Message, f.remedy, f.caveat}
		sentences = slices.DeleteFunc(sentences, func(text string) bool { return text == "" })
		f.Message = strings.Join(sentences, " ")
	}
	order := []Severity{High, Medium, Low}
	slices.SortStableFunc(all, func(a, b *Finding) int {
		return cmp.Or(slices.Index(order, a.Severity)-slices.Index(order, b.Severity), cmp.Compare(b.Harm, a.Harm))
	})
	return all
}

func (f *Finding) size() int64 {
	if f.Requests == nil {
		return 0
	}
	return f.Requests.N
}

// eachPreset judges only the settings now in use, and only of a client that can be named.
func eachPreset(judge func(*summary.Preset) *Finding) func(*summary.Summary) []*Finding {
	return func(s *summary.Summary) (found []*Finding) {
		for _, p := range s.Presets {
			if p.Test || p.Replaced || p.Client == record.Others {
				continue
			}
			if f := judge(p); f != nil {
				f.Upstream = p.Upstream
				f.Client = p.Sender
				f.Preset = p
				f.Message = p.Label + ": " + f.Message
				found = append(found, f)
			}
		}
		return found
	}
}

func eachMachine(judge func(*summary.Summary, *summary.Machine) *Finding) func(*summary.Summary) []*Finding {
	return onMachines(func(s *summary.Summary, m *summary.Machine) []*Finding {
		if f := judge(s, m); f != nil {
			return []*Finding{f}
		}
		return nil
	})
}

// onMachines is eachMachine for a rule that may find several on one.
func onMachines(judge func(*summary.Summary, *summary.Machine) []*Finding) func(*summary.Summary) []*Finding {
	return func(s *summary.Summary) (found []*Finding) {
		for _, m := range s.Machines {
			for _, f := range judge(s, m) {
				f.Upstream = m.Name
				if len(s.Machines) > 1 {
					f.Message = m.Name + ": " + f.Message
				}
				found = append(found, f)
			}
		}
		return found
	}
}

// saying gives f its message.
func (f Finding) saying(format string, args ...any) *Finding {
	f.Message = fmt.Sprintf(format, args...)
	return &f
}

// share is part ÷ whole, rounded.
func share[T int64 | float64](part, whole T) figure.Figure {
	return figure.Share(summary.Ratio(part, whole))
}
