package proxytest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// responses serves /v1/responses. Only vLLM and SGLang admit that a reply was cut.
func (s *Server) responses(w http.ResponseWriter, r *http.Request, body gjson.Result) {
	limit := body.Get("max_output_tokens")
	j := s.admit(w, body, limit)
	if j == nil {
		return
	}
	if s.opts.Runtime == record.SGLang && limit.Int() > sglangReserve {
		j.limit = min(j.limit, int(limit.Int())-sglangReserve)
	}
	out := &wire{w: w, stream: body.Get("stream").Bool(), named: true}
	events := [3]string{
		thought:  pick(s.opts.Runtime == record.Ollama, "reasoning_summary_text", "reasoning_text"),
		answer:   "output_text",
		toolCall: "function_call_arguments",
	}
	delta := func(p part, text string) {
		out.send(`{"type":"response.%s.delta","delta":%q}`, events[p], text)
	}
	if !s.generate(r.Context(), j, out.emit(delta)) || out.fail(j.fault) {
		return
	}
	incomplete := j.cut && (s.opts.Runtime == record.VLLM || s.opts.Runtime == record.SGLang)
	status := pick(incomplete, "incomplete", "completed")
	details := pick(incomplete, `,"incomplete_details":{"reason":"max_output_tokens"}`, "")
	output := out.parts(
		`{"type":"reasoning","content":[{"type":"reasoning_text","text":%q}]}`,
		`{"type":"message","content":[{"type":"output_text","text":%q}]}`,
		`{"type":"function_call","name":"f","arguments":%q}`)
	response := fmt.Sprintf(`{"object":"response","model":%q,"status":%q%s,"output":[%s],`+
		`"usage":{"input_tokens":%d,"output_tokens":%d}}`,
		s.opts.Model, status, details, output, j.prompt, j.generated())
	if out.stream {
		response = fmt.Sprintf(`{"type":"response.%s","response":%s}`, status, response)
	}
	out.send("%s", response)
}

// messages serves /v1/messages. Ollama hides a cut behind any tool call.
func (s *Server) messages(w http.ResponseWriter, r *http.Request, body gjson.Result) {
	j := s.admit(w, body, body.Get("max_tokens"))
	if j == nil {
		return
	}
	model := s.replyModel(body)
	out := &wire{w: w, stream: body.Get("stream").Bool(), named: true}
	if out.stream {
		out.send(`{"type":"message_start","message":{"model":%q,"usage":{"input_tokens":%d,"output_tokens":0}}}`,
			model, j.prompt)
	}
	deltas := [3]string{`"thinking_delta","thinking"`, `"text_delta","text"`, `"input_json_delta","partial_json"`}
	delta := func(p part, text string) {
		out.send(`{"type":"content_block_delta","index":%d,"delta":{"type":%s:%q}}`, p, deltas[p], text)
	}
	if !s.generate(r.Context(), j, out.emit(delta)) || out.fail(j.fault) {
		return
	}
	reason := pick(j.cut, "max_tokens", "end_turn")
	if j.made[toolCall] > 0 && (!j.cut || s.opts.Runtime == record.Ollama) {
		reason = "tool_use"
	}
	if out.stream {
		out.send(`{"type":"message_delta","delta":{"stop_reason":%q},"usage":{"output_tokens":%d}}`,
			reason, j.generated())
		out.send(`{"type":"message_stop"}`)
		return
	}
	content := out.parts(
		`{"type":"thinking","thinking":%q}`,
		`{"type":"text","text":%q}`,
		`{"type":"tool_use","name":"f","input":{"q":%q}}`)
	out.send(`{"type":"message","model":%q,"content":[%s],"stop_reason":%q,`+
		`"usage":{"input_tokens":%d,"output_tokens":%d}}`,
		model, content, reason, j.prompt, j.generated())
}

// parts spells each part that has text in its format, as a JSON list's inside.
func (o *wire) parts(formats ...string) string {
	var parts []string
	for p, format := range formats {
		if text := o.text[p].String(); text != "" {
			parts = append(parts, fmt.Sprintf(format, text))
		}
	}
	return strings.Join(parts, ",")
}
