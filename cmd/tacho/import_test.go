package main

import (
	"slices"
	"strings"
	"testing"

	"tacho/report"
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

func TestRowsWithoutIDsAreImportedOnce(t *testing.T) {
	u := newUser(t)
	const head, a, b = "When,Took,User\n", "2026-03-04 10:00,1.5,kim@example.com\n", "2026-03-04 11:00,2,\n"
	const command = "import log.csv --column started_at=When --column latency_ms=Took:s --zone +01:00"
	u.write("log.csv", head+a+b+a)
	contains(t, u.do(command), "Imported 3 requests", "cold_starts: it lacks server_load_ms",
		"tacho report --from 2026-03-04T09:00Z --to 2026-03-04T10:01Z")
	// A later export overlaps it, and was saved by a spreadsheet.
	u.write("log.csv", strings.NewReplacer(",", ";", "1.5", "1,50").Replace(head+b+b+a+a))
	contains(t, u.do(command), "Imported 1 request ", "; 3 had")
	got := u.records("--user", "kim@example.com")
	if len(got) != 2 || !strings.HasPrefix(got[0].Get("user").Str, "hash:") {
		t.Errorf("the person's requests are %v", got)
	}
	u.fails("import log.csv --format litelm", 2, "try --format litellm")
	u.fails("import log.csv --column promt_tokens=x", 2, "the nearest is prompt_tokens")
}

func TestAnImportedWorkloadIsNotObservedTime(t *testing.T) {
	u := newUser(t)
	u.write("trace.csv", "started_at,prompt_tokens,completion_tokens\n2026-03-04 10:00,9,9\n2026-03-04 11:00,9,9\n")
	contains(t, u.do("import trace.csv"), "tacho forecast --from 2026-03-04T10:00Z")
	check(t, u.report("--from", "2026-03-04", "--to", "2026-03-05"), `{"totals.requests":0,"period.observed_s":0}`)
	check(t, u.records()[0], `{"latency_ms":null,"unmeasured":"no_timing"}`)
}

func TestWhatFindingsNeedNamesRealFindings(t *testing.T) {
	for _, need := range findingNeeds {
		for _, kind := range need.findings {
			if !slices.Contains(report.Kinds(), kind) {
				t.Errorf("%s is no finding", kind)
			}
		}
	}
}
