package report

import (
	"slices"
	"time"

	"tacho/internal/interval"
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

	silence interval.Interval
}

// newHosts is nil for one host's records.
func newHosts(s *summary.Summary) (hosts []Host) {
	for _, h := range s.Hosts(time.Now()) {
		host := Host{
			Name:      h.Name,
			Upstreams: append([]string{}, h.Upstreams...),
			Silent:    h.Silence.Length() > 0,
			ObservedS: h.Observed.Seconds(),
			Requests:  record.Opt[int64]{V: h.Requests.Count(), Known: h.Watched},
			Failed:    record.Opt[int64]{V: h.Requests.Failed().Count(), Known: h.Watched},
			Latency:   timingOf(summary.Group{Set: h.Requests.Succeeded()}),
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
