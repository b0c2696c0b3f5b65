package proxy

import (
	"io"
	"net/http"
	"strings"

	"tacho/proxy/internal/measure"
	"tacho/store/record"
)

// AskUsage says when tacho asks a server for the usage that a stream would
// otherwise lack. It is the one case in which tacho changes a body.
type AskUsage string

// The settings. The zero value is AskAuto.
const (
	AskAuto   AskUsage = "auto"
	AskAlways AskUsage = "always"
	AskNever  AskUsage = "never"
)

// appliesTo leaves out llama.cpp, whose timings come unasked, and unknown
// servers, which may reject the option.
func (a AskUsage) appliesTo(runtime record.Runtime) bool {
	needed := runtime == record.VLLM || runtime == record.SGLang || runtime == record.Ollama
	return a == AskAlways || a != AskNever && needed
}

// A usageStripper is a reply's body without what asking for usage added.
type usageStripper struct {
	from    io.Reader
	filter  measure.UsageFilter
	pending []byte
	err     error
}

// strippable reports whether resp is a stream that can be filtered.
func strippable(resp *http.Response) bool {
	encoding := resp.Header.Get("Content-Encoding")
	return resp.StatusCode == http.StatusOK && strings.Contains(resp.Header.Get("Content-Type"), "event-stream") &&
		(encoding == "" || encoding == "identity")
}

func (s *usageStripper) Read(p []byte) (int, error) {
	for len(s.pending) == 0 {
		if s.err != nil {
			return 0, s.err
		}
		var n int
		n, s.err = s.from.Read(p)
		if s.pending = s.filter.Filter(p[:n]); s.err != nil {
			s.pending = append(s.pending, s.filter.Rest()...)
		}
	}
	n := copy(p, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}
