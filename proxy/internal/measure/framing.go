package measure

import (
	"bytes"

	"github.com/tidwall/gjson"
)

const (
	// maxDocument is the most that is kept of an unstreamed reply.
	maxDocument = 32 << 20
	// maxDepth is how deep an unstreamed reply is read. It also makes
	// gjson.Valid safe, which recurses and can overflow the stack.
	maxDepth = 64
)

// A framing finds the JSON documents in a reply's decoded bytes.
type framing interface {
	write(r *Reply, p []byte)
	// end is called when the body has ended cleanly.
	end(r *Reply)
}

// eventStream frames text/event-stream.
type eventStream struct{ sse }

func (f *eventStream) write(r *Reply, p []byte) {
	for len(p) > 0 && !r.complete {
		var e event
		if p, e, _ = f.next(p); string(bytes.TrimSpace(e.data)) == "[DONE]" {
			r.complete = true
		} else {
			r.readEvent(e)
		}
	}
}

// The specification discards an event that the stream's end cut short, and so
// do clients.
func (*eventStream) end(*Reply) {}

// jsonLines frames Ollama's application/x-ndjson.
type jsonLines struct{ line buffer }

func (f *jsonLines) write(r *Reply, p []byte) {
	for len(p) > 0 && !r.complete {
		line, rest, ended := bytes.Cut(p, []byte{'\n'})
		if f.line.add(line); ended {
			f.readLine(r)
		}
		p = rest
	}
}

func (f *jsonLines) end(r *Reply) { f.readLine(r) }

func (f *jsonLines) readLine(r *Reply) {
	data, tooLong := f.line.take()
	r.readEvent(event{data, tooLong})
}

// document frames an unstreamed reply. It drops whatever is nested deeper than
// keepDepth as it passes, so that a batch of embeddings costs no memory, and it
// sees the closing brace without waiting for the end of the body.
type document struct {
	keepDepth         int
	kept              []byte
	depth             int
	inString, escaped bool
	tooLong           bool
}

func (f *document) write(r *Reply, p []byte) {
	from := 0 // where the part of p to keep starts, while depth <= keepDepth
	for i := 0; i < len(p); i++ {
		switch b := p[i]; {
		case f.escaped:
			f.escaped = false
		case f.inString && b != '"' && b != '\\':
			i += plainRun(p[i:]) - 1
		case f.inString:
			f.escaped, f.inString = b == '\\', b != '"'
		case b == '"':
			f.inString = true
		case b == '{' || b == '[':
			if f.depth++; f.depth == f.keepDepth+1 {
				f.keep(p[from : i+1])
			}
		case b == '}' || b == ']':
			if f.depth--; f.depth == f.keepDepth {
				from = i
			} else if f.depth == 0 {
				f.keep(p[from : i+1])
				f.end(r)
				return
			}
		}
	}
	if f.depth <= f.keepDepth {
		f.keep(p[from:])
	}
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

func (f *document) keep(p []byte) {
	if f.tooLong = f.tooLong || len(f.kept)+len(p) > maxDocument; f.tooLong {
		f.kept = nil
		return
	}
	f.kept = append(f.kept, p...)
}

func (f *document) end(r *Reply) {
	doc := bytes.TrimPrefix(f.kept, []byte("\uFEFF"))
	switch {
	case f.tooLong:
		r.unmeasured = replyTooLarge
	case f.depth != 0 || !gjson.ValidBytes(doc):
		r.failed = true
	default:
		r.readEvent(event{data: doc})
	}
	f.kept, r.complete = nil, true
}
