package measure

import "bytes"

// maxEvent is the largest stream event that is read. A larger one is passed on
// and skipped.
const maxEvent = 4 << 20

// A buffer collects bytes up to maxEvent, while an account allows it.
type buffer struct {
	bytes    []byte
	overflow bool
}

func (b *buffer) add(p []byte, a *account) {
	if b.overflow || len(b.bytes)+len(p) > maxEvent || !a.take(len(p)) {
		b.abandon(a)
		return
	}
	b.bytes = append(b.bytes, p...)
}

// abandon drops what b holds, and what is added up to the next take.
func (b *buffer) abandon(a *account) {
	a.give(len(b.bytes))
	*b = buffer{overflow: true}
}

// take empties b. What it returns is valid until the next add.
func (b *buffer) take(a *account) (p []byte, overflow bool) {
	p = b.bytes
	overflow = b.overflow
	a.give(len(p))
	*b = buffer{bytes: reuse(p)}
	return p, overflow
}

// reuse empties p. One large event must not pin its memory for the rest of a long stream.
func reuse(p []byte) []byte {
	if cap(p) > 16<<10 {
		return nil
	}
	return p[:0]
}

// An sse splits a stream into events as the WHATWG specification says
// (https://html.spec.whatwg.org/multipage/server-sent-events.html). It is
// pushed to, unlike the libraries' parsers, which would each need a goroutine.
type sse struct {
	line, data buffer
	afterCR    bool // a LF that comes next belongs to the last line's ending
	started    bool
	isError    bool // of the event being read
}

// An event is the data of one event; empty for a comment.
type event struct {
	data    []byte
	tooLong bool
	// isError is set if the framing itself says so, whatever the data.
	isError bool
}

// next consumes p up to the end of the first event in it, and reports whether
// one ended. The event's data is valid until the following call.
func (s *sse) next(p []byte, a *account) (rest []byte, e event, ended bool) {
	for len(p) > 0 {
		if s.afterCR && p[0] == '\n' {
			p = p[1:]
		}
		s.afterCR = false
		end := lineEnd(p)
		if end < 0 {
			s.line.add(p, a)
			return nil, event{}, false
		}
		line := p[:end]
		tooLong := end > maxEvent
		if len(s.line.bytes) > 0 || s.line.overflow {
			s.line.add(line, a)
			line, tooLong = s.line.take(a)
		}
		if p[end] == '\r' {
			s.afterCR = end+1 == len(p)
			if !s.afterCR && p[end+1] == '\n' {
				end++
			}
		}
		p = p[end+1:]
		if !s.started {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
			s.started = true
		}
		switch {
		case tooLong:
			s.data.abandon(a)
		case len(line) == 0:
			e.data, e.tooLong = s.data.take(a)
			e.isError = s.isError
			s.isError = false
			return p, e, true
		default:
			s.readField(line, a)
		}
	}
	return nil, event{}, false
}

func (s *sse) readField(line []byte, a *account) {
	name, value, _ := bytes.Cut(line, []byte{':'})
	value = bytes.TrimPrefix(value, []byte{' '})
	switch string(name) {
	case "data":
	case "event":
		s.isError = s.isError || string(value) == "error"
		return
	case "error": // llama.cpp's, until September 2025
		s.isError = true
	case `{"error"`: // an error's body, with no framing at all
		s.isError = true
		value = line
	default:
		return
	}
	if len(s.data.bytes) > 0 {
		s.data.add([]byte{'\n'}, a)
	}
	s.data.add(value, a)
}

// lineEnd is bytes.IndexAny(p, "\r\n"), ten times faster on lines this long.
func lineEnd(p []byte) int {
	// Looking in windows keeps a stream of bare CRs from being quadratic.
	for start := 0; start < len(p); start += 512 {
		window := p[start:min(start+512, len(p))]
		lf := bytes.IndexByte(window, '\n')
		if lf >= 0 {
			window = window[:lf]
		}
		if cr := bytes.IndexByte(window, '\r'); cr >= 0 {
			return start + cr
		}
		if lf >= 0 {
			return start + lf
		}
	}
	return -1
}
