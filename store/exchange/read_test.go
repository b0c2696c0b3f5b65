package exchange

import (
	"strings"
	"testing"

	"tacho/report/period"
	"tacho/store/record"
)

func TestARefusedLineNamesItsCause(t *testing.T) {
	const start = `{"id":"a","started_at":"2026-03-03T10:00:00Z","latency_ms":`
	for text, cause := range map[string]string{
		"[" + start + "1}]":               "array",
		start + "1}\r" + start + "2}":     "CR alone",
		"# exported today":                "does not start with {",
		start + "NaN}":                    "at byte 60: invalid character 'N'",
		start + `"1500"}`:                 `latency_ms is the text "1500"`,
		start + "null}":                   "latency_ms is missing",
		`{"started_at":"Mar 3 10:00Z"}`:   "which year",
		`{"started_at":"2026-03-03 2pm"}`: "no time zone",
	} {
		reader := Reader{ParseTime: period.ParseTime}
		err := reader.Read(strings.NewReader(text), func(*record.Request) {})
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %q", text, err, cause)
		}
	}
}
