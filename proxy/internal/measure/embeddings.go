package measure

import (
	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// embeddings is OpenAI's /v1/embeddings and Ollama's /api/embed.
type embeddings struct{}

func (embeddings) name() record.API { return record.Embeddings }

func (embeddings) field(*Request, string, gjson.Result) {}

func (embeddings) event(r *Reply, doc gjson.Result) {
	each(doc, func(key string, v gjson.Result) {
		switch key {
		case "model":
			r.setModel(v)
		case "usage":
			r.usage.prompt = count(v.Get("prompt_tokens"))
			if r.usage.prompt.V == 0 {
				r.usage.prompt = count(v.Get("total_tokens"))
			}
		case "load_duration":
			r.usage.loadMS = nanoseconds(v)
		case "object":
			r.failIf(v.Str == "error")
		case "prompt_eval_count":
			r.usage.prompt = count(v)
		case "error":
			r.failIf(v.Type != gjson.Null)
		}
	})
}
