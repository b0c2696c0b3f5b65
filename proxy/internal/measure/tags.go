package measure

import (
	"strings"

	"tacho/store/record"
)

// A tagPair marks a thought that no server-side parser took out of the content.
type tagPair struct{ open, close string }

var thoughtTags = [...]tagPair{
	{"<think>", "</think>"},
	{"<thinking>", "</thinking>"},
	{"<seed:think>", "</seed:think>"},
	{"<mm:think>", "</mm:think>"},
	{"◁think▷", "◁/think▷"},
	{"<|START_THINKING|>", "<|END_THINKING|>"},
	{"[THINK]", "[/THINK]"},             // Mistral
	{"<|channel>thought", "<channel|>"}, // Gemma 4
	{harmonyThought, harmonyAnswer},     // gpt-oss
	{"analysis", "assistantfinal"},      // gpt-oss with its special tokens stripped
}

// isWord reports whether the tags could as well be plain text, so that they
// count only when both come.
func (t tagPair) isWord() bool { return t.open == "analysis" }

// longestTag bounds how much of one chunk is searched again with the next.
const longestTag = 30

// A phase is where a choice's content stands.
type phase uint8

const (
	// opening: only space, or the start of an opening tag, has come.
	opening phase = iota
	// inThought: a tag was opened.
	inThought
	// unmarked: it reads as an answer, but the chat template may have opened a
	// thought in the prompt. A closing tag would show that.
	unmarked
	// inHeader: one of gpt-oss's thoughts has ended, and a header may follow.
	inHeader
	// inAnswer: tags are text from here on.
	inAnswer
)

// readOpening decides whether the content opens with a tag, and returns the
// text that follows.
func (c *choice) readOpening(text string) string {
	all := string(c.held) + text
	start := strings.TrimLeft(all, " \t\r\n")
	undecided := false
	for _, tag := range thoughtTags {
		if rest, opens := strings.CutPrefix(start, tag.open); opens {
			c.closers = tag.closers()
			c.held = nil
			if tag.isWord() {
				c.phase = unmarked
				return all
			}
			c.phase = inThought
			return rest
		}
		undecided = undecided || !tag.isWord() && strings.HasPrefix(tag.open, start)
	}
	if undecided && len(all) < 2*longestTag {
		c.held = append(c.held, text...)
		return ""
	}
	c.phase = unmarked
	c.held = nil
	return all
}

// readUntilCloser counts text up to a closing tag, and returns what is answer.
func (c *choice) readUntilCloser(text string) string {
	seen := len(c.held)
	window := text
	if seen > 0 {
		var room [4 * longestTag]byte // spares a stream an allocation for each token
		window = view(append(append(room[:0], c.held...), text...))
	}
	c.held = append(c.held[:0], window[max(0, len(window)-longestTag):]...)

	at, closer := c.findCloser(window)
	if at < 0 {
		if c.phase != inThought {
			return text
		}
		c.inline.add(text, &c.reply.keeper)
		return ""
	}
	if c.phase == unmarked {
		c.inline = c.answer
		c.answer = tally{}
		c.closedUnopened = true
		c.firstAnswer = record.Opt[float64]{}
	}
	if at >= seen {
		c.inline.add(window[seen:at], &c.reply.keeper)
	} else {
		c.inline.unread(window[at:seen])
	}
	c.phase = inAnswer
	c.held = nil
	switch closer {
	case harmonyEnd:
		c.phase = inHeader
	case harmonyChannel:
		c.phase = inHeader
		c.held = []byte(closer)
	}
	return text[max(0, at+len(closer)-seen):]
}

func (c *choice) findCloser(window string) (at int, closer string) {
	if c.closers != nil {
		at = -1
		for _, tag := range c.closers {
			if i := strings.Index(window, tag); i >= 0 && (at < 0 || i < at) {
				at, closer = i, tag
			}
		}
		return at, closer
	}
	// Nearly every chunk leaves here.
	if !strings.Contains(window, ">") && !strings.Contains(window, "]") && !strings.Contains(window, "▷") {
		return -1, ""
	}
	at = -1
	opened := len(window)
	for _, tag := range thoughtTags {
		if tag.isWord() {
			continue
		}
		if i := strings.Index(window, tag.close); i >= 0 && (at < 0 || i < at) {
			at, closer = i, tag.close
		}
		if i := strings.Index(window, tag.open); i >= 0 {
			opened = min(opened, i)
		}
	}
	// An answer that quotes an opening tag is talking about tags.
	if opened < len(window) && (at < 0 || opened < at) {
		c.phase = inAnswer
		return -1, ""
	}
	return at, closer
}
