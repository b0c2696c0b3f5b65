package finding

import (
	"cmp"
	"fmt"
	"slices"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// failingRate is what a client's failures over the whole period must surely exceed.
const failingRate = 0.02

func failureKind(k *record.Kind) string { return string(k.Error) }

// failingRequests gives one finding for each client and kind of error, but one for all whom the server failed alike.
func failingRequests(s *summary.Summary, m *summary.Machine) (found []*Finding) {
	production := m.Requests.Where(s.Filter.Admits).Without(record.Test)
	// These failed often, over the period or for a time.
	var failed summary.Set
	often := map[string]bool{}
	for _, client := range production.GroupBy(summary.Client) {
		if client.FailsOften(failingRate) {
			often[client.Name] = true
			failed = append(failed, client.Failed()...)
		}
	}
	for _, in := range m.LastingFailures() {
		failed = append(failed, in.Requests.Set.Where(func(k *record.Kind) bool { return !often[k.Client] })...)
	}
	for _, kind := range patterns(failed.GroupBy(failureKind)) {
		clients := kind.GroupBy(summary.Client)
		serversFault := 2*kind.With(record.Broken).Count() > kind.Count()
		if len(clients) > 1 && serversFault || clients[0].Count() < summary.MinCases {
			found = append(found, failing(s, m, production, "", record.ErrorKind(kind.Name)))
			continue
		}
		for _, client := range patterns(clients) {
			name := queryName(client.Name)
			if client.Name == record.Others {
				name = ""
			}
			found = append(found, failing(s, m, production, name, record.ErrorKind(kind.Name)))
		}
	}
	return found
}

// patterns leaves out the strays beside the largest group.
func patterns(groups []summary.Group) []summary.Group {
	few := slices.IndexFunc(groups, func(g summary.Group) bool { return g.Count() < summary.MinFailures })
	if few < 0 {
		return groups
	}
	return groups[:max(few, 1)]
}

// failing takes no client for all of them.
func failing(
	s *summary.Summary, m *summary.Machine, production summary.Set, client string, kind record.ErrorKind,
) *Finding {
	failed := s.Claim(production, func(q *record.Query) {
		q.Upstream = m.Name
		q.Client = cmp.Or(client, q.Client)
		q.Production = true
		q.Show = record.ShowFailed
		q.Error = kind
	})
	sent := production.Where((&record.Query{Client: client}).Admits)
	f := Finding{Severity: High, Requests: failed, Harm: float64(failed.N)}
	f.Evidence = Evidence{
		"failed":   figure.Exactly(failed.N),
		"requests": figure.Exactly(sent.Count()),
		"rate":     share(failed.N, sent.Count()),
	}
	if client != "" {
		f.Client = failed.Set.Commonest(summary.Client)
	}
	verb := "failed"
	if 2*failed.Set.With(record.Refused).Count() > failed.Set.Count() {
		verb = "were rejected"
	}
	incidents := slices.DeleteFunc(m.Failures.Felt(), func(in *summary.Incident) bool {
		return len(in.Requests.Set.Where(failed.Query.Admits)) == 0
	})
	starts := failed.Set.Starts()
	times := between(starts, s.Zone)
	f.Span = new(starts.Span())
	during := incidents.Arrived().Where((&record.Query{Client: client}).Admits)
	if hit := during.Where(failed.Query.Admits).Count(); 2*hit > failed.N {
		f.Evidence["rate_then"] = share(hit, during.Count())
		f.Span = latest(incidents)
		times = when(incidents, s.Zone)
		if 2*during.Count() < sent.Count() {
			times = fmt.Sprintf("%s (%s of those sent then)", times, unit.Percent(f.Evidence["rate_then"]))
		}
	}
	f.remedy = failureRemedy(m, failed.Set, kind)
	return f.saying("%s of %s %s %s with %s %s.", unit.Count(failed.N), unit.Of(sent.Count(), "request"),
		mostlyFrom(failed.Set), verb, errorName(string(kind)), times)
}

func errorName(kind string) string {
	if record.ErrorKind(kind) == record.OtherError {
		return `an error of no known kind ("other")`
	}
	return kind
}

func failureRemedy(m *summary.Machine, failed summary.Set, kind record.ErrorKind) string {
	flags := flagsOf(m.RuntimeOf(failed))
	switch kind {
	case record.ContextOverflow:
		return overflowAdvice(m, failed)
	case record.AuthFailed:
		return "The key was wrong or missing. " + flags.checkKey
	case record.RateLimited:
		return "They were turned away as too many. " + flags.turnedAway
	case record.ModelMissing:
		served := "one that it has"
		if len(m.Models) > 0 {
			served = cmp.Or(m.Models[0].Name, served)
		}
		return fmt.Sprintf("The server has no model called %q. Ask for %s, or %s",
			failed.Commonest(summary.Asked), served, flags.addModel)
	case record.OutOfMemory:
		return "The server ran out of memory. " + flags.lessMemory
	case record.Unreachable:
		return "The server was down, or still starting. Find why in its log, and run it under a supervisor."
	}
	if 2*failed.With(record.Refused).Count() > failed.Count() {
		return "tacho keeps no error's text, so it cannot tell why. Read the error in the client's log."
	}
	return "tacho keeps no error's text, so it cannot tell why. Read the server's log for then."
}
