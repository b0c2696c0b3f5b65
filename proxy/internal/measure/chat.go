package measure

import (
	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// chat is OpenAI's /v1/chat/completions.
type chat struct{}

func (chat) name() record.API { return record.Chat }

func (chat) field(q *Request, key string, v gjson.Result) {
	switch key {
	case "messages":
		q.addSystemMessages(v)
	case "max_tokens":
		q.setLimit(1, v)
	case "max_completion_tokens":
		q.setLimit(2, v)
	case "n_predict":
		q.setLimit(3, v)
	case "n":
		q.choices = max(count(v).V, 1)
	case "echo":
		q.echo = v.Type == gjson.True
	case "stream_options":
		q.streamOptions = readStreamOptions(v)
	default:
		q.commonField(key, v)
	}
}

func (chat) event(r *Reply, doc gjson.Result) {
	var usage, timings gjson.Result
	each(doc, func(key string, v gjson.Result) {
		switch key {
		case "choices":
			items(v, func(c gjson.Result) { readChoice(r, c) })
		case "model":
			r.setModel(v)
		case "system_fingerprint":
			if v.Str != "" && v.Str != r.fingerprint {
				r.fingerprint = record.Name(v.Str)
			}
		case "usage":
			usage = v
		case "timings":
			timings = v
		case "metrics":
			readVLLMMetrics(r, v)
		case "error":
			r.failIf(v.Type != gjson.Null)
		case "object":
			r.failIf(v.Str == "error")
		}
	})
	// Each choice's timings follow its finish. An unstreamed reply has only the
	// first choice's, and the others are left to the estimate.
	if r.streamed && r.lastFinished != nil {
		readTimings(r, r.lastFinished, timings)
	} else if timings.Exists() {
		readTimings(r, r.choice(0), timings)
	}
	readUsage(r, usage, timings.IsObject())
}

// readChoice reads one element of "choices".
func readChoice(r *Reply, doc gjson.Result) {
	var index int64
	var message gjson.Result
	var text, reason string
	each(doc, func(key string, v gjson.Result) {
		switch key {
		case "index":
			index = count(v).V
		case "delta", "message":
			message = v
		case "text":
			text = v.Str
		case "finish_reason":
			reason = v.Str
		}
	})
	c := r.choice(index)
	c.content(text)
	readMessage(c, message)
	c.finish(reason)
}

// readMessage reads a message or a delta, in OpenAI's or Ollama's spelling.
func readMessage(c *choice, message gjson.Result) {
	var thought, content, calls gjson.Result
	thoughts := 0
	each(message, func(key string, v gjson.Result) {
		switch key {
		case "reasoning", "reasoning_content", "thinking":
			// Some vLLM releases send the same text under two keys.
			if v.Str != "" {
				thought = v
				thoughts++
			}
		case "content", "refusal":
			if v.Str != "" || v.IsArray() {
				content = v
			}
		case "tool_calls":
			calls = v
		case "function_call":
			readCall(c, v)
		}
	})
	if thoughts == 1 {
		c.reply.piece = piece{choice: c, text: thought, thought: true}
	} else if content.Str != "" {
		c.reply.piece = piece{choice: c, text: content}
	}
	c.reasoning(thought.Str)
	c.content(content.Str)
	items(content, func(part gjson.Result) { readPart(c, part) })
	items(calls, func(call gjson.Result) { readCall(c, call.Get("function")) })
}

// readPart reads one of the typed parts that content can be a list of.
func readPart(c *choice, part gjson.Result) {
	if kind := part.Get("type").Str; kind != "thinking" && kind != "reasoning" {
		c.content(part.Get("text").Str)
		return
	}
	readThought(c, part.Get("thinking"))
	c.reasoning(part.Get("text").Str)
}

// readThought reads a thought given as a string or, by Mistral, as text parts.
func readThought(c *choice, thought gjson.Result) {
	c.reasoning(thought.Str)
	items(thought, func(part gjson.Result) { c.reasoning(part.Get("text").Str) })
}

func readCall(c *choice, function gjson.Result) {
	c.toolCall(function.Get("name").Str, function.Get("arguments").String())
}
