package measure

import (
	"strings"
	"unicode/utf8"
)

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
