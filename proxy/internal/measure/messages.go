package measure

import (
	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// messages is Anthropic's /v1/messages.
type messages struct{}

func (messages) name() record.API { return record.Messages }

func (messages) field(q *Request, key string, v gjson.Result) {
	switch key {
	case "max_tokens":
		q.setLimit(1, v)
	case "system":
		q.addSystem(v)
	case "thinking":
		q.setThinking(v.Get("type"))
		q.hidesThought = v.Get("display").Str == "omitted"
	default:
		q.commonField(key, v)
	}
}

func (messages) event(r *Reply, doc gjson.Result) {
	c := r.choice(0)
	switch doc.Get("type").Str {
	case "message_start":
		r.setModel(doc.Get("message.model"))
		readInputUsage(r, doc.Get("message.usage"))
	case "content_block_start":
		readBlock(c, doc.Get("content_block"))
	case "content_block_delta":
		readBlock(c, doc.Get("delta"))
	case "message_delta":
		endMessage(r, doc.Get("delta.stop_reason"), doc.Get("usage"))
	case "message_stop":
		r.complete = true
	case "message":
		r.setModel(doc.Get("model"))
		items(doc.Get("content"), func(block gjson.Result) { readBlock(c, block) })
		endMessage(r, doc.Get("stop_reason"), doc.Get("usage"))
	default:
		r.failIf(doc.Get("error").Type != gjson.Null)
	}
}

// readBlock reads a content block or a piece of one.
func readBlock(c *choice, block gjson.Result) {
	each(block, func(key string, v gjson.Result) {
		switch key {
		case "text":
			c.content(v.Str)
		case "thinking":
			readThought(c, v)
		case "name":
			c.toolCall(v.Str, "")
		case "partial_json":
			c.toolCall("", v.Str)
		case "input":
			// A stream opens a call with an empty placeholder.
			if !c.reply.streamed || len(v.Map()) > 0 {
				c.toolCall("", v.Raw)
			}
		}
	})
}

func endMessage(r *Reply, reason, usage gjson.Result) {
	r.choice(0).finish(reason.Str)
	// Ollama's first count of the input is an estimate, and this one is real.
	readInputUsage(r, usage)
	r.usage.completion = count(usage.Get("output_tokens")).Or(r.usage.completion)
	if usage.Get("completion_tokens").Exists() {
		readUsage(r, usage, false) // a bridge that passes on chat's
	}
}

// readInputUsage adds the cached tokens, which this API leaves out of its input.
func readInputUsage(r *Reply, usage gjson.Result) {
	u := &r.usage
	input := count(usage.Get("input_tokens"))
	cached := count(usage.Get("cache_read_input_tokens"))
	stored := count(usage.Get("cache_creation_input_tokens"))
	if input.V+cached.V+stored.V == 0 {
		return
	}
	// A count that a later event leaves out still stands.
	u.uncached = input.Or(u.uncached)
	u.cached = cached.Or(u.cached)
	u.stored = stored.Or(u.stored)
	u.prompt = record.Some(u.uncached.V + u.cached.V + u.stored.V)
}
