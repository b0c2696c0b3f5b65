package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"tacho/store/record"
)

func importAll(t *testing.T, path string, requests ...record.Request) {
	t.Helper()
	must(Import(t.Context(), path, func(_ context.Context, add func(*record.Request)) error {
		for i := range requests {
			add(&requests[i])
		}
		return nil
	}))
}

// officeLog has a request of an hour at 09:00 on each weekday of a month of 2026.
func officeLog(month time.Month) []record.Request {
	var log []record.Request
	for at := time.Date(2026, month, 1, 9, 0, 0, 0, time.UTC); at.Month() == month; at = at.AddDate(0, 0, 1) {
		if at.Weekday() != time.Saturday && at.Weekday() != time.Sunday {
			log = append(log, record.Request{ID: at.String(), StartedAt: at, LatencyMS: record.Some(3600e3)})
		}
	}
	return log
}

func checkJanuaryAndMarch(t *testing.T, path string) {
	t.Helper()
	checkObserved(t, path, "Jan 1 09h to Jan 30 10h", "Mar 2 09h to Mar 31 10h")
}

func checkObserved(t *testing.T, path string, want ...string) {
	t.Helper()
	db := must(OpenAlone(t.Context(), path))
	defer db.Close()
	var got []string
	for _, u := range must(db.uptime(t.Context(), record.AllTime())) {
		got = append(got, u.From.Format("Jan 2 15h")+" to "+u.To.Format("Jan 2 15h"))
	}
	if !slices.Equal(got, want) {
		t.Errorf("observed %q, want %q", got, want)
	}
}

func TestFebruaryIsNotObservedBetweenJanuaryAndMarch(t *testing.T) {
	january := officeLog(time.January)
	march := officeLog(time.March)
	both := slices.Concat(january, march)
	rand.New(rand.NewPCG(3, 4)).Shuffle(len(both), func(i, j int) { both[i], both[j] = both[j], both[i] })
	for _, imports := range [][][]record.Request{{both}, {january, march}, {march, january}} {
		path := tempPath(t)
		for _, log := range imports {
			importAll(t, path, log...)
		}
		checkJanuaryAndMarch(t, path)
		importAll(t, path, both...)
		checkJanuaryAndMarch(t, path)
	}
}

func TestOnlyASeamBetweenImportsIsObserved(t *testing.T) {
	path := tempPath(t)
	for _, start := range []time.Duration{0, 90 * time.Minute, 26 * time.Hour} {
		r := officeLog(time.June)[0]
		r.ID = start.String()
		r.StartedAt = r.StartedAt.Add(start)
		importAll(t, path, r)
	}
	checkObserved(t, path, "Jun 1 09h to Jun 1 11h", "Jun 2 11h to Jun 2 12h")
}

func TestImportsThatFormat4JoinedAreReadApart(t *testing.T) {
	path := tempPath(t)
	elsewhere := officeLog(time.February)
	for i := range elsewhere {
		elsewhere[i].Upstream = "other"
	}
	importAll(t, path, slices.Concat(officeLog(time.January), elsewhere, officeLog(time.March))...)
	db := must(Create(t.Context(), path))
	defer db.Close()
	must(db.sql.Exec(`INSERT INTO uptime SELECT 'default', 'import', min(from_at), max(to_at) FROM uptime;
		DELETE FROM uptime WHERE run != 'import'`))
	checkJanuaryAndMarch(t, path)
}

// hostsWith opens a set of the databases gpu1, gpu2 and so on, each with one log imported.
func hostsWith(t *testing.T, logs ...[]record.Request) *Set {
	t.Helper()
	var paths []string
	for i, log := range logs {
		paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprintf("gpu%d.db", i+1)))
		importAll(t, paths[i], log...)
	}
	set := must(OpenSet(t.Context(), paths...))
	t.Cleanup(func() { set.Close() })
	return set
}

// numberedLog has the ids from "0", a second apart.
func numberedLog(n int, model string) []record.Request {
	log := make([]record.Request, n)
	for i := range log {
		log[i] = record.Request{
			ID:        fmt.Sprint(i),
			StartedAt: time.Unix(int64(1000+i), 0),
			LatencyMS: record.Some(1.5),
			Model:     model,
		}
	}
	return log
}

func modelsByID(t *testing.T, set *Set) map[string]string {
	t.Helper()
	models := map[string]string{}
	err := set.Latest(t.Context(), record.AllTime(), func(r *record.Request) error {
		if _, twice := models[r.ID]; twice {
			t.Errorf("%s is listed twice", r.ID)
		}
		models[r.ID] = r.Model
		return nil
	}, "model")
	if err != nil {
		t.Fatal(err)
	}
	return models
}

func TestTwoHostsRequestsOfOneIDAreDistinct(t *testing.T) {
	const n = comparedAtOnce + 10
	set := hostsWith(t, numberedLog(n, "first"), numberedLog(n+1, "second"))
	models := modelsByID(t, set)
	if len(models) != 2*n+1 || models["7"] != "first" || models["7@gpu2"] != "second" || models[fmt.Sprint(n)] == "" {
		t.Errorf("listed %v", models)
	}
	for id, model := range models {
		if r := must(set.Request(t.Context(), id)); r == nil || r.ID != id || r.Model != model {
			t.Fatalf("%s leads to %+v, want the model %s", id, r, model)
		}
	}
	if parts := must(set.Parts(t.Context())); len(parts) != 2 {
		t.Errorf("%d parts, though the hosts share no request", len(parts))
	}
}

func TestAnImportedCopyCountsOnce(t *testing.T) {
	// The host has pruned the start of what it exported. The export named the client and the host.
	exported := numberedLog(600, "m")
	for i := range exported {
		exported[i].Client = "curl from 10.0.0.1"
		exported[i].Upstream = "default@gpu1"
	}
	set := hostsWith(t, numberedLog(700, "m")[100:], exported)
	if models := modelsByID(t, set); len(models) != 700 {
		t.Errorf("%d requests, want 700", len(models))
	}
	if parts := must(set.Parts(t.Context())); len(parts) != 1 {
		t.Errorf("%d parts, which would count the copies twice", len(parts))
	}
}
