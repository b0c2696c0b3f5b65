package view

import (
	"slices"
	"testing"

	"tacho/report"
	"tacho/store/record"
)

func TestAHostsStateIsItsMostUrgent(t *testing.T) {
	host := func(name string, requests int64, standings ...report.Standing) report.Host {
		return report.Host{Name: name, Upstreams: []string{name}, Requests: record.Some(requests), Standings: standings}
	}
	slower := report.Standing{Model: "m", Rank: report.RankSlower, Than: "quick", Change: record.Some(-0.2)}
	rows := NewPeers(&report.Report{
		Peers: []report.Host{
			host("spare", 0), host("embedder", 500), host("slow", 90, slower), host("both", 90, slower),
		},
		Findings: []report.Finding{{Kind: "failing_requests", Upstream: "both"}},
	}).Rows
	var got []string
	for _, row := range rows {
		got = append(got, row.Name+": "+row.Verdict)
	}
	want := []string{"both: failing", "slow: slower", "embedder: not compared", "spare: idle"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	says(t, rows[0].Detail, "m is 20% slower than on quick")
}
