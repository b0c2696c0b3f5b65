package measure

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// A UsageFilter removes from an event stream what AskForUsage made the server
// add. It holds an event back only until its last byte, before which a client
// cannot use it either.
type UsageFilter struct {
	sse
	account account
	held    []byte
	passing bool // the current event is too large to hold
	dropped bool // the last event was removed
	// forced is set once running counts have come, which tacho never asks for. vLLM sends them under
	// --enable-force-include-usage, when the last chunk is the client's too.
	forced bool
	out    []byte

	restoresFingerprint bool
	finish              []byte // the finish chunk, while it waits for that
}

// RestoreFingerprint makes the filter put vLLM's system_fingerprint back on the finish chunk, from
// which asking moves it to the usage chunk. The one then waits for the other, which vLLM writes
// at once if there is a single choice. With several, nothing is held or restored.
func (f *UsageFilter) RestoreFingerprint(q *Request) { f.restoresFingerprint = q.choices == 1 }

// releaseFinish returns the waiting finish chunk, given the data of the event after it.
func (f *UsageFilter) releaseFinish(next []byte) []byte {
	finish := f.finish
	f.finish = nil
	fingerprint := gjson.GetBytes(next, "system_fingerprint")
	start := bytes.IndexByte(finish, '{')
	if fingerprint.Type != gjson.String || start < 0 {
		return finish
	}
	choices := gjson.GetBytes(finish[start:], "choices")
	if choices.Index == 0 {
		return finish
	}
	end := start + choices.Index + len(choices.Raw)
	return slices.Concat(finish[:end], []byte(`,"system_fingerprint":`+fingerprint.Raw), finish[end:])
}

// awaitsFingerprint runs on every event. A search that starts with a quote is slow in JSON.
func (f *UsageFilter) awaitsFingerprint(raw []byte) bool {
	return f.restoresFingerprint && !f.forced && len(raw) <= freeBytes && bytes.HasSuffix(raw, []byte("\n\n")) &&
		bytes.Contains(raw, []byte(`_reason":"`)) && !bytes.Contains(raw, []byte(`"system_fingerprint"`))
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
		p = p[1:]
		f.afterCR = false
		if !f.dropped {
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
			raw = f.withoutUsage(raw, e.data)
		}
		if f.finish != nil {
			f.out = append(f.out, f.releaseFinish(e.data)...)
		}
		if ended && !f.passing && f.awaitsFingerprint(raw) {
			f.finish = bytes.Clone(raw)
			continue
		}
		f.out = append(f.out, raw...)
		f.dropped = raw == nil
		f.passing = !ended
	}
	return f.out
}

// Rest returns what is still held when the stream ends, such as the start of an event.
func (f *UsageFilter) Rest() []byte {
	if f.finish == nil {
		return f.held
	}
	return slices.Concat(f.finish, f.held)
}

// withoutUsage returns the raw event less what asking for usage added, or nil
// if that is all of it.
func (f *UsageFilter) withoutUsage(raw, data []byte) []byte {
	if f.forced || !bytes.Contains(data, []byte(`usage"`)) {
		return raw
	}
	doc := gjson.ParseBytes(data)
	usage := doc.Get("usage")
	switch hasChoice := doc.Get("choices.0").Exists(); {
	case !usage.IsObject() || doc.Get("error").Exists():
		return raw
	case !hasChoice:
		return nil
	case !readTokenCounts(usage).placeholder():
		f.forced = true
	default:
		if stripped, err := sjson.DeleteBytes(data, "usage"); err == nil {
			return bytes.Replace(raw, data, stripped, 1)
		}
	}
	return raw
}
