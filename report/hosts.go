package report

import (
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Host is one of several whose records a report covers.
type Host struct {
	Name      string   `json:"name"`
	Upstreams []string `json:"upstreams"`
	// LastHeard is its last heartbeat, or the period's end if that is earlier. It is nil for imports alone.
	LastHeard *time.Time `json:"last_heard"`
	// Silent is set if it has not been heard from since well before the period's end.
	Silent    bool    `json:"silent"`
	ObservedS float64 `json:"observed_s"`
	// Requests and Failed are unknown if nothing is known of it in the period.
	Requests record.Opt[int64] `json:"requests"`
	Failed   record.Opt[int64] `json:"failed"`
	// Latency is that of the requests that succeeded.
	Latency Timing `json:"latency"`

	// Standings are those of the models that it served to requests that pass the filter.
	Standings []Standing `json:"-"`

	silence interval.Interval
}

// A Standing is how one model on one upstream decodes beside its replicas, like for like.
type Standing struct {
	Upstream, Model string
	Rank            Rank
	// Than is the quickest replica's upstream, and Change this one's speed ÷ that one's − 1. They are for RankSlower.
	Than   string
	Change Figure
}

// A Rank is the outcome of setting a replica against the others, or why there is none.
type Rank string

// The ranks.
const (
	RankSlower = Rank(summary.Slower)
	// RankLevel is not far behind the quickest.
	RankLevel   = Rank(summary.Level)
	RankUnclear = Rank(summary.Unclear)
	// RankNoPeer is a model that no other fitted upstream runs on like hardware.
	RankNoPeer = Rank(summary.NoPeer)
	RankNoFit  = Rank(summary.NoFit)
	// RankUnstudied is a model that is not among the [MaxFitted] busiest.
	RankUnstudied Rank = "unstudied"
)

// MaxFitted is how many models a report fits, the busiest first. Each upstream's count apart.
const MaxFitted = summary.MaxFitted

// newHosts is nil for one host's records.
func newHosts(s *summary.Summary) []Host { return describeHosts(s, s.Hosts(time.Now())) }

// newPeers are the hosts or, in one host's records, its upstreams.
func newPeers(s *summary.Summary, hosts []Host) []Host {
	if hosts != nil {
		return hosts
	}
	return describeHosts(s, s.UpstreamsAsHosts())
}

func describeHosts(s *summary.Summary, all []*summary.Host) (hosts []Host) {
	for _, h := range all {
		host := Host{
			Name:      h.Name,
			Upstreams: append([]string{}, h.Upstreams...),
			Silent:    h.Silence.Length() > 0,
			ObservedS: h.Observed.Seconds(),
			Requests:  record.Opt[int64]{V: h.Requests.Count(), Known: h.Watched},
			Failed:    record.Opt[int64]{V: h.Requests.Failed().Count(), Known: h.Watched},
			Latency:   timingOf(summary.Group{Set: h.Requests.Succeeded()}),
			Standings: newStandings(s, h.Upstreams),
			silence:   h.Silence,
		}
		if !h.LastHeard.IsZero() {
			heard := slices.MinFunc([]time.Time{h.LastHeard, s.Filter.Span.To}, time.Time.Compare)
			host.LastHeard = new(heard.UTC())
		}
		hosts = append(hosts, host)
	}
	return hosts
}

func newStandings(s *summary.Summary, upstreams []string) (all []Standing) {
	for _, upstream := range upstreams {
		m := s.Machine(upstream)
		if m == nil {
			continue
		}
		for _, model := range m.Models {
			if s.Concerns(model) {
				all = append(all, newStanding(s, m, model))
			}
		}
	}
	return all
}

func newStanding(s *summary.Summary, m *summary.Machine, model *summary.Model) Standing {
	out := Standing{Upstream: m.Name, Model: model.Name, Rank: RankUnstudied}
	i := slices.IndexFunc(s.Standings, func(st summary.Standing) bool { return st.Model == model })
	if i < 0 {
		return out
	}
	st := &s.Standings[i]
	out.Rank = Rank(st.Rank)
	if out.Rank == RankSlower {
		out.Than = st.Other.Name
		out.Change = figure.Rough(record.Some(st.Change()))
	}
	return out
}

// silenceOf is the time since an upstream's host went silent, if it has.
func (r *Report) silenceOf(upstream string) interval.Interval {
	for _, h := range r.Hosts {
		if slices.Contains(h.Upstreams, upstream) {
			return h.silence
		}
	}
	return interval.Interval{}
}

func (g *gaps) addSilentHosts(r *Report) {
	var silent []string
	for _, h := range r.Hosts {
		if h.Silent {
			silent = append(silent, h.Name+" (since "+unit.Time(*h.LastHeard, r.Zone)+")")
		}
	}
	g.add(len(silent) > 0, "silent_host",
		"The traffic of hosts that have gone silent: %s. That is not counted as idle time. Either `tacho serve` has "+
			"stopped there, or its records have not arrived; its /healthz says which.", someOf(silent, ""))
}
