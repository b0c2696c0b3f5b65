package report

import (
	"slices"

	"tacho/report/internal/summary"
)

// An expense is what some upstreams cost in their observed time. It is divided by the time that they worked.
type expense struct {
	upstreams   []string
	ownTime     int64
	hardware    float64
	electricity summary.Value
}

type expenses struct {
	list []expense
	// complete is set if every upstream has a monthly cost: its own, or the one for all the rest together.
	// That one cannot be divided, so it says nothing of an upstream that a filter has picked from several,
	// nor of the hosts that are left when one is silent.
	complete bool
}

func expensesOf(s *summary.Summary, opts *Options, hosts []Host) expenses {
	whole := !s.PicksUpstream() && !slices.ContainsFunc(hosts, func(h Host) bool { return h.Silent })
	all := expenses{complete: len(s.Machines) > 0}
	var shared expense
	for _, m := range s.Machines {
		own := expense{
			upstreams:   []string{m.Name},
			ownTime:     m.Requests.OwnTime(),
			electricity: energyCost(m.Energy.OwnJoules, opts.ElectricityPrice),
		}
		if monthly := opts.upstream(m.Name).MonthlyCost; monthly > 0 {
			own.hardware = monthly * m.Observed.Seconds() / month
		} else {
			all.complete = all.complete && opts.MonthlyCost > 0 && whole
			shared.upstreams = append(shared.upstreams, m.Name)
			shared.ownTime += own.ownTime
			shared.hardware = max(shared.hardware, opts.MonthlyCost*m.Observed.Seconds()/month)
		}
		all.list = append(all.list, own)
	}
	all.list = append(all.list, shared)
	return all
}

// sum adds up a share of each.
func (all expenses) sum(share func(*expense) float64) (hardware, electricity summary.Value) {
	hardware.Known = all.complete
	for i := range all.list {
		e := &all.list[i]
		part := share(e)
		hardware.V += part * e.hardware
		summary.AddKnown(&electricity, summary.Value{V: part * e.electricity.V, Known: e.electricity.Known})
	}
	return hardware, electricity
}

// partOf is what falls to requests that took so much of each upstream's time.
func (all expenses) partOf(ownTimes map[string]int64) (hardware, electricity summary.Value) {
	return all.sum(func(e *expense) float64 {
		var taken int64
		for _, upstream := range e.upstreams {
			taken += ownTimes[upstream]
		}
		return summary.Ratio(taken, e.ownTime).V
	})
}
