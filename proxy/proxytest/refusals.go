package proxytest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// refuse answers with an error in the server's own shape.
func (s *Server) refuse(w http.ResponseWriter, status int, message string) {
	format := `{"error":{"message":%q,"code":%d}}`
	if s.opts.Runtime == record.SGLang {
		format = `{"object":"error","message":%q,"code":%d}`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, format, message, status)
}

// lacksKey reports whether a request needs the key and does not have it.
func (s *Server) lacksKey(r *http.Request) bool {
	open := false
	switch s.opts.Runtime {
	case record.VLLM:
		open = !strings.HasPrefix(r.URL.Path, "/v1")
	case record.SGLang:
		open = r.URL.Path == "/metrics"
	default:
	}
	return s.opts.Key != "" && !open && r.Header.Get("Authorization") != "Bearer "+s.opts.Key
}

// admit returns the job that a request asks for. If that does not fit the window, it refuses and returns nil.
func (s *Server) admit(w http.ResponseWriter, body, limit gjson.Result) *job {
	j := s.newJob(body, limit)
	if message := s.overflow(j.prompt, int(limit.Int())); message != "" {
		s.refuse(w, http.StatusBadRequest, message)
		return nil
	}
	return j
}

// overflow is what the server says of a prompt and a cap that are too long, or "" if it takes them.
func (s *Server) overflow(prompt, limit int) string {
	window := s.opts.Context
	vllm := s.opts.Runtime == record.VLLM
	sglang := s.opts.Runtime == record.SGLang
	switch {
	case vllm && limit > window:
		// A cap that only fits without the prompt is lowered instead.
		return fmt.Sprintf("max_tokens=%d cannot be greater than max_model_len=%d.", limit, window)
	case vllm && prompt >= window:
		return fmt.Sprintf("This model's maximum context length is %d tokens. "+
			"However, your prompt contains at least %d input tokens.", window, prompt)
	case sglang && prompt >= window:
		return fmt.Sprintf("The input (%d tokens) is longer than the model's context length (%d tokens).",
			prompt, window)
	case sglang && prompt+limit > window:
		return fmt.Sprintf("Requested token count exceeds the model's maximum context length of %d tokens.", window)
	}
	return ""
}
