package exchange

import (
	"bytes"
	"strings"
	"testing"

	"tacho/report/period"
	"tacho/store/record"
)

// FuzzRead checks that whatever import accepts survives a round trip.
func FuzzRead(f *testing.F) {
	f.Add(`{"id":"a","started_at":"2026-03-03T10:00:00.5Z","latency_ms":1.5,` +
		`"client":"\u2028<","truncated":true,"choices":2}`)
	f.Add("\uFEFF{\"ID\":7,\"started_at\":\"3 Mar 2026 10:00 UTC\",\"latency_ms\":0}\r\n\r\n[")
	f.Fuzz(func(t *testing.T, text string) {
		rewrite := func(text string) (string, error) {
			var out bytes.Buffer
			reader := Reader{ParseTime: period.ParseTime}
			err := reader.Read(strings.NewReader(text), func(r *record.Request) { New("jsonl", &out).Write(r) })
			return out.String(), err
		}
		once, _ := rewrite(text)
		if twice, err := rewrite(once); err != nil || twice != once {
			t.Errorf("%s became %s: %v", once, twice, err)
		}
	})
}
