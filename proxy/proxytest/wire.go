package proxytest

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A wire writes one reply. A failed write means that the client left, which the
// request's context also says.
type wire struct {
	w      http.ResponseWriter
	stream bool
	lines  bool // newline-delimited JSON instead of events
	named  bool // each event is named after its type
	text   [3]strings.Builder
}

// send writes one event of a stream, or the whole of an unstreamed reply.
func (o *wire) send(format string, args ...any) {
	doc := fmt.Sprintf(format, args...)
	switch {
	case !o.stream:
		o.w.Header().Set("Content-Type", "application/json")
		o.w.Header().Set("Content-Length", strconv.Itoa(len(doc)))
	case o.lines:
		o.w.Header().Set("Content-Type", "application/x-ndjson")
		doc += "\n"
	default:
		o.w.Header().Set("Content-Type", "text/event-stream")
		doc = "data: " + doc + "\n\n"
		if o.named {
			doc = "event: " + gjson.Get(doc, "type").Str + "\n" + doc
		}
	}
	_, _ = io.WriteString(o.w, doc)
	_ = http.NewResponseController(o.w).Flush()
}

// emit returns a generation's callback: delta when streaming, else one that
// collects the text.
func (o *wire) emit(delta func(part, string)) func(part, string) {
	if o.stream {
		return delta
	}
	return func(p part, text string) { o.text[p].WriteString(text) }
}

// texts is what emit collected.
func (o *wire) texts() [3]string {
	return [3]string{o.text[thought].String(), o.text[answer].String(), o.text[toolCall].String()}
}

func only(p part, text string) (texts [3]string) {
	texts[p] = text
	return texts
}

// fail plays a fault, and reports whether that ended the reply.
func (o *wire) fail(f Fault) bool {
	switch f {
	case Reset:
		panic(http.ErrAbortHandler)
	case Garbage:
		o.send("\x00\xff{[garbage")
	case Error:
		if !o.stream {
			o.w.WriteHeader(http.StatusInternalServerError)
		}
		o.send(`{"error":{"message":"out of memory","type":"InternalServerError","code":500}}`)
	case EOF:
	default:
		return false
	}
	return true
}

func pick[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
