package measure

import (
	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// usage is what the server said about its own work.
type usage struct {
	prompt, cached, completion, reasoning record.Opt[int64]
	draft, acceptedDraft                  record.Opt[int64]
	queueMS, prefillMS, decodeMS, loadMS  record.Opt[float64]
	// uncached and stored are the other parts of a Messages prompt.
	uncached, stored record.Opt[int64]
	// sent is set once OpenAI's usage object has come.
	sent bool

	// perChoice is set when the counts are on the choices, not in completion.
	perChoice bool
}

// tokenCounts are what one of OpenAI's usage objects says.
type tokenCounts struct{ prompt, cached, completion, reasoning record.Opt[int64] }

// readTokenCounts takes the spellings of chat and of Responses, which servers mix up, and prefers chat's.
func readTokenCounts(doc gjson.Result) (c tokenCounts) {
	var atTop record.Opt[int64] // where SGLang puts the reasoning count
	each(doc, func(key string, v gjson.Result) {
		switch key {
		case "prompt_tokens":
			c.prompt = count(v).Or(c.prompt)
		case "input_tokens":
			c.prompt = c.prompt.Or(count(v))
		case "completion_tokens":
			c.completion = count(v).Or(c.completion)
		case "output_tokens":
			c.completion = c.completion.Or(count(v))
		case "prompt_tokens_details":
			c.cached = count(v.Get("cached_tokens")).Or(c.cached)
		case "input_tokens_details":
			c.cached = c.cached.Or(count(v.Get("cached_tokens")))
		case "completion_tokens_details":
			c.reasoning = count(v.Get("reasoning_tokens")).Or(c.reasoning)
		case "output_tokens_details":
			c.reasoning = c.reasoning.Or(count(v.Get("reasoning_tokens")))
		case "reasoning_tokens":
			atTop = count(v)
		}
	})
	c.reasoning = c.reasoning.Or(atTop)
	return c
}

// placeholder reports whether c is the all-zero usage that Ollama puts on
// every ordinary /v1/completions chunk.
func (c tokenCounts) placeholder() bool { return c.prompt.V == 0 && c.completion.V == 0 }

// readUsage reads OpenAI's usage object. llama.cpp, known by the timings beside
// it, counts each choice apart; the others count all choices together.
func readUsage(r *Reply, doc gjson.Result, besideTimings bool) {
	counts := readTokenCounts(doc)
	if counts.placeholder() {
		return
	}
	u := &r.usage
	u.sent = true
	u.prompt = counts.prompt.Or(u.prompt)
	u.cached = counts.cached.Or(u.cached)
	u.reasoning = counts.reasoning.Or(u.reasoning)
	if besideTimings && r.request.choices > 1 {
		return
	}
	u.completion = counts.completion.Or(u.completion)
}

// promptCounts returns the length of all the request's prompts, and their cached part.
func (r *Reply) promptCounts() (prompt, cached record.Opt[int64]) {
	prompt = r.usage.prompt
	cached = r.usage.cached
	if r.usage.perChoice && r.request.prompts > 1 {
		prompt, cached = r.sumOfPrompts()
	}
	// No prompt is empty: a server that says so does not count.
	if prompt.V == 0 || prompt.V > record.MaxCount || cached.V > record.MaxCount {
		return record.Opt[int64]{}, record.Opt[int64]{}
	}
	return prompt, cached
}

// sumOfPrompts adds up each prompt's first choice. It is unknown unless all were counted.
func (r *Reply) sumOfPrompts() (prompt, cached record.Opt[int64]) {
	for i := range r.request.prompts {
		first := i * r.request.choicesEach()
		if first >= int64(len(r.choices)) || !r.choices[first].prompt.Known {
			return record.Opt[int64]{}, record.Opt[int64]{}
		}
		c := r.choices[first]
		prompt = record.Some(prompt.V + c.prompt.V)
		cached = record.Opt[int64]{V: cached.V + c.cached.V, Known: cached.Known || c.cached.Known}
	}
	return prompt, cached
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
	u.draft = count(doc.Get("draft_n"))
	u.acceptedDraft = count(doc.Get("draft_n_accepted"))
	u.prefillMS = decimal(doc.Get("prompt_ms"))
	u.decodeMS = decimal(doc.Get("predicted_ms"))
	if r.request.choices == 1 {
		u.completion = generated
		return
	}
	u.perChoice = true
	c.reported = generated
	c.prompt = u.prompt
	c.cached = u.cached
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
