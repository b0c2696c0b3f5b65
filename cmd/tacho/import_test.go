package main

import (
	"testing"
)

func TestTheMonthBetweenTwoImportsIsNotObserved(t *testing.T) {
	u := newUser(t)
	for _, log := range []string{
		`{"id":"jan","started_at":"2026-01-15 2pm UTC","latency_ms":60000}`,
		`{"id":"mar","started_at":1773500400,"latency_ms":30000}`,
	} {
		u.write("in", log)
		u.do("import in")
	}
	check(t, u.report("--from", "2026-01-01", "--to", "2026-04-01"), `{"totals.requests":2,"period.observed_s":90}`)
	check(t, u.records()[0], `{"started_at":"2026-01-15T14:00:00.000000Z"}`)
}

func TestImportWarnsOfAnOutcomeThatItDoesNotKnow(t *testing.T) {
	u := newUser(t)
	u.write("in", line("a", `"outcome":"Error"`)+line("b", `"outcome":"rejected"`))
	cmd := u.command("import", "in")
	contains(t, string(must(cmd.CombinedOutput())), `1 request with an outcome such as "error"`, "Imported 2 requests")
}
