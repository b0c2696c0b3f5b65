package view

import (
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/store/record"
)

func sender(name string, share float64, cut int64) report.Sender {
	return report.Sender{Name: name, Requests: 60, ServerTimeShare: record.Some(share), Cut: cut}
}

func TestWhoSinglesOutNobodyInATie(t *testing.T) {
	for name, c := range map[string]struct {
		clients, people []report.Sender
		want            string
	}{
		"no tie": {
			clients: []report.Sender{sender("chat", 0.6, 1), sender("evals", 0.4, 9)},
			want: "chat took 60% of the server's time, the most of any client. " +
				"Cuts and failures hit evals the most, in 9 requests.",
		},
		"in time": {
			clients: []report.Sender{sender("chat", 0.333, 0), sender("evals", 0.333, 0), sender("tags", 0.333, 0)},
			want:    "chat took 33.3% of the server's time, the most of any client (tied with 2 others).",
		},
		"with the rest, who are not one client": {
			clients: []report.Sender{sender("chat", 0.5, 0), sender(record.Others, 0.5, 0)},
			want:    "chat took 50% of the server's time, the most of any client.",
		},
		"in requests": {
			clients: []report.Sender{{Name: "chat", Requests: 4}, {Name: "evals", Requests: 4}},
			want:    "chat sent the most, 4 requests (tied with 1 other).",
		},
		"among people, and in harm": {
			clients: []report.Sender{sender("chat", 0.6, 9), sender("evals", 0.4, 9)},
			people:  []report.Sender{sender("night", 0.5, 0), sender("day", 0.5, 0)},
			want: "chat took 60% of the server's time, the most of any client; " +
				"night led the people, with 50% (tied with 1 other). " +
				"Cuts and failures hit chat the most, in 9 requests (tied with 1 other).",
		},
	} {
		if got := WhoAnswer(&report.Report{Clients: c.clients, Users: c.people}); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestWhoExplainsRereadingOnlyBesideItsColumns(t *testing.T) {
	for _, known := range []bool{false, true} {
		client := sender("chat", 1, 0)
		client.BrokenTurns.Known = known
		r := &report.Report{Clients: []report.Sender{client}, Timeline: &report.Timeline{}, Zone: time.UTC}
		suffered := WhoInFull(r, maxRows)[1]
		remark := suffered.Blocks[len(suffered.Blocks)-1].Text
		if strings.Contains(remark, "Rereading") != known {
			t.Errorf("with the column %v: %s", known, remark)
		}
	}
}
