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

// apiAt is empty for the paths of speech, images and counting tokens.
func apiAt(path string) record.API {
	path = strings.TrimRight(path, "/")
	switch last := path[strings.LastIndex(path, "/")+1:]; {
	case strings.HasSuffix(path, "/chat/completions"):
		return record.Chat
	case last == "completion" || last == "infill":
		return record.LlamaCppCompletion
	case last == "reranking":
		return record.Rerank
	case last == "embedding":
		return record.Embeddings
	default:
		// The rest are named for their paths.
		switch api := record.API(last); api {
		case record.Completions, record.Responses, record.Messages, record.Embeddings, record.Rerank, record.Score:
			return api
		}
	}
	return ""
}
