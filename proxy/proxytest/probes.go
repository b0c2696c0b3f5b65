package proxytest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// routeProbes adds the pages by which each server describes itself.
func (s *Server) routeProbes() {
	o := s.opts
	page := func(path, format string, args ...any) {
		s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			(&wire{w: w}).send(format, args...)
		})
	}
	models := func(id, owner, more string) {
		page("/v1/models", `{"object":"list","data":[{"id":%q,"object":"model","owned_by":%q%s}]}`, id, owner, more)
	}
	switch o.Runtime {
	case record.VLLM:
		models(o.Model, "vllm", fmt.Sprintf(`,"root":"/models/%s-FP8","max_model_len":%d`, o.Model, o.Context))
		page("/version", `{"version":%q}`, o.Version)
	case record.SGLang:
		models(o.Model, "sglang", fmt.Sprintf(`,"max_model_len":%d`, o.Context))
		page("/server_info", `{"version":%q,"api_key":%q,"quantization":"fp8","tp_size":1,"max_running_requests":%d,`+
			`"speculative_algorithm":%s,"stream_response_default_include_usage":false}`,
			o.Version, o.Key, o.Slots, pick(o.TokensPerChunk > 1, `"EAGLE"`, "null"))
	case record.LlamaCpp:
		models(o.Model, "llamacpp", "")
		page("/props", `{"build_info":%q,"total_slots":%d,"model_path":"/models/%s-Q4_K_M.gguf",`+
			`"default_generation_settings":{"n_ctx":%d}}`,
			o.Version, o.Slots, o.Model, o.Context)
	case record.Ollama:
		models(o.Model+":latest", "library", "")
		page("/api/version", `{"version":%q}`, o.Version)
		s.mux.HandleFunc("GET /api/ps", func(w http.ResponseWriter, _ *http.Request) {
			loaded := fmt.Sprintf(`{"name":"%s:latest","digest":"0123456789abcdef","context_length":%d,`+
				`"details":{"quantization_level":"Q4_K_M"}}`, o.Model, o.Context)
			(&wire{w: w}).send(`{"models":[%s]}`, pick(s.Stats().Requests > 0, loaded, ""))
		})
		return
	default:
		models(o.Model, "someone", "")
		return
	}
	s.mux.HandleFunc("GET /metrics", s.metrics)
	s.post("/tokenize", s.tokenize)
}

func (s *Server) tokenize(w http.ResponseWriter, _ *http.Request, body gjson.Result) {
	n := len(strings.Fields(body.Get(pick(s.opts.Runtime == record.LlamaCpp, "content", "prompt")).Str))
	if s.opts.Runtime != record.LlamaCpp && body.Get("add_special_tokens").Type != gjson.False {
		n++
	}
	(&wire{w: w}).send(`{"tokens":[%s]}`, strings.TrimSuffix(strings.Repeat("7,", n), ","))
}

func (s *Server) metrics(w http.ResponseWriter, _ *http.Request) {
	names := map[record.Runtime][3]string{
		record.VLLM:   {"vllm:num_requests_running", "vllm:num_requests_waiting", "vllm:generation_tokens_total"},
		record.SGLang: {"sglang:num_running_reqs", "sglang:num_queue_reqs", "sglang:generation_tokens_total"},
		record.LlamaCpp: {
			"llamacpp:requests_processing", "llamacpp:requests_deferred", "llamacpp:tokens_predicted_total",
		},
	}[s.opts.Runtime]
	st := s.Stats()
	fmt.Fprintf(w, "%s %d\n%s %d\n%s %d\n", names[0], st.Running, names[1], st.Waiting, names[2], s.published())
	if s.opts.Runtime == record.VLLM && s.opts.TokensPerChunk > 1 {
		fmt.Fprintf(w, "vllm:spec_decode_num_draft_tokens_total %d\nvllm:spec_decode_num_accepted_tokens_total %d\n",
			st.Drafted, st.DraftAccepted)
	}
}
