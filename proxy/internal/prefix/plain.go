package prefix

import (
	"bytes"
	"encoding/binary"
)

// addPlain takes a prompt that the server puts no messages into.
func (r *rendering) addPlain(root, prompt value) bool {
	for _, elsewhere := range [...]string{"context", "input_prefix"} {
		if len(root.get(elsewhere).raw()) > len("null") {
			return false
		}
	}
	r.plain = true
	r.text = root.get("system").appendText(r.text)
	r.instructionsEnd = len(r.text)
	r.systemEnd = len(r.text)
	r.addImages(root.get("images").or(root.get("image_data")))
	prompts := 0
	for item := range prompt.items() {
		prompt = item
		prompts++
	}
	if prompt.holdsNumbers() {
		r.addTokens(prompt.raw())
	}
	start := len(r.text)
	r.text = prompt.appendText(r.text)
	r.cutAtTurnMarks(start)
	return prompts <= 1 && len(r.text) > r.systemEnd && len(r.messages) <= maxMessages
}

// addTokens gives each id four bytes, as a token of text has.
func (r *rendering) addTokens(list []byte) {
	var id uint32
	for _, b := range list {
		switch {
		case b >= '0' && b <= '9':
			id = id*10 + uint32(b-'0')
		case b == ',' || b == ']':
			r.text = binary.LittleEndian.AppendUint32(r.text, id)
			id = 0
		}
	}
}

// turnMark returns what precedes each role, if text opens like one of the usual chat templates.
func turnMark(text []byte) []byte {
	opening := text[:min(len(text), 64)]
	for _, mark := range [...]string{"<|im_start|>", "<|start_header_id|>", "<start_of_turn>", "<|start|>"} {
		if i := bytes.Index(opening, []byte(mark)); i >= 0 {
			return opening[i : i+len(mark)]
		}
	}
	return nil
}

// cutAtTurnMarks finds the messages in the text from start on, if the client applied a template itself.
func (r *rendering) cutAtTurnMarks(start int) {
	mark := turnMark(r.text[start:])
	if mark == nil {
		return
	}
	start += bytes.Index(r.text[start:], mark)
	systemEnd := start
	for index := 0; len(r.messages) <= maxMessages; index++ {
		rest := r.text[start+len(mark):]
		size := bytes.Index(rest, mark)
		if size < 0 {
			break // the last opens the answer that is asked for
		}
		end := start + len(mark) + size
		system := bytes.HasPrefix(rest, []byte("system")) || bytes.HasPrefix(rest, []byte("developer"))
		answer := bytes.HasPrefix(rest, []byte("assistant")) || bytes.HasPrefix(rest, []byte("model"))
		if system && len(r.messages) == 0 {
			systemEnd = end
		} else {
			r.noteMessage(index, start, end, answer)
		}
		start = end
	}
	if len(r.messages) > 0 {
		r.plain = false
		r.systemEnd = systemEnd
	}
}
