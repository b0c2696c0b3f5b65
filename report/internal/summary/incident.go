package summary

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// An Incident is a stretch of time in which something was wrong on one machine.
type Incident struct {
	Kind     IncidentKind
	Upstream string
	// Span reaches to the last evidence of it.
	Span interval.Interval
	// Requests are those that suffered and pass the filter. It is nil where none was recorded.
	Requests *Claim
	// Lost is how many requests could not be stored.
	Lost int64

	// stretches are the parts of Span in which those arrived, in whole seconds.
	stretches interval.Set
	// arrived are all the production requests that arrived then.
	arrived Set
}

// An IncidentKind is what was wrong.
type IncidentKind string

// The kinds of incident.
const (
	Queueing     IncidentKind = "queueing"
	Failing      IncidentKind = "failing"
	Stalling     IncidentKind = "stalling"
	NotRecording IncidentKind = "not_recording"
)

// Incidents are of one kind and one machine, in order.
type Incidents []*Incident

// minQueue is the shortest that is listed. Any busy server has moments.
const minQueue = 5 * second

// Incidents lists those that bear on the filter's requests, the earliest first.
func (s *Summary) Incidents() (all Incidents) {
	for _, m := range s.Machines {
		brief := func(in *Incident) bool { return in.Span.Length() < minQueue }
		queues := slices.DeleteFunc(m.Queue.Incidents.Felt(), brief)
		all = slices.Concat(all, queues, m.Failures.Felt(), m.Stalls, m.outages(s))
	}
	for _, in := range all {
		if in.Requests != nil {
			s.corrected(in.Requests)
		}
	}
	slices.SortStableFunc(all, func(a, b *Incident) int { return cmp.Compare(a.Span.From, b.Span.From) })
	return all
}

// Felt leaves out those from which no request that passes the filter suffered.
func (all Incidents) Felt() Incidents {
	return slices.DeleteFunc(slices.Clone(all), func(in *Incident) bool { return in.Requests.N == 0 })
}

// Time is when they were going on.
func (all Incidents) Time() (during interval.Set) {
	for _, in := range all {
		during = during.Add(in.Span)
	}
	return during
}

// Arrived are all the production requests that arrived during them, whatever the filter's client, user and model.
func (all Incidents) Arrived() (set Set) {
	for _, in := range all {
		set = append(set, in.arrived...)
	}
	return set
}

// Held returns those that arrived during some of a machine's incidents, and did not start at once.
func (s *Summary) Held(incidents ...*Incident) *Claim {
	var during record.Stretches
	for _, in := range incidents {
		for _, stretch := range in.stretches {
			during = append(during, stretch.Span())
		}
	}
	return s.Claim(Incidents(incidents).Arrived(), func(q *record.Query) {
		q.Upstream = incidents[0].Upstream
		q.Production = true
		q.Show = record.ShowHeld
		q.During = &during
	})
}

const (
	second = int64(time.Second / time.Microsecond)
	minute = 60 * second
)

// wholeSeconds widens v, which keeps a link to it short.
func wholeSeconds(v interval.Interval) interval.Interval {
	return interval.Interval{From: interval.Floor(v.From, second), To: interval.Floor(v.To-1, second) + second}
}

// findIncidents goes back to the stretches that the loads point to, for the requests that arrived in them.
func (r *reader) findIncidents(ctx context.Context, m *Machine) error {
	if err := r.findStalls(ctx, m); err != nil {
		return err
	}
	if err := r.findQueues(ctx, m); err != nil {
		return err
	}
	return r.findFailures(ctx, m)
}

// arrivedIn returns the production requests that arrived at a machine in some stretches.
func (r *reader) arrivedIn(ctx context.Context, m *Machine, stretches interval.Set) (Set, error) {
	var opts rollup.Options
	if r.Filtered() {
		opts.Filter = &r.Filter
	}
	merger := rollup.Merger{Filter: opts.Filter}
	add := func(piece *rollup.Rollup) error {
		r.Crowded = r.Crowded || piece.Crowded
		cells := &rollup.Rollup{Cells: Set(piece.Cells).Where(m.serves)}
		for _, c := range cells.Cells {
			c.Kind.Caller = record.Caller{Client: r.namer.nameOf(&c.Kind)}
			keepSuffering(c)
		}
		merger.Add(cells)
		return ctx.Err()
	}
	period := interval.Of(r.Filter.Span)
	for _, stretch := range stretches.Clip(period) {
		if err := rollup.Walk(ctx, m.source, stretch.Span(), opts, add); err != nil {
			return nil, err
		}
	}
	return merger.Result(period).Cells, nil
}

// serves reports whether requests of that kind are the machine's production traffic.
func (m *Machine) serves(k *record.Kind) bool {
	return k.Upstream == m.Name && !k.Marks.Has(record.Test)
}

// keepSuffering drops what no incident is told by.
func keepSuffering(c *rollup.Cell) {
	keepLatency(c)
	c.Points = nil
}

// minOutage is the shortest time without recording that is an incident. A restart is shorter.
const minOutage = minute

// outages are the gaps between the times that tacho ran, and the minutes in which it lost records.
func (m *Machine) outages(s *Summary) (all Incidents) {
	add := func(span interval.Interval, lost int64) {
		all = append(all, &Incident{Kind: NotRecording, Upstream: m.Name, Span: span, Lost: lost})
	}
	watched := interval.Union(slices.Concat(m.Observed, m.Calibrating.Clip(interval.Of(s.Filter.Span))))
	for i := 1; i < len(watched) && m.hasUptime; i++ {
		if gap := (interval.Interval{From: watched[i-1].To, To: watched[i].From}); gap.Length() >= minOutage {
			add(gap, 0)
		}
	}
	var latest *Incident
	for _, loss := range s.History.Facts.Losses {
		during := interval.Step(loss.Minute.UnixMicro(), minute)
		switch {
		case loss.Upstream != m.Name:
		case latest != nil && during.From-latest.Span.To <= oneIncident:
			latest.Span.To = during.To
			latest.Lost += loss.Lost
		default:
			add(during, loss.Lost)
			latest = all[len(all)-1]
		}
	}
	return all
}

// oneIncident is the longest pause within one.
const oneIncident = 5 * minute
