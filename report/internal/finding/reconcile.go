package finding

import (
	"slices"

	"tacho/report/internal/summary"
	"tacho/store/record"
)

// Each rule judges by itself. This is the one place that sees them all, so that a report never pulls two ways.

type findings []*Finding

// on returns those of an upstream that are of any of the kinds.
func (all findings) on(upstream string, kinds ...string) findings {
	return slices.DeleteFunc(slices.Clone(all), func(f *Finding) bool {
		return f.Upstream != upstream || !slices.Contains(kinds, f.Kind)
	})
}

// failedWith returns an upstream's findings of requests that failed so.
func (all findings) failedWith(upstream string, kind record.ErrorKind) findings {
	return slices.DeleteFunc(all.on(upstream, "failing_requests"), func(f *Finding) bool {
		return f.Requests.Query.Error != kind
	})
}

// reconcile drops the findings that others explain or contradict, and amends the advice of the rest.
func reconcile(s *summary.Summary, all findings) (kept findings) {
	// Presets can be thousands, and only these bear on their advice.
	bearing := []string{
		"saturated", "stalled", "failing_requests", "runaway", "slower", "prefix_broken", "cache_missed",
	}
	others := slices.DeleteFunc(slices.Clone(all), func(f *Finding) bool { return !slices.Contains(bearing, f.Kind) })
	for _, f := range all {
		if !others.overrule(f, s.Machine(f.Upstream)) {
			others.amend(f, s.Machine(f.Upstream))
			kept = append(kept, f)
		}
	}
	return kept
}

func (all findings) overrule(f *Finding, m *summary.Machine) bool {
	switch f.Kind {
	case "low_utilization":
		// A server that fails, hangs or queues generates little, and that is no room.
		return len(all.on(f.Upstream, "saturated", "stalled", "failing_requests")) > 0
	case "sequential_client":
		return len(all.on(f.Upstream, "saturated")) > 0 || len(all.failedWith(f.Upstream, record.RateLimited)) > 0
	case "failing_requests":
		return mostlyAmong(f, m.Stalls.Arrived())
	case "wasted_generation":
		// They left because they were kept waiting, which a longer timeout would only hide.
		kept := m.Stalls.Arrived()
		if len(all.on(f.Upstream, "saturated")) > 0 {
			kept = append(kept, m.Queue.Incidents.Arrived()...)
		}
		return mostlyAmong(f, kept.Without(record.StartedAtOnce))
	}
	return false
}

// mostlyAmong reports whether set holds most of the finding's requests.
func mostlyAmong(f *Finding, set summary.Set) bool {
	return 4*set.Where(f.Requests.Query.Admits).Count() >= 3*f.Requests.N
}

// follows reports whether f went on after the other had begun. One with no time of its own was always so.
func (f *Finding) follows(other *Finding) bool {
	return f.Span == nil || other.Span == nil || f.Span.To.After(other.Span.From)
}

// rereadsInQueue reports whether a quarter of the requests that met a queue had their prompts read again.
func (all findings) rereadsInQueue(m *summary.Machine) bool {
	arrived := m.Queue.Incidents.Arrived()
	var reread int64
	for _, f := range all.on(m.Name, "prefix_broken", "cache_missed") {
		reread += arrived.Where(f.Requests.Query.Admits).Count()
	}
	return reread > 0 && 4*reread >= arrived.Count()
}

func (all findings) amend(f *Finding, m *summary.Machine) {
	short := len(all.failedWith(f.Upstream, record.OutOfMemory)) > 0
	if short && f.withoutMemory != "" {
		f.remedy = f.withoutMemory
	}
	overflows := f.Kind == "failing_requests" && f.Requests.Query.Error == record.ContextOverflow
	sameClient := func(other *Finding) bool { return other.Client == f.Client }
	samePreset := func(other *Finding) bool { return other.Preset == f.Preset }
	overflowing := all.failedWith(f.Upstream, record.ContextOverflow)
	switch {
	case short && (overflows || f.Kind == "context_full" || f.Kind == "prompt_trimmed"):
		f.caveat = "But the server has run out of memory, so leave the window as it is."
	case f.Kind == "cap_too_tight" && slices.ContainsFunc(overflowing, sameClient):
		f.caveat = "But first mend this client's requests that overflow the window, or more will."
	case f.Kind == "cap_too_tight" && slices.ContainsFunc(all.on(f.Upstream, "runaway"), samePreset):
		f.caveat = "But first rule out its runaways."
	case f.Kind == "saturated" && slices.ContainsFunc(all.on(f.Upstream, "slower"), f.follows):
		f.caveat = "But first mend the slowdown, as a slower server fills sooner."
	case f.Kind == "saturated" && all.rereadsInQueue(m):
		f.caveat = "But first stop the rereading of prompts, as much of the queue was requests that are read again."
	case f.Kind == "low_utilization":
		queuesElsewhere := func(other *Finding) bool {
			return other.Kind == "saturated" && !slices.Contains(m.Energy.SharedWith, other.Upstream)
		}
		if i := slices.IndexFunc(all, queuesElsewhere); i >= 0 {
			f.remedy = "It could take some of the load that queues on " + all[i].Upstream + "."
		}
	}
}
