package calibrate

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tacho/proxy/internal/probe"
)

// The causes of a failed request. A server's own words are never passed on, as
// they quote the prompt or the answer.
var (
	errTooMany = errors.New("the server admits no more requests at once; to go higher, " +
		"raise its limit (concurrencyLimit in llama-swap)")
	errCacheFull = errors.New("the KV cache that the server's slots share is full; " +
		"give it a larger context (-c in llama.cpp), or lower --input-tokens or --output-tokens")
	errOutOfMemory = errors.New("the server ran out of memory; " +
		"lower its batch limit, or --input-tokens or --output-tokens")
	errWindow   = errors.New("a request does not fit the context window; lower --input-tokens or --output-tokens")
	errParser   = errors.New("the server could not parse what its model wrote; see its log")
	errRejected = errors.New("the server rejected the request; check --model, and see its log")
	errServer   = errors.New("the server failed a request; see its log")
	errSilent   = errors.New("the server did not answer")
	errNoCounts = errors.New("the server reported no token counts, and a calibration uses no estimates; " +
		"set capability instead")
)

// maxComplaint is how much of an error is looked at. Its cause comes first, and
// the rest may be a quotation.
const maxComplaint = 300

// isComplaint reports whether a line of a stream is an error. In generated text
// the quotes would be escaped.
func isComplaint(line []byte) bool {
	return bytes.HasPrefix(line, []byte("error:")) ||
		bytes.Contains(line, []byte(`"error":`)) ||
		bytes.Contains(line, []byte(`"error",`))
}

// diagnose names the cause of a failure, from its status and the start of its error.
func diagnose(status int, complaint []byte) error {
	text := strings.ToLower(string(complaint[:min(len(complaint), maxComplaint)]))
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	cause := errServer
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return probe.ErrRefused
	// A parser's error quotes the answer, which could hold any of the later phrases.
	case says("failed to parse", "unexpected token", "harmony", "utf-8", "does not match the expected"):
		cause = errParser
	case status == http.StatusTooManyRequests || says("queue is full", "maximum pending requests"):
		cause = errTooMany
	case says("context size has been exceeded", "kv cache"):
		cause = errCacheFull
	case says("out of memory"):
		cause = errOutOfMemory
	case says("context length", "context size", "context window"):
		cause = errWindow
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		cause = errRejected
	}
	if status == http.StatusOK {
		return cause
	}
	return fmt.Errorf("status %d: %w", status, cause)
}

// isLimit reports whether fewer requests at once may succeed.
func isLimit(err error) bool {
	return errors.Is(err, errTooMany) || errors.Is(err, errCacheFull) || errors.Is(err, errOutOfMemory)
}

// isFinal reports whether neither a repeat nor another workload can help.
func isFinal(err error) bool {
	return errors.Is(err, probe.ErrRefused) || errors.Is(err, errWindow)
}
