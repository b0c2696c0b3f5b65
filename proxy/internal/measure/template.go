package measure

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// An eventTemplate is a stream's last event without its text. Nearly every event of a
// chat differs from the one before only in that text, and comparing bytes costs a
// fraction of parsing them.
type eventTemplate struct {
	before, after []byte
	choice        *choice
	thought       bool
}

// A piece is the text of a message.
type piece struct {
	choice  *choice
	text    gjson.Result
	thought bool
}

// maxTemplate keeps a stream's memory small.
const maxTemplate = 1024

// learn makes the template from an event whose only text is p. What else the
// event said has been read, and says nothing new when it is repeated.
func (t *eventTemplate) learn(data []byte, p piece) {
	text := p.text
	// Index is where text stands in the event, if gjson could tell.
	from, to := text.Index+1, text.Index+len(text.Raw)-1
	if text.Type != gjson.String || len(data) > maxTemplate {
		return
	}
	if to >= len(data) || string(data[text.Index:to+1]) != text.Raw {
		return
	}
	t.before = append(t.before[:0], data[:from]...)
	t.after = append(t.after[:0], data[to:]...)
	t.choice = p.choice
	t.thought = p.thought
}

// read reads an event if it fits the template.
func (t *eventTemplate) read(data []byte) (fitted bool) {
	text, startsAlike := bytes.CutPrefix(data, t.before)
	text, endsAlike := bytes.CutSuffix(text, t.after)
	if t.choice == nil || !startsAlike || !endsAlike || bytes.ContainsAny(text, `"\`) {
		return false
	}
	if t.thought {
		t.choice.reasoning(view(text))
	} else {
		t.choice.content(view(text))
	}
	return true
}
