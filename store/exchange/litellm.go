package exchange

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// readLiteLLM reads a row of LiteLLM_SpendLogs, from the table or from the API.
func (rd *reading) readLiteLLM(w *row, r *record.Request) error {
	l := logRow{reading: rd, values: w.byKey()}
	metadata := nested(l.values["metadata"])
	r.ID = l.text("request_id")
	provider := l.text("custom_llm_provider")
	server := serverAt(l.text("api_base"))
	api, inference := liteLLMAPI(l.text("call_type"))
	hosted := rd.Upstreams[server.Host] == "" && isHosted(provider, server.Hostname())
	switch {
	case strings.EqualFold(l.values["cache_hit"].String(), "true") || strings.Contains(r.ID, "_cache_hit"):
		return CacheHit
	case !inference:
		return NotInference
	case hosted && !rd.Hosted:
		return HostedModel
	}
	r.API = api
	r.Upstream = cmp.Or(rd.Upstreams[server.Host], server.Host)
	if r.Upstream == "" && hosted {
		r.Upstream = provider
	}
	r.ServedModel = strings.TrimPrefix(l.text("model"), provider+"/")
	r.Model = cmp.Or(l.text("model_group"), r.ServedModel)

	l.setLiteLLMCaller(metadata, r)
	l.setLiteLLMOutcome(metadata, r)
	l.setLiteLLMTokens(metadata, r)
	setAsked(nested(l.values["proxy_server_request"]), r)
	l.setLiteLLMTimes(r)
	if r.Outcome == record.OK {
		// The reply is there only with store_prompts_in_spend_logs.
		reply := nested(l.values["response"])
		r.FinishReason = record.Name(cmp.Or(reply.Get("choices.0.finish_reason").Str, reply.Get("stop_reason").Str))
	} else if r.Upstream == "" {
		// It refused the request before it chose a server. An upstream of their own would pass for idle hardware.
		r.Upstream = rd.lastUpstream
	}
	if !hosted {
		rd.lastUpstream = r.Upstream
	}
	return l.err
}

func (l *logRow) setLiteLLMTimes(r *record.Request) {
	// Its table holds UTC, without saying so.
	r.StartedAt = l.moment(time.UTC, "startTime")
	ended := l.moment(time.UTC, "endTime")
	l.require("startTime", !r.StartedAt.IsZero())
	l.require("endTime", !ended.IsZero())
	r.LatencyMS = record.Millis(ended.Sub(r.StartedAt))
	if r.StartedAt.Nanosecond() == 0 && ended.Nanosecond() == 0 {
		// The times were cut to seconds, as a spreadsheet does.
		if ms := l.positive("request_duration_ms"); ms.Known {
			r.LatencyMS = record.Some(float64(ms.V))
		}
	}
	// For a reply that did not stream, it copies the end.
	first := l.moment(time.UTC, "completionStartTime")
	if first.After(r.StartedAt) && ended.Sub(first) > time.Millisecond && !r.Stream.Is(false) {
		r.TTFTMS = record.Millis(first.Sub(r.StartedAt))
		r.Stream = record.Some(true)
	}
}

func (l *logRow) setLiteLLMCaller(metadata gjson.Result, r *record.Request) {
	key := l.values["api_key"].Str
	const healthCheck = "litellm-internal-health-check"
	if key == healthCheck || strings.Contains(l.values["request_tags"].String(), healthCheck) {
		r.Purpose = record.PurposeTest
	}
	// Its own hash of the key has no secret in it, and identifies the key to its API.
	l.setSecret("key_hash", key, r)
	r.Client = record.Name(metadata.Get("user_api_key_alias").Str)
	if strings.Contains(r.Client, "@") && !l.UserNames {
		// A key that is named after its owner's address is known by its hash alone.
		r.Client = ""
	}
	r.UserAgent = record.Product(metadata.Get("user_agent").Str)
	if address, err := netip.ParseAddr(l.values["requester_ip_address"].Str); err == nil {
		r.Address = address.WithZone("").String()
	}
	owner := cmp.Or(metadata.Get("user_api_key_user_email").Str, l.values["user"].String())
	if owner == "default_user_id" {
		// That is the master key's, and no person.
		owner = ""
	}
	l.setSecret("user", cmp.Or(l.values["end_user"].String(), owner), r)
}

