package summary

import (
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
)

// maxSilence is how long a host may go unheard before it counts as silent. A heartbeat comes every
// few seconds, and this leaves room for a restart and for a central store to catch up.
const maxSilence = 2 * time.Minute

// A Host is one of several that a summary covers.
type Host struct {
	record.Host
	// Requests are those that pass the filter.
	Requests Set
	// Observed is the time in which any of its upstreams was watched.
	Observed interval.Set
	// Watched is set if anything is known of it in the period.
	Watched bool
	// Silence is the end of the period, if nothing has been heard of it since. Otherwise it is empty.
	Silence interval.Interval
}

// Hosts lists those with an upstream that passes the filter, as of now. There are none in one host's records.
func (s *Summary) Hosts(now time.Time) (hosts []*Host) {
	period := interval.Of(s.Filter.Span)
	end := min(period.To, now.UnixMicro())
	for _, known := range s.History.Facts.Hosts {
		if s.Filter.Upstream != "" && !slices.Contains(known.Upstreams, s.Filter.Upstream) {
			continue
		}
		h := s.hostOf(known)
		if heard := known.LastHeard; !heard.IsZero() && heard.Add(maxSilence).UnixMicro() < end {
			h.Silence = interval.Interval{From: max(heard.UnixMicro(), period.From), To: period.To}
		}
		hosts = append(hosts, h)
	}
	return hosts
}

// UpstreamsAsHosts takes each upstream for a host of its own, which has no heartbeat.
func (s *Summary) UpstreamsAsHosts() (hosts []*Host) {
	for _, m := range s.Machines {
		hosts = append(hosts, s.hostOf(record.Host{Name: m.Name, Upstreams: []string{m.Name}}))
	}
	return hosts
}

func (s *Summary) hostOf(known record.Host) *Host {
	h := &Host{Host: known}
	for _, name := range known.Upstreams {
		if m := s.Machine(name); m != nil {
			h.Requests = append(h.Requests, m.Requests.Where(s.Filter.Admits)...)
			h.Observed = interval.Union(slices.Concat(h.Observed, m.Observed))
			h.Watched = h.Watched || m.Watched()
		}
	}
	return h
}
