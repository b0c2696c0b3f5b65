package measure

import (
	"cmp"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// llamaCpp is llama.cpp's own /completion and /infill. They take the fields of
// OpenAI's completions.
type llamaCpp struct{}

func (llamaCpp) name() record.API { return record.LlamaCppCompletion }

func (llamaCpp) field(q *Request, key string, v gjson.Result) {
	if key == "n_cmpl" {
		key = "n"
	}
	completions{}.field(q, key, v)
}

func (llamaCpp) event(r *Reply, doc gjson.Result) {
	// Several choices, unstreamed, come as a list.
	for _, result := range doc.Array() {
		r.failIf(result.Get("error").Type != gjson.Null)
		c := r.choice(count(result.Get("index")).V)
		c.content(result.Get("content").Str)
		if result.Get("stop").Type != gjson.True {
			continue
		}
		r.setModel(result.Get("model"))
		c.finish(cmp.Or(result.Get("stop_type").Str, "stop"))
		r.filledContext = r.filledContext || result.Get("truncated").Type == gjson.True
		r.usage.completion = count(result.Get("tokens_predicted"))
		readTimings(r, c, result.Get("timings"))
		r.usage.prompt = count(result.Get("tokens_evaluated")).Or(r.usage.prompt)
		c.prompt = r.usage.prompt
	}
	r.complete = r.finished >= r.request.choices
}
