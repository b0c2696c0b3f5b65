package exchange

import (
	"net/http"
	"strings"
	"time"

	"tacho/store/record"
)

// statusClientLeft is nginx's status for a client that hung up, which gateways have taken over.
const statusClientLeft = 499

// outcomeOf is empty where the status does not tell.
func outcomeOf(status record.Opt[int64]) record.Outcome {
	switch s := status.V; {
	case s >= http.StatusOK && s < http.StatusMultipleChoices:
		return record.OK
	case s == statusClientLeft:
		return record.ClientLeft
	case s >= http.StatusBadRequest && s < http.StatusInternalServerError:
		return record.Rejected
	case s >= http.StatusInternalServerError && s < 600:
		return record.UpstreamError
	}
	return ""
}

// outcomeNamed knows other programs' words.
func outcomeNamed(word string) record.Outcome {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "ok", "success", "succeeded", "completed":
		return record.OK
	case "error", "failure", "failed", "timeout":
		return record.UpstreamError
	case "cancelled", "canceled":
		return record.ClientLeft
	}
	return ""
}

// startOf is for a log that is written as a request ends.
func startOf(ended time.Time, latencyMS record.Opt[float64]) time.Time {
	whole := record.Request{LatencyMS: record.Some(min(latencyMS.V, record.Millis(record.MaxLatency).V))}
	return ended.Add(-whole.Span().Duration())
}

// isSecret holds for the keys that are stored as keyed hashes.
func isSecret(key string) bool { return key == "user" || key == "key_hash" || key == "system_prompt" }

// setSecret keeps of a person, a key or a prompt what the proxy would have.
func (in *Reader) setSecret(key, text string, r *record.Request) {
	words := strings.Fields(text)
	switch {
	case len(words) == 0:
	case key == "user" && in.UserNames:
		r.User = record.Name(record.Person(text))
	case in.Hash == nil:
	case key == "user":
		r.User = record.HashUser(record.Person(text), in.Hash)
	case key == "key_hash":
		// The first word of a header's value is its scheme.
		r.KeyHash = in.Hash(words[len(words)-1])
	default:
		r.SystemPrompt = in.Hash(text)
	}
}
