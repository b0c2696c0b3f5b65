package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jedib0t/go-pretty/v6/text"

	"tacho/internal/demo"
	"tacho/store"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const goldenWeek = "--from 2026-03-02 --to 2026-03-09"

func goldenEnd() time.Time { return time.Date(2026, 3, 9, 0, 0, 0, 0, time.UTC) }

// seed gives the user the demo's two weeks.
func (u *user) seed(end time.Time) {
	db := must(store.Create(u.t.Context(), u.path("tacho.db")))
	defer db.Close()
	if err := db.Load(u.t.Context(), func(l *store.Loader) error { demo.Seed(l, end); return nil }); err != nil {
		u.t.Fatal(err)
	}
}

func seeded(t testing.TB) *user {
	u := newUser(t)
	u.seed(goldenEnd())
	return u
}

func (u *user) do(args string) string {
	u.t.Helper()
	return u.run(strings.Fields(args)...)
}

func fitsATerminal(t testing.TB, report string) {
	t.Helper()
	for line := range strings.Lines(report) {
		if text.StringWidth(line) > 100 || strings.ContainsAny(line, "\x1b\r\u202e") {
			t.Errorf("too wide, or not plain: %q", line)
		}
	}
}

// matchesGoldenFiles checks each format of a command on the golden week, and returns its text.
func (u *user) matchesGoldenFiles(t *testing.T, command string) (plain string) {
	for format, ending := range map[string]string{"text": "txt", "markdown": "md", "html": "html", "json": "json"} {
		got := u.do(command + " " + goldenWeek + " --format " + format)
		path := "../../testdata/golden/" + command + "." + ending
		if *update {
			os.WriteFile(path, []byte(got), 0o644)
		}
		if diff := cmp.Diff(string(must(os.ReadFile(path))), got); diff != "" {
			t.Errorf("%s differs; if that is meant, run with -update:\n%s", path, diff)
		}
		if format == "text" {
			plain = got
		}
	}
	return plain
}

func TestGoldenFiles(t *testing.T) { fitsATerminal(t, seeded(t).matchesGoldenFiles(t, "report")) }

func TestTheREADMEShowsTheDemosRealOutput(t *testing.T) {
	_, shown, _ := strings.Cut(string(must(os.ReadFile("../../README.md"))), "```text\n")
	shown, _, _ = strings.Cut(shown, "```")
	// The demo's weeks end now, so its dates and hours move. These are the same weeks, ending at a fixed time.
	if got := seeded(t).do("report " + goldenWeek); len(shown) < 500 || !strings.Contains(got, shown) {
		t.Errorf("the README shows\n%s\nbut the demo prints\n%s", shown, got)
	}
}

func TestExitStatusForCron(t *testing.T) {
	u := seeded(t)
	u.do("report --strict --fail-on runaway " + goldenWeek)
	u.fails("report --fail-on runaway,No-Cap "+goldenWeek, 3, "no_cap")
	u.fails("report --fail-on any "+goldenWeek, 3, "cap_too_tight")
	u.fails("report --fail-on nocap", 2, "no_cap")
	u.write("t.toml", "[[ignore]]\nkind = 'no_cap'\npreset = 'code-agent'\nreason = 'capped by the server'")
	contains(t, u.do("report --config t.toml --fail-on no_cap "+goldenWeek), "capped by the server")
	u.write("t.toml", "[[ignore]]\nkind = 'no_cap'")
	u.fails("report --config t.toml", 2, "reason")

	bare := newUser(t)
	bare.write("in", line("a", ""))
	bare.do("import in")
	bare.fails("report --strict "+goldenWeek, 3, "quantisation")
	contains(t, bare.do("report"), "No requests", "tacho serve --upstream")
}

// line is a request to import. more is JSON fields.
func line(id, more string) string {
	if more != "" {
		more = "," + more
	}
	return fmt.Sprintf(`{"id":%q,"started_at":"2026-03-03T10:00:00Z","latency_ms":1500%s}`+"\n", id, more)
}

func TestExportImportExport(t *testing.T) {
	first := seeded(t)
	second := newUser(t)
	exported := first.do("export")
	second.write("in", exported)
	contains(t, second.do("import in"), "; 0 had")
	contains(t, second.do("import in"), "Imported 0 requests")
	if second.do("export") != exported {
		t.Error("the second export differs")
	}
}

func TestImportNamesABadLineAndKeepsNothing(t *testing.T) {
	u := newUser(t)
	for bad, word := range map[string]string{
		`{"id":"b"`:                         "JSON object",
		`[]`:                                "JSON object",
		`{"id":"b"}`:                        "started_at",
		"{\"id\":\"\xe9\"}":                 "UTF-8",
		line("b", `"completion_tokens":-1`): "completion_tokens",
		line("b", `"prompt_tokens":1e30`):   "too large",
		line("b", `"completion_tokens":5,"reasoning_tokens":6`): "above",
		line("b", `"latency_ms":1e12`):                          "milliseconds",
		line("b", `"started_at":"2026-03-03 10:00"`):            "zone",
		line("b", `"truncated":"yes"`):                          "true, false",
		strings.Repeat("x", 2<<20):                              "1 MiB",
	} {
		u.write("in", line("a", "")+"\n"+bad)
		u.fails("import in", 1, "line 3", word, "Nothing was imported")
	}
	u.write("in", "\uFEFF"+`{"ID":"a","Started_At":"2026-03-03 19:00:00 +09:00","latency_ms":1500,"outcome":"OK"}`+
		"\r\n\r\n")
	contains(t, u.do("import in"), "Imported 1 request")
	check(t, u.records()[0], `{"started_at":"2026-03-03T10:00:00.000000Z","outcome":"ok","completion_tokens":null}`)
}

func TestUsersTextStaysText(t *testing.T) {
	u := newUser(t)
	client := `=1|<b>[x](y)\u001b[2J\u202e` + strings.Repeat("猫", 50)
	u.write("in", line("a", `"client":"`+client+`","model":" @x","truncated":false,"completion_tokens":50`))
	u.do("import in")
	u.run("note", "--at", "2026-03-04", "<b>first\n# line")
	contains(t, u.run("note", "--corrects", "1", "second"), "note 2")
	u.fails("note --corrects 9 third", 1, "no note 9")
	plain := u.do("report " + goldenWeek)
	fitsATerminal(t, plain)
	contains(t, plain, "corrected by note 2", "second")
	for _, format := range []string{"markdown", "html"} {
		got := u.do("report " + goldenWeek + " --format " + format)
		if strings.Contains(got, "1|<b>") || strings.Contains(got, "<b>first") ||
			format == "markdown" && (strings.Contains(got, "[x](y)") || strings.Contains(got, "\n# line")) {
			t.Errorf("markup in %s", got)
		}
	}
	contains(t, u.do("export --format csv"), ",'=1|", ",' @x,")
}

func TestTenThousandClientsGiveAReadableReport(t *testing.T) {
	u := newUser(t)
	var in strings.Builder
	for i := range 30_000 {
		in.WriteString(line(fmt.Sprint(i),
			fmt.Sprintf(`"client":"c%d","truncated":true,"truncated_by":"context","completion_tokens":9`, i/3)))
	}
	u.write("in", in.String())
	u.do("import in")
	got := u.do("report " + goldenWeek)
	fitsATerminal(t, got)
	if strings.Count(got, "\n") > 100 {
		t.Errorf("%d lines", strings.Count(got, "\n"))
	}
	contains(t, got, "9,995 more")
}
