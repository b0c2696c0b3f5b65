package measure

import (
	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// scoring is /rerank and /score. Like embeddings, they read text and generate none.
type scoring struct{ api record.API }

func (a scoring) name() record.API { return a.api }

func (scoring) field(q *Request, key string, v gjson.Result) {
	if key == "documents" {
		q.prompts = v.Get("#").Int()
	}
}

func (scoring) event(r *Reply, doc gjson.Result) {
	if !doc.IsArray() {
		embeddings{}.event(r, doc)
		return
	}
	// SGLang counts each document apart, and top_n leaves some out.
	var tokens, counted int64
	items(doc, func(result gjson.Result) {
		if n := count(result.Get("meta_info.prompt_tokens")); n.Known {
			tokens += n.V
			counted++
		}
	})
	if counted >= r.request.prompts {
		r.usage.prompt = record.Some(tokens)
	}
}
