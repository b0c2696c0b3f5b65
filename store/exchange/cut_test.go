package exchange

import (
	"fmt"
	"strings"
	"testing"

	"tacho/report/period"
	"tacho/store/record"
)

func TestABareLineShowsWhetherItWasCut(t *testing.T) {
	const start = `{"id":"a","started_at":"2026-03-03T10:00:00Z","latency_ms":1,"completion_tokens":400,`
	for rest, want := range map[string]string{
		`"finish_reason":"length","max_tokens":400`:                          "true request_cap",
		`"finish_reason":" LENGTH","max_tokens":400`:                         "true request_cap",
		`"finish_reason":"tool_calls","max_tokens":400`:                      "true request_cap",
		`"truncated":true,"max_tokens":400`:                                  "true request_cap",
		`"finish_reason":"length","prompt_tokens":112,"context_window":512`:  "true context",
		`"finish_reason":"length","max_tokens":900`:                          "true",
		`"finish_reason":"length","max_tokens":400,"truncated_by":"context"`: "true context",
		`"finish_reason":"length","max_tokens":400,"truncated":false`:        "false",
		`"finish_reason":"stop","max_tokens":400`:                            "false",
		`"finish_reason":"tool_calls","max_tokens":900`:                      "false",
		`"finish_reason":"length","max_tokens":400,"outcome":"client_left"`:  "unknown",
		`"finish_reason":"unload"`:                                           "unknown",
		`"max_tokens":400`:                                                   "unknown",
	} {
		got := "unknown"
		reader := Reader{ParseTime: period.ParseTime}
		err := reader.Read(strings.NewReader(start+rest+"}"), func(r *record.Request) {
			if r.Truncated.Known {
				got = strings.TrimSpace(fmt.Sprint(r.Truncated.V, " ", r.TruncatedBy))
			}
		})
		if err != nil || got != want {
			t.Errorf("%s gives %q (%v), want %q", rest, got, err, want)
		}
	}
}
