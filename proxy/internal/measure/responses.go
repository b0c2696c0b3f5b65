package measure

import (
	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// responses is OpenAI's /v1/responses.
type responses struct{}

func (responses) name() record.API { return record.Responses }

func (responses) field(q *Request, key string, v gjson.Result) {
	switch key {
	case "max_output_tokens":
		q.setLimit(1, v)
	case "instructions":
		// They come before the input's system messages, whatever the keys' order.
		q.system = v.Str + q.system
	case "input":
		q.addSystemMessages(v)
	default:
		q.commonField(key, v)
	}
}

func (responses) event(r *Reply, doc gjson.Result) {
	if !r.streamed {
		readResponse(r, doc)
		return
	}
	c := r.choice(0)
	switch doc.Get("type").Str {
	case "response.output_text.delta", "response.refusal.delta":
		c.content(doc.Get("delta").Str)
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		c.reasoning(doc.Get("delta").Str)
	case "response.output_item.added":
		c.toolCall(doc.Get("item.name").Str, "")
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		c.toolCall("", doc.Get("delta").Str)
	case "response.created":
		r.setModel(doc.Get("response.model"))
	case "response.completed", "response.incomplete", "response.failed":
		readResponse(r, doc.Get("response"))
		r.complete = true
	case "error", "":
		r.failIf(doc.Get("type").Exists() || doc.Get("error").Type != gjson.Null)
	}
}

// readResponse reads a whole response, with which a stream also ends.
func readResponse(r *Reply, doc gjson.Result) {
	c := r.choice(0)
	r.setModel(doc.Get("model"))
	if !c.first.Known {
		items(doc.Get("output"), func(item gjson.Result) { readOutputItem(c, item) })
	}
	u, usage := &r.usage, doc.Get("usage")
	u.prompt, u.cached = count(usage.Get("input_tokens")), count(usage.Get("input_tokens_details.cached_tokens"))
	u.completion, u.reasoning = count(usage.Get("output_tokens")), count(usage.Get("output_tokens_details.reasoning_tokens"))

	status, why := doc.Get("status").Str, doc.Get("incomplete_details.reason").Str
	r.failIf(status == "failed" || doc.Get("error").Type != gjson.Null)
	switch {
	case status == "incomplete" && why != "" && why != "max_output_tokens":
		c.finish(why) // a content filter, which is no limit on length
	case status == "completed", status == "incomplete", status == "failed":
		c.finish(status)
	}
}

func readOutputItem(c *choice, item gjson.Result) {
	switch item.Get("type").Str {
	case "reasoning":
		parts := item.Get("content")
		if !parts.Get("0").Exists() {
			parts = item.Get("summary") // where Ollama puts the whole thought
		}
		items(parts, func(part gjson.Result) { c.reasoning(part.Get("text").Str) })
	case "message":
		items(item.Get("content"), func(part gjson.Result) { c.content(part.Get("text").Str + part.Get("refusal").Str) })
	default:
		readCall(c, item)
	}
}
