package view

import (
	"cmp"
	"fmt"
	"slices"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// Peers lays out the page that says which host is slower or silent. In one host's records, its upstreams stand in.
type Peers struct {
	Answer string
	// Noun is "host" or "upstream".
	Noun string
	Rows []PeerRow
	// Unstudied is set if some were too little used to be compared.
	Unstudied bool
}

// A PeerRow is one host.
type PeerRow struct {
	Name      string
	Upstreams []string
	// Verdict is a word or two, and Detail its grounds. Tone is bad, good or empty.
	Verdict, Detail, Tone                           string
	Requests, Failed, Real, P95, FirstToken, Decode string

	standing peerStanding
	p95      float64
}

// A peerStanding is how a host is doing. They are in order of urgency.
type peerStanding int

const (
	silentPeer peerStanding = iota
	troubledPeer
	slowerPeer
	uncomparedPeer
	levelPeer
	unusedPeer
)

// NewPeers puts those that need attention first.
func NewPeers(r *report.Report) Peers {
	p := Peers{Noun: "host"}
	if r.Hosts == nil {
		p.Noun = "upstream"
	}
	for i := range r.Peers {
		h := &r.Peers[i]
		p.Rows = append(p.Rows, peerRow(r, h))
		p.Unstudied = p.Unstudied || len(ranked(h, report.RankUnstudied)) > 0
	}
	slices.SortStableFunc(p.Rows, func(a, b PeerRow) int {
		return cmp.Or(cmp.Compare(a.standing, b.standing), cmp.Compare(b.p95, a.p95))
	})
	p.Answer = p.answer()
	return p
}

func (p *Peers) answer() string {
	if len(p.Rows) < 2 {
		return "These are the records of one server, so there is no other to set it against."
	}
	names := map[peerStanding][]string{}
	for _, row := range p.Rows {
		names[row.standing] = append(names[row.standing], row.Name)
	}
	clause := func(standing peerStanding, one, several string) string {
		switch which := names[standing]; len(which) {
		case 0:
			return ""
		case 1:
			return which[0] + " " + one
		default:
			return some(which) + " " + several
		}
	}
	all := unit.Of(int64(len(p.Rows)), p.Noun)
	if len(names[levelPeer]) == len(p.Rows) {
		return "All " + all + " decode about as fast as each other, like for like" +
			when(p.Noun == "host", ", and none is silent") + "."
	}
	count := func(standing peerStanding, one, several string) string {
		if n := len(names[standing]); n > 2 {
			return fmt.Sprint(n, " ", several)
		}
		return clause(standing, one, several)
	}
	return "Of " + all + ", " + join("; ",
		clause(silentPeer, "is silent", "are silent"),
		clause(troubledPeer, "has stalled or is failing", "have stalled or are failing"),
		clause(slowerPeer, "is slower, like for like", "are slower, like for like"),
		when(p.Noun == "host" && len(names[silentPeer]) == 0, "none is silent"),
		count(levelPeer, "keeps pace", "keep pace"),
		count(uncomparedPeer, "was not compared in full", "were not compared in full"),
		count(unusedPeer, "had no requests", "had no requests")) + "."
}

func peerRow(r *report.Report, h *report.Host) PeerRow {
	row := PeerRow{
		Name:       h.Name,
		Upstreams:  h.Upstreams,
		Requests:   unit.Tokens(h.Requests),
		Failed:     unit.Tokens(h.Failed),
		P95:        unit.Millis(h.Latency.Total.P95),
		FirstToken: unit.Millis(h.Latency.FirstToken.P50),
		Decode:     unit.About(h.Latency.Estimated, unit.Number(h.Latency.DecodeSpeed.Median, "")),
		p95:        h.Latency.Total.P95.V,
	}
	var shares []string
	for i := range r.Utilization {
		if u := &r.Utilization[i]; slices.Contains(h.Upstreams, u.Upstream) && u.Real.Known {
			shares = append(shares, realShare(u.Real, u.RealIsUpperBound, u.Estimated))
		}
	}
	row.Real = cmp.Or(join(", ", shares...), unit.Unknown)
	row.standing, row.Verdict, row.Detail = judgePeer(r, h)
	switch {
	case row.standing <= slowerPeer:
		row.Tone = "bad"
	case row.standing == levelPeer:
		row.Tone = "good"
	}
	return row
}

func judgePeer(r *report.Report, h *report.Host) (standing peerStanding, verdict, detail string) {
	has := func(kind string) bool {
		return slices.ContainsFunc(r.Findings, func(f report.Finding) bool {
			return f.Kind == kind && slices.Contains(h.Upstreams, string(f.Upstream))
		})
	}
	slower := slowness(r, h)
	switch {
	case h.Silent:
		return silentPeer, "silent", join("; ", "since "+unit.Time(*h.LastHeard, r.Zone), slower)
	case has("stalled"):
		return troubledPeer, "stalled", join("; ", "it generated nothing while requests waited", slower)
	case has("failing_requests"):
		return troubledPeer, "failing", join("; ", "its Overview says how", slower)
	case slower != "":
		return slowerPeer, "slower", slower
	case !h.Requests.Known:
		return unusedPeer, "not recording", "nothing is known of it in this period"
	case len(h.Standings) == 0 && h.Requests.V > 0:
		return uncomparedPeer, "not compared", "none of its requests has counted output"
	case len(h.Standings) == 0 && filtersRequests(r):
		return unusedPeer, "not used", "none of its requests passes the filter"
	case len(h.Standings) == 0:
		return unusedPeer, "idle", "no request came in this period"
	}
	level := len(ranked(h, report.RankLevel))
	switch {
	case level == len(h.Standings):
		return levelPeer, "keeps pace", ""
	case level > 0:
		return uncomparedPeer, "partly compared", fmt.Sprintf("keeps pace for %d of its %d models; the rest: %s",
			level, len(h.Standings), whyUncompared(h))
	}
	return uncomparedPeer, "not compared", whyUncompared(h)
}

func ranked(h *report.Host, rank report.Rank) []report.Standing {
	return slices.DeleteFunc(slices.Clone(h.Standings), func(s report.Standing) bool { return s.Rank != rank })
}

// slowness sets a host against its replicas, and against its own past. It is empty if it is slower than neither.
func slowness(r *report.Report, h *report.Host) string {
	by := func(change report.Figure) string { return unit.Percent(record.Some(-change.V)) }
	var clauses []string
	for _, s := range ranked(h, report.RankSlower) {
		clauses = append(clauses, fmt.Sprintf("%s is %s slower than on %s", modelName(s.Model), by(s.Change), s.Than))
	}
	for _, f := range r.Findings {
		if f.Kind == "slower" && f.Span != nil && slices.Contains(h.Upstreams, string(f.Upstream)) {
			clauses = append(clauses, by(f.Evidence["change"])+" slower than before "+unit.Time(f.Span.From, r.Zone))
		}
	}
	return join("; ", clauses...)
}

func whyUncompared(h *report.Host) string {
	reason := func(rank report.Rank, text string) string { return when(len(ranked(h, rank)) > 0, text) }
	return join("; ",
		reason(report.RankUnstudied, fmt.Sprintf("not among the %d busiest", report.MaxFitted)),
		reason(report.RankNoFit, "too few answers"),
		reason(report.RankNoPeer, "no peer with the same model and hardware was fitted"),
		reason(report.RankUnclear, "it may be slower, but too few requests met the same load"))
}
