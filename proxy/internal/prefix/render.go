package prefix

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"

	"tacho/proxy/internal/measure"
	"tacho/store/record"
)

// mediaBytes is the most text that an image or a sound counts as: about 500 tokens.
const mediaBytes = 2048

// maxMessages is the longest history that is read.
const maxMessages = 20_000

// A rendering is a prompt as the server would see it, less its chat template: the tools, the
// system prompt and the history, in one text. Its buffers serve one request after another.
type rendering struct {
	body, arguments document
	unescaped       []byte

	seed    maphash.Seed
	api     record.API
	runtime record.Runtime

	text []byte
	// toolEnds, instructionsEnd, systemEnd and the messages' ends are offsets in text. The
	// instructions are the part of the system prompt that does not come from messages.
	toolEnds                   []int
	instructionsEnd, systemEnd int
	messages                   []message
	// blocks are the marks of the whole text, and systemBlocks those of the system prompt alone.
	blocks, systemBlocks []mark
	// plain is set for a prompt that is one text, with no messages.
	plain bool
	// previous is the id of the response that the prompt continues. salt divides the server's cache.
	previous, salt []byte
}

// A message is one of the history's.
type message struct {
	// index is its place in the request's list.
	index     int
	end, size int
	answer    bool
	// sum is its hash, and chain that of the history up to its end.
	sum, chain uint64
}

// render reports false for a request whose prompt is not all there to be read.
func (r *rendering) render(body []byte) bool {
	r.text = r.text[:0]
	r.toolEnds = r.toolEnds[:0]
	r.messages = r.messages[:0]
	r.previous = nil
	r.plain = false
	root := r.body.parse(body)
	r.salt = root.get("cache_salt").word()
	switch r.api {
	case record.Chat, record.OllamaChat, record.Messages:
		r.addTools(root.get("tools").or(root.get("functions")))
		return r.addConversation(root.get("system"), root.get("messages"))
	case record.Responses:
		r.previous = root.get("previous_response_id").word()
		r.addTools(root.get("tools"))
		return !root.get("conversation").exists() && r.addConversation(root.get("instructions"), root.get("input"))
	case record.SGLangGenerate:
		return r.addPlain(root, root.get("text").or(root.get("input_ids")))
	default:
		return r.addPlain(root, root.get("prompt"))
	}
}

