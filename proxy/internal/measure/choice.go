package measure

import (
	"strings"
	"unicode/utf8"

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

// A choice sorts one choice's generated text into thought and answer.
type choice struct {
	reply *Reply

	// Servers can send a thought both in a field and inline; it counts once.
	field, inline, answer tally
	calledTool            bool
	closedUnopened        bool

	// continues is the prompt, where the client wrote it out.
	continues rawPrompt
	// awaitsEcho is set until the first text, and mayEcho if no echo was found in that.
	awaitsEcho, mayEcho bool
	textless            bool
	running             runningText

	phase   phase
	closers []string
	held    []byte // opening: all content so far; later: its last few bytes

	first, firstAnswer, last record.Opt[float64]
	reason                   string

	// These are the counts of a server that gives them for each choice.
	reported, prompt, cached record.Opt[int64]
	reportedThought          int64
}

func newChoice(r *Reply, index int64) *choice {
	c := &choice{reply: r, continues: r.request.promptOf(index), awaitsEcho: r.request.echo}
	if tag := c.continues.opens; tag != nil {
		c.phase = inThought
		c.closers = tag.closers()
	}
	return c
}

func (c *choice) thought() *tally {
	if c.field.visible {
		return &c.field
	}
	return &c.inline
}

// generated reports whether the choice has text that is surely the model's.
func (c *choice) generated() bool { return c.first.Known && !c.mayEcho }

func (c *choice) sawText() {
	c.reply.pieces++
	c.last = record.Millis(c.reply.now)
	c.first = c.first.Or(c.last)
}

// reasoning takes text from a reasoning field.
func (c *choice) reasoning(text string) {
	if notice := &c.reply.notice; notice.state != noticeOver && text != "" {
		text = notice.filter(text, c.reply.now)
	}
	if text != "" {
		c.sawText()
		c.field.add(text, &c.reply.keeper)
	}
}

// toolCall takes a piece of a tool call. Its first piece has the name.
func (c *choice) toolCall(name, arguments string) {
	if name == "" && arguments == "" {
		return
	}
	c.sawText()
	c.answer.add(name+arguments, &c.reply.keeper)
	if name != "" {
		c.answer.surplus += toolCallMarkup
	}
	c.calledTool = true
	c.firstAnswer = c.firstAnswer.Or(c.last)
}

// content takes text that may hold inline tags, which can span chunks.
func (c *choice) content(text string) {
	if c.awaitsEcho && text != "" {
		rest, found := c.continues.cutEcho(text)
		text = rest
		c.awaitsEcho = false
		c.mayEcho = !found
	}
	if text == "" {
		return
	}
	c.sawText()
	if c.phase == opening {
		text = c.readOpening(text)
	}
	if c.phase == unmarked && c.field.visible {
		c.phase = inAnswer
	}
	if c.phase == unmarked {
		text = c.readUntilCloser(text)
	}
	for text != "" && (c.phase == inThought || c.phase == inHeader) {
		if c.phase == inHeader {
			text = c.readHeader(text)
		} else {
			text = c.readUntilCloser(text)
		}
	}
	c.addAnswer(text)
}

func (c *choice) addAnswer(text string) {
	c.answer.add(text, &c.reply.keeper)
	if c.answer.visible {
		c.firstAnswer = c.firstAnswer.Or(c.last)
	}
}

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
	window := string(c.held) + text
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

// finish takes the server's reason for ending the choice, if it gave one.
func (c *choice) finish(reason string) {
	if reason == "" {
		return
	}
	if c.reason == "" {
		c.reply.finished++
	}
	c.reason = record.Name(reason)
	c.reply.lastFinished = c
	c.reply.failIf(reason == "abort" || reason == "error")
}

// flush counts content that was held back as the possible start of a tag.
func (c *choice) flush() {
	if c.phase == opening {
		c.phase = unmarked
		c.addAnswer(string(c.held))
	}
}

// A tally describes one kind of text.
type tally struct {
	chunks, chars int64
	// weight is the number of tokens that a typical tokenizer makes of the text.
	weight float64
	// surplus is the evidence that chunks held more than one token each.
	surplus float64
	// crowded is the number of chunks that surely did.
	crowded int64
	// visible is set once there is more than white space.
	visible bool
	// wide is set once there is a character of several bytes.
	wide bool
	text []byte // only while a keeper allows it
}

func (t *tally) add(text string, k *keeper) {
	if text == "" {
		return
	}
	t.chunks++
	t.chars += int64(utf8.RuneCountInString(text))
	t.visible = t.visible || strings.TrimSpace(text) != ""
	t.weigh(text)
	t.text = k.keep(t.text, text)
}

// unread takes back the end of the text, which proved to be the start of a tag.
func (t *tally) unread(text string) {
	t.chars = max(0, t.chars-int64(utf8.RuneCountInString(text)))
	t.text = t.text[:max(0, len(t.text)-len(text))]
	t.visible = t.visible && t.chars > 2
}
