package measure

import (
	"strings"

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
		q.system = withoutBillingLine(v.Str) + q.system
	case "input":
		q.addSystemMessages(v)
	default:
		q.commonField(key, v)
	}
}

// A stream repeats each part of the output at several stages, and some servers leave out
// the early ones. So each kind of part is read at the first stage that shows it.
type (
	outputPart  uint8
	outputStage uint8
	// outputStages holds that stage for each kind.
	outputStages [callArguments + 1]outputStage
)

const (
	answerText outputPart = iota
	thoughtText
	callName
	callArguments
)

const (
	inDelta outputStage = iota + 1
	inPartDone
	inItemDone
	inResponse
)

func readOutput(r *Reply, part outputPart, stage outputStage, text string) {
	if first := r.stages[part]; text == "" || first != 0 && first != stage {
		return
	}
	r.stages[part] = stage
	c := r.choice(0)
	switch part {
	case answerText:
		c.content(text)
	case thoughtText:
		c.reasoning(text)
	case callName:
		c.toolCall(text, "")
	case callArguments:
		c.toolCall("", text)
	}
}

func (responses) event(r *Reply, doc gjson.Result) {
	r.choice(0)
	if !r.streamed {
		readResponse(r, doc)
		return
	}
	switch doc.Get("type").Str {
	case "response.output_text.delta", "response.refusal.delta":
		readOutput(r, answerText, inDelta, doc.Get("delta").Str)
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		readOutput(r, thoughtText, inDelta, doc.Get("delta").Str)
	case "response.output_item.added":
		readOutput(r, callName, inDelta, doc.Get("item.name").Str)
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		readOutput(r, callArguments, inDelta, doc.Get("delta").Str)
	case "response.output_text.done":
		readOutput(r, answerText, inPartDone, doc.Get("text").Str)
	case "response.reasoning_text.done", "response.reasoning_summary_text.done":
		readOutput(r, thoughtText, inPartDone, doc.Get("text").Str)
	case "response.function_call_arguments.done", "response.custom_tool_call_input.done":
		readOutput(r, callArguments, inPartDone, doc.Get("arguments").Str+doc.Get("input").Str)
	case "response.output_item.done":
		readOutputItem(r, inItemDone, doc.Get("item"))
	case "response.created":
		r.setModel(doc.Get("response.model"))
	case "response.completed", "response.incomplete", "response.failed":
		readResponse(r, doc.Get("response"))
		r.complete = true
	case "error", "response.error", "":
		r.failIf(doc.Get("type").Exists() || doc.Get("error").Type != gjson.Null)
	}
}

// readResponse reads a whole response, with which a stream also ends.
func readResponse(r *Reply, doc gjson.Result) {
	c := r.choice(0)
	r.setModel(doc.Get("model"))
	r.responseID = strings.Clone(doc.Get("id").Str)
	// Text that was streamed raw may be parsed into other items here.
	streamedText := r.stages[answerText] != 0
	items(doc.Get("output"), func(item gjson.Result) {
		if !streamedText || r.stages[callName] != 0 && item.Get("name").Exists() {
			readOutputItem(r, inResponse, item)
		}
	})
	readUsage(r, doc.Get("usage"), false)

	status := doc.Get("status").Str
	why := doc.Get("incomplete_details.reason").Str
	r.failIf(status == "failed" || doc.Get("error").Type != gjson.Null)
	switch {
	case status == "incomplete" && why != "" && why != "max_output_tokens":
		c.finish(why) // a content filter, which is no limit on length
	case status == "completed", status == "incomplete", status == "failed":
		c.finish(status)
	}
}

// Response returns the id by which a later request may continue from this reply, if it has one,
// and the length of the answer that the server would then put into the prompt.
func (r *Reply) Response() (id string, chars int) {
	if r.responseID == "" {
		return "", 0
	}
	return r.responseID, int(r.summary().answer.chars)
}

func readOutputItem(r *Reply, stage outputStage, item gjson.Result) {
	switch item.Get("type").Str {
	case "reasoning":
		parts := item.Get("content")
		if !parts.Get("0").Exists() {
			parts = item.Get("summary") // where Ollama puts the whole thought
		}
		items(parts, func(part gjson.Result) { readOutput(r, thoughtText, stage, part.Get("text").Str) })
	case "message":
		items(item.Get("content"), func(part gjson.Result) {
			readOutput(r, answerText, stage, part.Get("text").Str+part.Get("refusal").Str)
		})
	default:
		readOutput(r, callName, stage, item.Get("name").Str)
		readOutput(r, callArguments, stage, item.Get("arguments").String()+item.Get("input").Str)
	}
}
