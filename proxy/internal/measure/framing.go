package measure

import "bytes"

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
		p, e, _ = f.next(p, &r.account)
		if string(bytes.TrimSpace(e.data)) == "[DONE]" {
			r.complete = true
		} else {
			r.readEvent(e)
		}
	}
}

// The specification discards an event that the stream's end cut short, and so
// do clients.
// An error is the exception: servers write one in haste.
func (f *eventStream) end(r *Reply) {
	if _, e, _ := f.next([]byte("\n\n"), &r.account); e.isError {
		r.readEvent(e)
	}
}

// jsonLines frames Ollama's application/x-ndjson.
type jsonLines struct{ line buffer }

func (f *jsonLines) write(r *Reply, p []byte) {
	for len(p) > 0 && !r.complete {
		line, rest, ended := bytes.Cut(p, []byte{'\n'})
		f.line.add(line, &r.account)
		if ended {
			f.readLine(r)
		}
		p = rest
	}
}

func (f *jsonLines) end(r *Reply) { f.readLine(r) }

func (f *jsonLines) readLine(r *Reply) {
	data, tooLong := f.line.take(&r.account)
	if len(data) > 0 {
		r.lines++
	}
	r.readEvent(event{data: data, tooLong: tooLong})
}
