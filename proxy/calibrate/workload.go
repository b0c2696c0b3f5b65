package calibrate

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"tacho/store/record"
)

const (
	chatPath        = "/v1/chat/completions"
	completionsPath = "/v1/completions"
	asciiGrammar    = "root ::= [ -~]+"
)

// forcedChat is the workload that is tried first.
func forcedChat() record.Workload { return record.Workload{Path: chatPath, IgnoreEOS: true} }

// plainChat is the last resort, which any server takes.
func plainChat() record.Workload { return record.Workload{Path: chatPath} }

// fallback returns the workload to try after a failure, which may be the same.
// strikes counts the failures that no other workload was tried for.
func fallback(now record.Workload, runtime record.Runtime, err error, strikes int) record.Workload {
	// A model that is kept from stopping writes what its server's parser refuses:
	// broken UTF-8 for llama.cpp, and tokens after the end of gpt-oss's turn.
	unparsed := errors.Is(err, errParser)
	switch {
	case unparsed && now == forcedChat() && runtime == record.LlamaCpp:
		return record.Workload{Path: chatPath, IgnoreEOS: true, Grammar: asciiGrammar}
	case unparsed && now == forcedChat() && runtime != "":
		return record.Workload{Path: completionsPath, IgnoreEOS: true}
	case unparsed, errors.Is(err, errRejected):
		return plainChat()
	case errors.Is(err, errServer) && strikes > 0, now.Path == completionsPath && errors.Is(err, errNoCounts):
		return plainChat()
	}
	return now
}

// caveat says what a workload that was fallen back on does to the figures.
func caveat(w record.Workload) string {
	switch {
	case w.Grammar != "":
		return "The server could not parse a forced answer, so answers were held to ASCII by a grammar, " +
			"which can cost some speed."
	case w.Path == completionsPath:
		return "The server's chat parser rejects what follows ignore_eos, so requests went to " + completionsPath +
			", without the chat template."
	}
	return "Requests with ignore_eos failed, so answers were left to end by themselves."
}

// prompt starts with a random number, so that no two share a cached prefix.
func prompt(words int) string {
	vocabulary := strings.Fields(`river market winter engine garden letter bridge doctor island signal harbour forest
		window school animal copper valley motor paper stone cloud train field music light water house road city night
		bread glass horse salt rain ship king wall map coin farm tower storm clock child song wheel fire lake mountain`)
	var b strings.Builder
	fmt.Fprintf(&b, "%06d", rand.IntN(1e6))
	for range words {
		b.WriteString(" " + vocabulary[rand.IntN(len(vocabulary))])
	}
	return b.String() + "\nWrite a very long story from these words."
}

// A shape is the size of a request.
type shape struct{ words, outputTokens int }

func (c *Calibrator) body(size shape) []byte {
	workload := c.result.Workload
	request := struct {
		Model         string              `json:"model"`
		Messages      []map[string]string `json:"messages,omitempty"`
		Prompt        string              `json:"prompt,omitempty"`
		MaxTokens     int                 `json:"max_tokens"`
		Stream        bool                `json:"stream"`
		StreamOptions map[string]bool     `json:"stream_options"`
		IgnoreEOS     bool                `json:"ignore_eos,omitempty"`
		Grammar       string              `json:"grammar,omitempty"`
	}{
		Model:         c.opts.Model,
		MaxTokens:     size.outputTokens,
		Stream:        true,
		StreamOptions: map[string]bool{"include_usage": true},
		IgnoreEOS:     workload.IgnoreEOS,
		Grammar:       workload.Grammar,
	}
	if workload.Path == completionsPath {
		request.Prompt = prompt(size.words)
	} else {
		request.Messages = []map[string]string{{"role": "user", "content": prompt(size.words)}}
	}
	body, _ := json.Marshal(request) // these types always marshal
	return body
}
