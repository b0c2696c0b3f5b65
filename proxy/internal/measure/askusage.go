package measure

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// streamOptions is what a request's stream_options leave for tacho to do.
type streamOptions uint8

const (
	optionsAbsent  streamOptions = iota
	optionsNoUsage               // null, or an object that does not ask for usage
	optionsKeep
)

func readStreamOptions(v gjson.Result) streamOptions {
	asked := v.Get("include_usage").Type
	// On vLLM include_usage would also switch on continuous_usage_stats.
	if v.Type != gjson.Null && !v.IsObject() || asked != gjson.Null && asked != gjson.False ||
		v.Get("continuous_usage_stats").Bool() {
		return optionsKeep
	}
	return optionsNoUsage
}

// AskForUsage returns body with stream_options.include_usage set and every
// other byte as it was. It returns nil unless the request is a streamed chat or
// completion that left usage out: vLLM rejects the option on any other.
func (q *Request) AskForUsage(body []byte) []byte {
	if _, ok := q.api.(interface{ takesStreamOptions() }); !ok || !q.Stream {
		return nil
	}
	switch q.streamOptions {
	case optionsAbsent:
		end := bytes.LastIndexByte(body, '}')
		return slices.Concat(body[:end], []byte(`,"stream_options":{"include_usage":true}`), body[end:])
	case optionsNoUsage:
		if asked, err := sjson.SetBytes(body, "stream_options.include_usage", true); err == nil {
			return asked
		}
	case optionsKeep:
	}
	return nil
}

func (chat) takesStreamOptions() {}

// A UsageFilter removes from an event stream what AskForUsage made the server
// add. It holds an event back only until its last byte, before which a client
// cannot use it either.
type UsageFilter struct {
	sse
	account account
	held    []byte
	passing bool // the current event is too large to hold
	dropped bool // the last event was removed
	out     []byte
}

// Limit makes the filter pass on, as they are, events that the budget has no room
// for. Call it before Filter, and Release afterwards.
func (f *UsageFilter) Limit(budget Budget) { f.account.budget = budget }

// Release returns the filter's share of the budget.
func (f *UsageFilter) Release() { f.account.close() }

// Filter returns what the client should get now, valid until the next call.
func (f *UsageFilter) Filter(p []byte) []byte {
	f.out = reuse(f.out)
	if f.afterCR && len(f.held) == 0 && !f.passing && bytes.HasPrefix(p, []byte{'\n'}) {
		// This completes the CRLF that ended the last event, and shares its fate.
		if p, f.afterCR = p[1:], false; !f.dropped {
			f.out = append(f.out, '\n')
		}
	}
	for len(p) > 0 {
		rest, e, ended := f.next(p, &f.account)
		raw := p[:len(p)-len(rest)]
		p = rest
		if !ended && !f.passing && len(f.held)+len(raw) <= maxEvent && f.account.take(len(raw)) {
			f.held = append(f.held, raw...)
			break
		}
		if len(f.held) > 0 {
			f.account.give(len(f.held))
			raw = append(f.held, raw...)
			f.held = nil
		}
		if ended && !f.passing {
			raw = withoutUsage(raw, e.data)
		}
		f.out = append(f.out, raw...)
		f.dropped = raw == nil
		f.passing = !ended
	}
	return f.out
}

// Rest returns the start of an event that the stream's end cut short.
func (f *UsageFilter) Rest() []byte { return f.held }

// withoutUsage returns the raw event less what asking for usage added, or nil
// if that is all of it.
func withoutUsage(raw, data []byte) []byte {
	if !bytes.Contains(data, []byte(`"usage"`)) {
		return raw
	}
	doc := gjson.ParseBytes(data)
	usage := doc.Get("usage")
	switch hasChoice := doc.Get("choices.0").Exists(); {
	case !usage.Exists() || doc.Get("error").Exists():
		return raw
	case !hasChoice && usage.IsObject():
		return nil
	case hasChoice && placeholderUsage(usage):
		if stripped, err := sjson.DeleteBytes(data, "usage"); err == nil {
			return bytes.Replace(raw, data, stripped, 1)
		}
	}
	return raw
}
