package exchange

import (
	"errors"
	"strings"
	"testing"

	"tacho/report/period"
	"tacho/store/record"
)

func TestARefusedLineNamesItsCause(t *testing.T) {
	const start = `{"id":"a","started_at":"2026-03-03T10:00:00Z","latency_ms":`
	for text, cause := range map[string]string{
		start + "1}\n[]":                     "array",
		start + "1}\r" + start + "2}":        "CR alone",
		"# exported today":                   "does not start with {",
		start + "NaN}":                       "at byte 60: invalid character 'N'",
		start + `"1500"}`:                    `latency_ms is the text "1500"`,
		start + `1,"turn":0}`:                "turns count from 1",
		start + `1,"repeated_share":85}`:     "repeated_share is 85",
		start + `1,"prefix_break":"prompt"}`: `prefix_break is "prompt"`,
		start + `1,"prefix_break_at":-1}`:    "prefix_break_at must be",
		start + "null}":                      "latency_ms is missing",
		`{"started_at":"Mar 3 10:00Z"}`:      "which year",
		`{"started_at":"2026-03-03 2pm"}`:    "no time zone",
	} {
		reader := Reader{ParseTime: period.ParseTime}
		err := reader.Read(strings.NewReader(text), func(*record.Request) {})
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %q", text, err, cause)
		}
	}
}

func TestAConversationSurvivesExportAndImport(t *testing.T) {
	const line = `{"id":"a","started_at":"2026-03-03T10:00:00Z","latency_ms":1,"conversation":"c1","turn":3,` +
		`"repeated_share":0.25,"prefix_break":" System","prefix_break_at":512}`
	copied := func(text string) string {
		var out strings.Builder
		w := New("jsonl", &out)
		reader := Reader{ParseTime: period.ParseTime}
		var writeErr error
		readErr := reader.Read(strings.NewReader(text), func(r *record.Request) { writeErr = w.Write(r) })
		if err := errors.Join(readErr, writeErr, w.Close()); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	const want = `"conversation":"c1","turn":3,"repeated_share":0.25,"prefix_break":"system","prefix_break_at":512`
	if got := copied(copied(line)); !strings.Contains(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestALineStandsByItself(t *testing.T) {
	const lines = `{"id":1,"started_at":"25/03/2026 10:00Z","latency_ms":1,"status":503,"ended_at":"soon"}
{"id":2,"started_at":"03/26/2026 10:00Z","latency_ms":1,"status":503,"outcome":null}`
	expect(t, mustRead(t, &Reader{}, lines),
		`{"id":"1","started_at":"2026-03-25T10:00:00.000000Z","outcome":"upstream_error"}`,
		`{"id":"2","started_at":"2026-03-26T10:00:00.000000Z","outcome":null}`)
}
