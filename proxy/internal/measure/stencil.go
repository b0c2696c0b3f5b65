package measure

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// A stencil is a stream's last event without its text. Nearly every event of a
// chat differs from the one before only in that text, and comparing bytes costs a
// fraction of parsing them.
type stencil struct {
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

// maxStencil keeps a stream's memory small.
const maxStencil = 1024

// cut makes the stencil from an event whose only text is p. What else the
// event said has been read, and says nothing new when it is repeated.
func (s *stencil) cut(data []byte, p piece) {
	text := p.text
	// Index is where text stands in the event, if gjson could tell.
	from, to := text.Index+1, text.Index+len(text.Raw)-1
	if text.Type != gjson.String || len(data) > maxStencil {
		return
	}
	if to >= len(data) || string(data[text.Index:to+1]) != text.Raw {
		return
	}
	s.before = append(s.before[:0], data[:from]...)
	s.after = append(s.after[:0], data[to:]...)
	s.choice = p.choice
	s.thought = p.thought
}

// read reads an event if it fits the stencil.
func (s *stencil) read(data []byte) (fitted bool) {
	text, startsAlike := bytes.CutPrefix(data, s.before)
	text, endsAlike := bytes.CutSuffix(text, s.after)
	if s.choice == nil || !startsAlike || !endsAlike || bytes.ContainsAny(text, `"\`) {
		return false
	}
	if s.thought {
		s.choice.reasoning(view(text))
	} else {
		s.choice.content(view(text))
	}
	return true
}
