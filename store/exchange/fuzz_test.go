package exchange

import (
	"bytes"
	"cmp"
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
	f.Add("sep=;\nTitle\nStarted At;latency_ms;model\n25.03.2026 10:00Z;1.234,5;'=x\n")
	f.Add("request_id,startTime,endTime,metadata\na,2026-03-03 10:00,2026-03-03 10:01,{}")
	f.Add(swapPage)
	f.Fuzz(func(t *testing.T, text string) {
		rewrite := func(text string) (string, error) {
			var out bytes.Buffer
			reader := Reader{ParseTime: period.ParseTime}
			err := reader.Read(strings.NewReader(text), func(r *record.Request) {
				r.ID = cmp.Or(r.ID, "made by the store")
				New("jsonl", &out).Write(r)
			})
			return out.String(), err
		}
		once, _ := rewrite(text)
		if twice, err := rewrite(once); err != nil || twice != once {
			t.Errorf("%s became %s: %v", once, twice, err)
		}
	})
}