// length is that of a part of the text as the server sees it, with an escape as one byte. That leaves
// out the backslashes that are text too, which are few.
func (r *rendering) length(from, to int) int {
	if r.plain {
		return to - from
	}
	return to - from - bytes.Count(r.text[from:to], []byte(`\`))
}

func (r *rendering) addTools(tools value) {
	for tool := range tools.items() {
		function := tool.get("function").or(tool)
		if name := function.get("name"); name.exists() {
			r.text = append(name.appendText(r.text), 0)
			r.text = append(function.get("description").appendText(r.text), 0)
			r.addJSON(function.get("parameters").or(function.get("input_schema")))
		} else {
			r.text = tool.appendJSON(r.text, true)
		}
		r.toolEnds = append(r.toolEnds, len(r.text))
	}
}

// addJSON keeps the order of keys, which templates print as it came. Ollama parses it away.
func (r *rendering) addJSON(v value) { r.text = v.appendJSON(r.text, r.runtime == record.Ollama) }

func (r *rendering) toolsEnd() int {
	if len(r.toolEnds) == 0 {
		return 0
	}
	return r.toolEnds[len(r.toolEnds)-1]
}

func (r *rendering) addConversation(system, messages value) bool {
	r.addContent(system, r.addSystemText)
	r.instructionsEnd = len(r.text)
	// Ollama gathers every system message at the front, wherever it stood.
	gathers := r.runtime == record.Ollama
	leading := 0
	for m := range messages.items() {
		if isSystem(m) && len(r.previous) == 0 {
			r.addContent(m.get("content"), r.addSystemText)
			leading++
		} else if !gathers {
			break
		}
	}
	r.systemEnd = len(r.text)
	if messages.kind() == '"' {
		r.addRole([]byte("user"))
		r.addText(messages)
		r.noteMessage(0, r.systemEnd, len(r.text), false)
	}
	index := 0
	for m := range messages.items() {
		if leading > 0 && isSystem(m) {
			leading--
		} else {
			r.addMessage(index, m)
		}
		if index++; index > maxMessages {
			return false
		}
	}
	return len(r.messages) > 0
}

func isSystem(message value) bool {
	role := string(message.get("role").word())
	return role == "system" || role == "developer"
}

// addSystemText undoes the escapes, as a break is given by its byte. It treats the line that Claude Code
// changes with each request as the server does.
func (r *rendering) addSystemText(v value) {
	start := len(r.text)
	r.text = v.appendText(r.text)
	text := r.text[start:]
	line := text[:measure.BillingLineSize(text)]
	switch {
	case r.api != record.Messages || len(line) == 0:
	case r.runtime == record.VLLM:
		r.text = append(r.text[:start], text[len(line):]...)
	case r.runtime == record.LlamaCpp:
		if _, stamp, found := bytes.Cut(line, []byte("cch=")); found {
			copy(stamp, "fffff")
		}
	}
}

func (r *rendering) addText(v value) { r.text = v.appendSpelled(r.text) }

// addAnswerText leaves out a thought at the start. Most templates drop earlier thoughts, so a
// client that does the same changes nothing.
func (r *rendering) addAnswerText(v value) {
	start := len(r.text)
	r.addText(v)
	text := trimSpelledSpace(r.text[start:])
	if bytes.HasPrefix(text, []byte("<think>")) {
		if _, answer, closed := bytes.Cut(text, []byte("</think>")); closed {
			text = trimSpelledSpace(answer)
		}
	}
	r.text = append(r.text[:start], text...)
}

// addRole is about as long as what a template puts around a message.
func (r *rendering) addRole(role []byte) {
	r.text = append(r.text, "\x00\x00\x00\x00"...)
	r.text = append(r.text, role...)
	r.text = append(r.text, "\x00\x00\x00\x00"...)
}

func (r *rendering) addMessage(index int, m value) {
	start := len(r.text)
	role := m.get("role").word()
	answer := string(role) == "assistant"
	switch kind := m.get("type").word(); {
	case string(kind) == "reasoning":
		return
	case len(role) == 0:
		// An item of the Responses API, such as a call or its output.
		answer = bytes.HasSuffix(kind, []byte("_call"))
		r.addRole(kind)
		r.addPart(m, r.addText)
	case answer:
		r.addRole(role)
		empty := len(r.text)
		r.addContent(m.get("content"), r.addAnswerText)
		for call := range m.get("tool_calls").items() {
			r.addCall(call.get("function").or(call))
		}
		r.addCall(m.get("function_call"))
		if len(r.text) == empty {
			r.text = r.text[:start] // it held only a thought
			return
		}
	default:
		r.addRole(role)
		r.addImages(m.get("images"))
		r.addContent(m.get("content"), r.addText)
	}
	r.noteMessage(index, start, len(r.text), answer)
}

func (r *rendering) noteMessage(index, start, end int, answer bool) {
	m := message{index: index, end: end, size: end - start, answer: answer}
	m.sum = maphash.Bytes(r.seed, r.text[start:end])
	m.chain = m.sum
	if len(r.messages) > 0 {
		m.chain = join(r.messages[len(r.messages)-1].chain, m.sum)
	}
	r.messages = append(r.messages, m)
}

// addContent takes a string, or a list of parts.
func (r *rendering) addContent(content value, addText func(value)) {
	if content.kind() == '"' {
		addText(content)
	}
	for part := range content.items() {
		r.addPart(part, addText)
	}
}

func (r *rendering) addPart(part value, addText func(value)) {
	switch string(part.get("type").word()) {
	case "text", "input_text", "output_text", "":
		addText(part.get("text").or(part))
	case "thinking", "redacted_thinking", "reasoning":
	case "tool_use", "function_call", "custom_tool_call":
		r.addCall(part)
	case "tool_result", "function_call_output", "custom_tool_call_output":
		r.addContent(part.get("content").or(part.get("output")), r.addText)
	default:
		r.addMedia(part)
	}
}

// addCall leaves out the call's id, which few templates print.
func (r *rendering) addCall(call value) {
	r.addText(call.get("name"))
	arguments := call.get("arguments").or(call.get("input"))
	if arguments.kind() == '"' {
		// Servers parse these for the template.
		r.unescaped = arguments.appendText(r.unescaped[:0])
		if parsed := r.arguments.parse(r.unescaped); parsed.kind() == '{' {
			arguments = parsed
		}
	}
	r.addJSON(arguments)
}

func (r *rendering) addImages(images value) {
	if images.kind() == '"' {
		r.addMedia(images)
	}
	for image := range images.items() {
		r.addMedia(image)
	}
}

// addMedia keeps megabytes of base64 from outweighing the text.
func (r *rendering) addMedia(part value) {
	start := len(r.text)
	r.text = part.appendJSON(r.text, true)
	if media := r.text[start:]; len(media) > mediaBytes {
		binary.LittleEndian.PutUint64(media, maphash.Bytes(r.seed, media))
		r.text = r.text[:start+mediaBytes]
	}
}
