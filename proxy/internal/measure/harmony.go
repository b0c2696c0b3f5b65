package measure

import "strings"

// gpt-oss writes a series of messages, each with a header that names its channel. Where
// no parser takes them apart, the content reads:
//
//	<|channel|>analysis<|message|>…<|end|><|start|>assistant<|channel|>final<|message|>…
//
// A tool call has "commentary to=…" in place of "final", and llama.cpp drops the second header.
const (
	harmonyStart   = "<|start|>"
	harmonyChannel = "<|channel|>"
	harmonyMessage = "<|message|>"
	harmonyEnd     = "<|end|>"
	harmonyThought = harmonyChannel + "analysis" + harmonyMessage
	harmonyAnswer  = harmonyChannel + "final" + harmonyMessage

	longestHeader = 256
)

// closers returns the tags that end the thought which t opens.
func (t tagPair) closers() []string {
	switch {
	case t.open == harmonyThought:
		return []string{harmonyEnd, harmonyChannel}
	case t.isWord():
		return []string{t.close, "assistantcommentary"}
	}
	return []string{t.close}
}

// readHeader skips the header that may follow a thought, and returns the text after it.
func (c *choice) readHeader(text string) string {
	all := string(c.held) + text
	c.held = nil
	begins := func(tag string) bool { return strings.HasPrefix(all, tag) || strings.HasPrefix(tag, all) }
	header, rest, whole := strings.Cut(all, harmonyMessage)
	switch {
	case !begins(harmonyStart) && !begins(harmonyChannel), len(header) > longestHeader:
		c.phase = inAnswer
		return all
	case !whole:
		c.held = []byte(all)
		return ""
	}
	c.phase = inAnswer
	if _, recipient, isCall := strings.Cut(header, "to="); isCall {
		name, _, _ := strings.Cut(recipient, "<|")
		c.toolCall(strings.TrimSpace(strings.TrimPrefix(name, "functions.")), "")
	} else if strings.HasSuffix(header, "analysis") {
		c.phase = inThought
	}
	return rest
}
