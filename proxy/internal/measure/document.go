package measure

import (
	"bytes"
	"strings"

	"github.com/go-faster/jx"
)

const (
	// maxDocument is the most that is kept of an unstreamed reply.
	maxDocument = 32 << 20
	// maxDepth is how deep an unstreamed reply is read.
	maxDepth = 64
	// A long reply is kept in pieces of pieceSize. The last holds at least longestKey bytes, for opensBulk.
	pieceSize  = 128 << 10
	longestKey = 64
)

// document frames an unstreamed reply. It drops, as they pass, the bulk that nobody
// reads and whatever is nested deeper than keepDepth, so that log probabilities and
// embeddings cost no memory. It sees the closing brace without waiting for the end
// of the body.
type document struct {
	keepDepth int
	// What is kept is in full and then kept. One growing slice would leave four times its size in garbage.
	full              [][]byte
	size              int
	kept              []byte
	depth             int
	inString, escaped bool
	// dropping is set inside an object or a list, at dropDepth, that is kept as empty.
	dropping  bool
	dropDepth int
	tooLong   bool
}

func (f *document) write(r *Reply, p []byte) {
	if f.kept == nil {
		// Most replies come in one piece, and are kept whole.
		f.kept = make([]byte, 0, min(len(p), freeBytes))
	}
	from := 0 // where the part of p to keep starts, unless dropping
	for i := 0; i < len(p); i++ {
		switch b := p[i]; {
		case f.escaped:
			f.escaped = false
		case f.inString && b != '"' && b != '\\':
			i += plainRun(p[i:]) - 1
		case f.inString:
			f.escaped = b == '\\'
			f.inString = b != '"'
		case b == '"':
			f.inString = true
		case b == '{' || b == '[':
			f.depth++
			if !f.dropping {
				f.keep(r, p[from:i+1])
				from = i + 1
				f.dropping = f.depth > f.keepDepth || opensBulk(f.kept)
				f.dropDepth = f.depth
			}
		case b == '}' || b == ']':
			if f.dropping && f.depth == f.dropDepth {
				f.dropping = false
				from = i
			}
			f.depth--
			if f.depth == 0 {
				f.keep(r, p[from:i+1])
				f.end(r)
				return
			}
		}
	}
	if !f.dropping {
		f.keep(r, p[from:])
	}
}

// opensBulk reports whether the bracket that text ends with opens the value of a key
// that holds numbers for every token, such as "logprobs" or "prompt_token_ids".
func opensBulk(text []byte) bool {
	if len(text) == 0 {
		return false
	}
	key := bytes.TrimRight(text[:len(text)-1], ": \t\r\n")
	ends := [...]string{`logprobs"`, `"completion_probabilities"`, `token_ids"`, `"output_ids"`, `"hidden_states"`}
	for _, end := range ends {
		if strings.HasSuffix(view(key), end) {
			return true
		}
	}
	return false
}

// plainRun is the length of p's start without a quote or a backslash, or less.
func plainRun(p []byte) int {
	p = p[:min(len(p), 256)] // keeps a text full of escapes from being quadratic
	for _, stop := range []byte{'"', '\\'} {
		if i := bytes.IndexByte(p, stop); i >= 0 {
			p = p[:i]
		}
	}
	return len(p)
}

func (f *document) keep(r *Reply, p []byte) {
	if f.tooLong || f.size+len(p) > maxDocument || !r.account.take(len(p)) {
		f.forget(r)
		f.tooLong = true
		return
	}
	if len(f.kept) > pieceSize/2 && len(f.kept)+len(p) > cap(f.kept) {
		end := len(f.kept) - longestKey
		f.full = append(f.full, f.kept[:end])
		f.kept = append(make([]byte, 0, pieceSize), f.kept[end:]...)
	}
	f.kept = append(f.kept, p...)
	f.size += len(p)
}

func (f *document) forget(r *Reply) {
	r.account.give(f.size)
	f.full = nil
	f.kept = nil
	f.size = 0
}

func (f *document) end(r *Reply) {
	if f.full != nil {
		f.kept = bytes.Join(append(f.full, f.kept), nil)
		f.full = nil
	}
	doc := bytes.TrimPrefix(f.kept, []byte("\uFEFF"))
	switch {
	case f.tooLong:
		r.unmeasured = r.account.reason(replyTooLarge)
	case f.depth != 0 || !jx.Valid(doc):
		r.failed = true
	default:
		r.readEvent(event{data: doc})
	}
	f.forget(r)
	r.complete = true
}
