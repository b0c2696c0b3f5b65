package summary

import (
	"cmp"
	"context"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

const (
	// MinFailures is more than a stray few.
	MinFailures = 5
	// manyFailures are more than chance or a short restart explains.
	manyFailures = 3 * MinFailures
)

// A failureRun is the failures of one client, or of all, that followed each other closely.
type failureRun struct {
	// client is empty for all, and [record.Unnamed] for the one without a name.
	client string
	rollup.Failures
}

// longestPause follows the run's own rhythm, so that a stray failure does not prolong a burst.
func (run *failureRun) longestPause() int64 {
	const shortest, longest = 2 * minute, 30 * minute
	if run.Failed < MinFailures {
		return longest
	}
	return min(max(10*run.Length()/run.Failed, shortest), longest)
}

type failureSigns struct {
	runs   []*failureRun
	latest map[string]*failureRun
}

func (r *reader) addFailures(m *Machine, l *rollup.Load) {
	signs := &m.failures
	for _, f := range l.Failures {
		var client string
		if f.Caller != nil {
			client = cmp.Or(r.namer.nameOf(&record.Kind{Upstream: m.Name, Caller: *f.Caller}), record.Unnamed)
		}
		run := signs.latest[client]
		if run == nil || f.From-run.To > run.longestPause() {
			run = &failureRun{client: client, Failures: rollup.Failures{Interval: f.Interval}}
			signs.latest[client] = run
		}
		if run.Failed < MinFailures && run.Failed+f.Failed >= MinFailures {
			signs.runs = append(signs.runs, run)
		}
		run.From = min(run.From, f.From)
		run.To = max(run.To, f.To)
		run.Until = max(run.Until, f.Until)
		run.Failed += f.Failed
		run.Requests += f.Requests
	}
}

// Failed returns the requests that were rejected or failed.
func (set Set) Failed() Set { return set.WithAny(record.Refused | record.Broken) }

// FailsOften reports whether more than a stray few failed, at a rate that is surely above least.
func (set Set) FailsOften(least float64) bool {
	return failsOften(set.Failed().Count(), set.Count(), least)
}

func failsOften(failed, requests int64, least float64) bool {
	low, _ := Wilson(failed, requests)
	return failed >= MinFailures && low.V >= least
}

// badStretch asks more of few failures, as some stretch of a week holds a few by chance.
func badStretch(failed, requests int64) bool {
	if failed < manyFailures {
		return failsOften(failed, requests, 0.1)
	}
	return failsOften(failed, requests, 0.05)
}

// LastingFailures are the machine's incidents of failing, less a few short restarts that cost next to nothing.
func (m *Machine) LastingFailures() Incidents {
	const longestRestart, fewRestarts, slightShare = 4 * minute, 3, 0.005
	var lasting Incidents
	var lost int64
	for _, in := range m.Failures {
		failed := in.arrived.Failed()
		unreachable := failed.Where(func(k *record.Kind) bool { return k.Error == record.Unreachable })
		down := 2*unreachable.Count() >= failed.Count() && 3*failed.Count() >= 2*in.arrived.Count()
		if down && in.Span.Length() <= longestRestart && failed.GroupBy(Client)[0].Count() < manyFailures {
			lost += failed.Count()
		} else {
			lasting = append(lasting, in)
		}
	}
	if len(m.Failures)-len(lasting) > fewRestarts || Ratio(lost, m.Requests.Count()).V > slightShare {
		return m.Failures
	}
	return lasting
}

// maxFailureRuns bounds a report's work. The smallest beyond are no incidents, but still count over the period.
const maxFailureRuns = 100

// likelyRuns leaves out those that would be no incident even if their client had sent a quarter less than its
// usual share of the requests then. On a busy server, chance alone makes many runs.
func (m *Machine) likelyRuns() []*failureRun {
	shares := map[string]float64{"": 1}
	all := float64(m.Requests.Count())
	for _, c := range m.Requests {
		shares[cmp.Or(c.Kind.Client, record.Unnamed)] += float64(c.Requests) / all
	}
	return slices.DeleteFunc(m.failures.runs, func(run *failureRun) bool {
		requests, _ := m.arrivals.during(run.Interval)
		return !badStretch(run.Failed, max(int64(shares[run.client]*requests*3/4), run.Failed))
	})
}

func (r *reader) findFailures(ctx context.Context, m *Machine) error {
	runs := m.likelyRuns()
	// What all suffered is one incident, so that comes first.
	slices.SortStableFunc(runs, func(a, b *failureRun) int {
		return cmp.Or(cmp.Compare(b.Failed, a.Failed), cmp.Compare(a.client, b.client))
	})
	var general interval.Set
	var rowsRead float64
	for _, run := range runs[:min(len(runs), maxFailureRuns)] {
		if general.Overlap(run.Interval) > 0 && run.client != "" {
			continue
		}
		if rowsRead > maxRowsRead {
			break
		}
		_, rows := m.arrivals.during(run.Interval)
		rowsRead += rows
		in, err := r.failuresIn(ctx, m, run)
		if err != nil {
			return err
		}
		if in == nil {
			continue
		}
		if run.client == "" {
			general = general.Add(run.Interval)
			covered := func(own *Incident) bool { return general.Overlap(own.Span) > 0 }
			m.Failures = slices.DeleteFunc(m.Failures, covered)
		}
		m.Failures = append(m.Failures, in)
	}
	slices.SortFunc(m.Failures, func(a, b *Incident) int { return cmp.Compare(a.Span.From, b.Span.From) })
	return nil
}

// failuresIn returns nil if the run is no incident.
func (r *reader) failuresIn(ctx context.Context, m *Machine, run *failureRun) (*Incident, error) {
	stretches := interval.Set{wholeSeconds(run.Interval)}
	arrived, err := r.arrivedIn(ctx, m, stretches)
	if err != nil {
		return nil, err
	}
	if run.client != "" {
		arrived = arrived.Where((&record.Query{Client: run.client}).Admits)
	}
	if !badStretch(arrived.Failed().Count(), arrived.Count()) {
		return nil, nil
	}
	span := interval.Interval{From: run.From, To: max(run.To, run.Until)}
	in := &Incident{Kind: Failing, Upstream: m.Name, Span: span, stretches: stretches, arrived: arrived}
	in.Requests = r.Claim(arrived, func(q *record.Query) {
		q.Upstream = m.Name
		q.Client = cmp.Or(q.Client, run.client)
		q.Production = true
		q.Show = record.ShowFailed
		q.During = &record.Stretches{stretches[0].Span()}
	})
	return in, nil
}
