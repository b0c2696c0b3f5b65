package report

import (
	"time"

	"tacho/internal/querystring"
	"tacho/report/internal/finding"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// An Incident is a stretch of time in which something was wrong on one upstream.
type Incident struct {
	// Kind is queueing, failing, stalling or not_recording.
	Kind     string    `json:"kind"`
	Upstream string    `json:"upstream"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	// Requests is how many suffered, and RequestsQuery lists them, as for a [Finding]. Those that were not
	// recorded cannot be listed, and their number is unknown if tacho was not running.
	Requests      record.Opt[int64] `json:"requests"`
	RequestsQuery string            `json:"requests_query,omitempty"`
	Message       string            `json:"message"`
}

func newIncident(in *summary.Incident) Incident {
	span := in.Span.Span()
	out := Incident{
		Kind:     string(in.Kind),
		Upstream: in.Upstream,
		From:     span.From,
		To:       span.To,
		Requests: record.Opt[int64]{V: in.Lost, Known: in.Lost > 0},
		Message:  finding.Describe(in),
	}
	if in.Requests != nil {
		out.Requests = record.Some(in.Requests.N)
		out.RequestsQuery = querystring.Encode(&in.Requests.Query, "").Encode()
	}
	return out
}