func (l *logRow) setLiteLLMOutcome(metadata gjson.Result, r *record.Request) {
	if !strings.EqualFold(cmp.Or(l.text("status"), metadata.Get("status").Str), "failure") {
		r.Outcome = record.OK
		return
	}
	failure := metadata.Get("error_information")
	if status := record.Some(failure.Get("error_code").Int()); status.V >= 400 && outcomeOf(status) != "" {
		r.Status = status
	}
	r.Outcome = cmp.Or(outcomeOf(r.Status), record.UpstreamError)
	switch failure.Get("error_class").Str {
	case "ContextWindowExceededError":
		r.ErrorKind = record.ContextOverflow
	case "ProxyModelNotFoundError", "NotFoundError":
		r.ErrorKind = record.ModelMissing
	case "APIConnectionError":
		r.ErrorKind = record.Unreachable
	case "Timeout":
		// Its status is 408, but the server had the request all that time.
		r.Outcome = record.UpstreamError
	}
	r.ErrorKind = r.Failure()
}

func (l *logRow) setLiteLLMTokens(metadata gjson.Result, r *record.Request) {
	prompt := l.positive("prompt_tokens")
	r.CompletionTokens = l.positive("completion_tokens")
	if r.Outcome != record.OK && !r.CompletionTokens.Known {
		// It guesses at a failure's prompt.
		return
	}
	r.PromptTokens = prompt
	usage := func(path string) record.Opt[int64] {
		extra := countIn(metadata.Get("additional_usage_values." + path))
		return countIn(metadata.Get("usage_object." + path)).Or(extra)
	}
	if prompt.Known {
		cached := usage("prompt_tokens_details.cached_tokens").Or(usage("cache_read_input_tokens"))
		r.CachedTokens = record.PartOf(cached, prompt)
	}
	// It writes 0 for a stream whose thinking it did not see.
	if thought := usage("completion_tokens_details.reasoning_tokens"); thought.V > 0 && r.CompletionTokens.Known {
		r.ReasoningTokens = record.PartOf(thought, r.CompletionTokens)
	}
}

// setAsked takes the settings from a request's body, if the log has that.
func setAsked(body gjson.Result, r *record.Request) {
	if !body.Get("model").Exists() {
		return
	}
	r.Stream = record.Some(body.Get("stream").Bool())
	r.Choices = countIn(body.Get("n"))
	// Without one the cap is unknown, as LiteLLM's settings for the model may add it.
	for _, key := range []string{"max_completion_tokens", "max_tokens", "max_output_tokens"} {
		r.MaxTokens = r.MaxTokens.Or(countIn(body.Get(key)))
	}
	if r.MaxTokens.Known {
		r.CapState = record.CapSet
	}
}

// liteLLMAPI takes a call's type, which starts with an "a" if it was asynchronous. A failure may have none, or a path.
func liteLLMAPI(callType string) (api record.API, inference bool) {
	for name, api := range map[string]record.API{
		"completion":         record.Chat,
		"text_completion":    record.Completions,
		"responses":          record.Responses,
		"anthropic_messages": record.Messages,
		"embedding":          record.Embeddings,
		"rerank":             record.Rerank,
	} {
		if callType == name || callType == "a"+name {
			return api, true
		}
	}
	api = apiAt(callType)
	mayGenerate := strings.Contains(callType, "pass") || strings.Contains(callType, "generate_content")
	return api, api != "" || callType == "" || mayGenerate
}

// serverAt keeps only the host and port, as the rest may hold a key.
func serverAt(base string) url.URL {
	u, err := url.Parse(base)
	if err != nil {
		return url.URL{}
	}
	return url.URL{Host: strings.ToLower(u.Host)}
}

// isHosted reports whether a request went to someone else's hardware. Where that is not plain, it did not.
func isHosted(provider, host string) bool {
	under := func(domains ...string) bool {
		return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) })
	}
	address, _ := netip.ParseAddr(host) // a name is not valid
	switch {
	case under("openai.com", "openai.azure.com", "anthropic.com", "googleapis.com", "openrouter.ai", "groq.com",
		"together.xyz", "together.ai", "fireworks.ai", "deepseek.com", "mistral.ai", "deepinfra.com", "x.ai",
		"cerebras.ai", "ollama.com", "api.nvidia.com", "huggingface.co"):
		return true
	case address.IsValid(), host != "" && !strings.Contains(host, "."), under("local", "internal", "lan"):
		return false
	}
	// These speak to a server at any address.
	return !slices.Contains([]string{
		"", "openai", "openai_like", "custom_openai", "text-completion-openai", "custom", "litellm_proxy",
		"hosted_vllm", "vllm", "sglang", "ollama", "ollama_chat", "lm_studio", "llamafile", "triton", "xinference",
		"infinity", "nvidia_nim", "huggingface", "oobabooga", "docker_model_runner", "lemonade",
	}, provider)
}
