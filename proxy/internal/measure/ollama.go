package measure

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// ollama is Ollama's /api/chat and /api/generate, which differ only in where the
// text stands.
type ollama struct{ api record.API }

func (a ollama) name() record.API { return a.api }

func (ollama) field(q *Request, key string, v gjson.Result) {
	switch key {
	case "messages":
		q.addSystemMessages(v)
	case "system":
		q.addSystem(v)
	case "think":
		q.setThinking(v)
	case "options":
		each(v, func(key string, v gjson.Result) {
			switch key {
			case "num_predict":
				// Ollama reads 0 as no cap.
				q.setLimit(1, v)
				q.limit.Known = q.limit.V > 0
			case "num_ctx":
				q.window = count(v)
				q.window.Known = q.window.V > 0
			case "temperature", "top_p":
				q.commonField(key, v)
			}
		})
	}
}

func (ollama) event(r *Reply, doc gjson.Result) {
	c := r.choice(0)
	c.reasoning(doc.Get("thinking").Str)
	each(doc, func(key string, v gjson.Result) {
		switch key {
		case "model":
			r.setModel(v)
		case "message":
			readMessage(c, v)
		case "response":
			c.content(v.Str)
		case "error":
			r.failIf(v.Type != gjson.Null)
		case "done":
			r.complete = v.Type == gjson.True
		}
	})
	if !r.complete {
		// It gives up on a repeating reply without a word.
		r.failIf(!r.streamed)
		return
	}
	c.finish(cmp.Or(doc.Get("done_reason").Str, "done"))
	u := &r.usage
	u.prompt = count(doc.Get("prompt_eval_count"))
	u.cached = count(doc.Get("prompt_eval_cached_count"))
	u.completion = count(doc.Get("eval_count"))
	if !c.first.Known {
		// Zeros are left out, as when a request only loads the model.
		u.completion.Known = true
	}
	u.loadMS = nanoseconds(doc.Get("load_duration"))
	u.prefillMS = nanoseconds(doc.Get("prompt_eval_duration"))
	u.decodeMS = nanoseconds(doc.Get("eval_duration"))
}

func nanoseconds(v gjson.Result) record.Opt[float64] {
	if ns := decimal(v); ns.Known {
		return record.Millis(time.Duration(ns.V))
	}
	return record.Opt[float64]{}
}
