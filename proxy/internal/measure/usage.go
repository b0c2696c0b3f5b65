package measure

import (
	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// usage is what the server said about its own work.
type usage struct {
	prompt, cached, completion, reasoning record.Opt[int64]
	draft, acceptedDraft                  record.Opt[int64]
	queueMS, prefillMS, decodeMS          record.Opt[float64]

	// perChoice is set when the counts are on the choices, not in completion.
	perChoice bool
}

// readUsage reads OpenAI's usage object. llama.cpp, known by the timings beside
// it, counts each choice apart; the others count all choices together.
func readUsage(r *Reply, doc gjson.Result, besideTimings bool) {
	if !doc.IsObject() || placeholderUsage(doc) {
		return
	}
	u := &r.usage
	u.prompt = count(doc.Get("prompt_tokens")).Or(u.prompt)
	u.cached = count(doc.Get("prompt_tokens_details.cached_tokens")).Or(u.cached)
	// SGLang puts the reasoning count at the top.
	u.reasoning = count(doc.Get("completion_tokens_details.reasoning_tokens")).
		Or(count(doc.Get("reasoning_tokens"))).Or(u.reasoning)
	if besideTimings && r.request.choices > 1 {
		return
	}
	u.completion = count(doc.Get("completion_tokens")).Or(u.completion)
}

// placeholderUsage reports whether doc is the all-zero usage that Ollama puts on
// every ordinary /v1/completions chunk.
func placeholderUsage(doc gjson.Result) bool {
	return count(doc.Get("prompt_tokens")).V == 0 && count(doc.Get("completion_tokens")).V == 0
}

// readTimings reads the timings that llama.cpp sends unasked, for choice c.
func readTimings(r *Reply, c *choice, doc gjson.Result) {
	generated := count(doc.Get("predicted_n"))
	if !generated.Known {
		return
	}
	u := &r.usage
	u.cached = count(doc.Get("cache_n")).Or(u.cached)
	if uncached := count(doc.Get("prompt_n")); uncached.Known {
		u.prompt = record.Some(uncached.V + u.cached.V)
	}
	u.draft, u.acceptedDraft = count(doc.Get("draft_n")), count(doc.Get("draft_n_accepted"))
	u.prefillMS, u.decodeMS = decimal(doc.Get("prompt_ms")), decimal(doc.Get("predicted_ms"))
	if r.request.choices == 1 {
		u.completion = generated
		return
	}
	c.reported, u.perChoice = generated, true
}

// readVLLMMetrics reads what --enable-per-request-metrics adds.
func readVLLMMetrics(r *Reply, doc gjson.Result) {
	if !doc.IsObject() {
		return
	}
	u := &r.usage
	u.queueMS = decimal(doc.Get("queue_time_ms"))
	u.prefillMS = decimal(doc.Get("time_to_first_token_ms"))
	u.decodeMS = decimal(doc.Get("generation_time_ms"))
	u.draft = count(doc.Get("speculative_decoding.num_draft_tokens"))
	u.acceptedDraft = count(doc.Get("speculative_decoding.num_accepted_draft_tokens"))
}
