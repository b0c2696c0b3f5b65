package measure

import "tacho/store/record"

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
