package proxytest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// chat serves /v1/chat/completions and /v1/completions.
func (s *Server) chat(w http.ResponseWriter, r *http.Request, body gjson.Result) {
	runtime := s.opts.Runtime
	limit := body.Get("max_completion_tokens")
	if limit.Type != gjson.Number || runtime == record.Ollama {
		limit = body.Get("max_tokens")
	}
	out := &wire{w: w, stream: body.Get("stream").Bool()}
	if runtime == record.VLLM && !out.stream && len(body.Get("stream_options").Map()) > 0 {
		s.refuse(w, http.StatusBadRequest, "Stream options can only be defined when `stream=True`.")
		return
	}
	j := s.admit(w, body, limit)
	if j == nil {
		return
	}
	c := &completion{s: s, plain: !strings.Contains(r.URL.Path, "/chat/")}
	object := pick(c.plain, "text_completion", pick(out.stream, "chat.completion.chunk", "chat.completion"))
	c.head = fmt.Sprintf(`{"id":"chatcmpl-0123456789abcdef0123456789abcdef",`+
		`"object":%q,"created":1767225600,"model":%q`, object, s.replyModel(body))
	if out.stream && !c.plain && runtime != record.Ollama {
		out.send(`%s,"choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}`, c.head)
	}
	delta := func(p part, text string) {
		out.send(`%s,"choices":[{"index":0,%s,"logprobs":null,"finish_reason":null}]}`,
			c.head, c.text("delta", only(p, text)))
	}
	if !s.generate(r.Context(), j, out.emit(delta)) || out.fail(j.fault) {
		return
	}
	last := fmt.Sprintf(`%s,"choices":[{"index":0,%s,"finish_reason":%q}]`,
		c.head, c.text(pick(out.stream, "delta", "message"), out.texts()), s.finishReason(j))
	timings := pick(runtime == record.LlamaCpp, ","+timings(j), "")
	switch {
	case !out.stream:
		out.send(`%s,%s%s}`, last, c.usage(j), timings)
		return
	case body.Get("stream_options.include_usage").Bool():
		out.send(`%s}`, last)
		out.send(`%s,"choices":[],%s%s}`, c.head, c.usage(j), timings)
	default:
		out.send(`%s%s}`, last, timings)
	}
	out.send("[DONE]")
}

// A completion spells one reply's text.
type completion struct {
	s               *Server
	head            string
	plain           bool // /v1/completions
	thinking, named bool
}

// inline joins the thought and the answer as the model wrote them.
func (c *completion) inline(texts [3]string) string {
	content := texts[thought]
	if content != "" && !c.thinking {
		content = "<think>" + content
		c.thinking = true
	}
	if c.thinking && texts[answer]+texts[toolCall] != "" {
		content += "</think>"
		c.thinking = false
	}
	return content + texts[answer]
}

func (c *completion) text(key string, texts [3]string) string {
	if c.plain || c.s.opts.InlineThoughts {
		texts[answer] = c.inline(texts)
		texts[thought] = ""
	}
	if c.plain {
		return fmt.Sprintf(`"text":%q`, texts[answer])
	}
	message := fmt.Sprintf(`%q:{%s"content":%q`, key, pick(key == "message", `"role":"assistant",`, ""), texts[answer])
	if texts[thought] != "" {
		old := c.s.opts.Runtime == record.SGLang || c.s.opts.Runtime == record.LlamaCpp
		message += fmt.Sprintf(`,%q:%q`, pick(old, "reasoning_content", "reasoning"), texts[thought])
	}
	if texts[toolCall] != "" {
		message += fmt.Sprintf(`,"tool_calls":[{"index":0,"type":"function","function":{%s"arguments":%q}}]`,
			pick(c.named, "", `"name":"f",`), texts[toolCall])
		c.named = true
	}
	return message + "}"
}

func (s *Server) finishReason(j *job) string {
	switch {
	case j.fault == Abort:
		return "abort"
	case j.cut:
		return "length"
	case j.made[toolCall] > 0:
		return "tool_calls"
	}
	return "stop"
}

func (c *completion) usage(j *job) string {
	parsed := !c.plain && !c.s.opts.InlineThoughts
	var reasoning string
	switch runtime := c.s.opts.Runtime; {
	case runtime == record.SGLang:
		// A thought that no parser took out of the text counts as 0.
		reasoning = fmt.Sprintf(`,"reasoning_tokens":%d`, pick(parsed, j.made[thought], 0))
	case runtime == record.VLLM && parsed:
		// The false zero of a reasoning parser that has no counter.
		reasoning = `,"completion_tokens_details":{"reasoning_tokens":0}`
	}
	return fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d%s}`,
		j.prompt, j.generated(), j.prompt+j.generated(), reasoning)
}

func timings(j *job) string {
	return fmt.Sprintf(`"timings":{"cache_n":0,"prompt_n":%d,"prompt_ms":%g,"predicted_n":%d,"predicted_ms":%g}`,
		j.prompt, record.Millis(j.prefill).V, j.generated(), record.Millis(j.decode).V)
}

func (s *Server) embeddings(w http.ResponseWriter, _ *http.Request, body gjson.Result) {
	j := s.newJob(body, gjson.Result{})
	out := &wire{w: w}
	out.send(`{"object":"list","model":%q,"data":[{"index":0,"embedding":[0.1,0.2]}],`+
		`"usage":{"prompt_tokens":%[2]d,"total_tokens":%[2]d}}`, s.opts.Model, j.prompt)
}
