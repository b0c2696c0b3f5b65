package question

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/report/period"
	"tacho/store/record"
)

func TestScalesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"":           "[1 2 5]",
		"2x":         "[2]",
		"2×":         "[2]",
		"2 X, 3 ×":   "[2 3]",
		"×3 x2":      "[2 3]",
		"1, 2, 5":    "[1 2 5]",
		"5;1.5,.5,":  "[0.5 1.5 5]",
		"2,2,100":    "[2 100]",
		"1，2\u00a03": "[1 2 3]",
	} {
		q, err := (&Forecast{Scales: text}).Question()
		if got := fmt.Sprint(q.Scales); err != nil || got != want {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestTargetsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1.5s":             1500 * time.Millisecond,
		"2 min":            2 * time.Minute,
		"500 ms":           500 * time.Millisecond,
		"250 milliseconds": 250 * time.Millisecond,
		"1m30s":            90 * time.Second,
		" 3 Seconds ":      3 * time.Second,
	} {
		q, err := (&Forecast{TargetLatency: text}).Question()
		if err != nil || q.TargetLatency != want {
			t.Errorf("%q gives %v, %v", text, q.TargetLatency, err)
		}
	}
}

func TestABadOptionIsNamed(t *testing.T) {
	const many = "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17"
	refused := func(option string, f Forecast) {
		t.Helper()
		f.Prefix = "--"
		_, err := f.Question()
		if err == nil || !strings.HasPrefix(err.Error(), option+": ") || !strings.Contains(err.Error(), "; give ") {
			t.Errorf("%+v: %v", f, err)
		}
	}
	for _, text := range []string{"0", "-1", "101", "NaN", "1e1", "0x10", "two", "50%", "1,000", ",", "1-5", many} {
		refused("--scale", Forecast{Scales: text})
	}
	for _, text := range []string{"0", "-1", "1.5", "1,2", "many", "99999999999999999999"} {
		refused("--batch-limit", Forecast{BatchLimit: text})
		refused("--replicas", Forecast{Replicas: text})
	}
	refused("--replicas", Forecast{Replicas: "65"})
	for _, text := range []string{"2", "0", "0s", "-1s", "1,5s", "soon", "2s ago", "1ns", "999999999999w"} {
		refused("--target-first-token", Forecast{TargetFirstToken: text})
		refused("--target-latency", Forecast{TargetLatency: text})
	}
}

func TestChartsKeepTheScalesAskedAbout(t *testing.T) {
	most := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}
	for _, asked := range [][]float64{{0.5}, {1, 2, 5}, {100}, most} {
		got := ForCharts(report.Question{Scales: asked}).Scales
		if len(got) < 10 || len(got) > report.MaxScales || !slices.Equal(got[:len(asked)], asked) ||
			slices.Max(got) > report.MaxScale {
			t.Errorf("%v gives %v", asked, got)
		}
	}
}

func TestAMomentChoosesItsPeriod(t *testing.T) {
	now := time.Date(2026, 3, 20, 0, 0, 0, 0, time.UTC)
	notes := []record.Note{{ID: record.Some[int64](3), At: now.AddDate(0, 0, -10), Text: "Upgraded"}}
	for _, c := range []struct{ since, at, note, want string }{
		{want: "Mar 13 to Mar 20"},
		{at: "2026-02-10", want: "Feb 3 to Feb 17"},
		{at: "yesterday", want: "Mar 12 to Mar 20"},
		{note: "#3", want: "Mar 3 to Mar 17"},
		{since: "12d", note: "Note 3", want: "Mar 8 to Mar 20"},
		{since: "2d", note: "3", want: "--note: 2026-03-10 00:00 is not within the period"},
		{since: "2d", at: "2026-03-18", want: "--at: 2026-03-18 00:00 is not within the period"},
		{at: "tomorrow", want: "--at: nothing has come after"},
		{at: "03/04/2026", want: `--at: "03/04/2026" could be`},
		{note: "0", want: `--note: there is no note 0; give one such as 3 (2026-03-10 00:00, "Upgraded")`},
		{note: "last", want: `--note: "last" is not a note's number`},
		{at: "yesterday", note: "3", want: "--at and --note both"},
	} {
		asked := Compare{Period: &period.Query{Since: c.since, Prefix: "--"}, At: c.at, Note: c.note}
		span, _, err := asked.Split(notes, now)
		got := span.From.Format("Jan 2") + " to " + span.To.Format("Jan 2")
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}
