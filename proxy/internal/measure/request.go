package measure

import (
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// maxValidated is the largest request that is checked for well-formedness.
// Checking costs about 1 ms a megabyte, and the request waits for it. jx takes half
// the time that gjson would, and limits the depth as encoding/json does.
const maxValidated = 256 << 10

// A Request is what a client asked for. It keeps no reference to the body.
type Request struct {
	Model  string
	Stream bool
	// User is whom the body names. It is not for storing as it is.
	User string

	api        API
	readable   bool
	foreign    bool
	compressed bool

	echo       bool
	rawPrompts gjson.Result // only while reading
	described  []rawPrompt

	limit     record.Opt[int64]
	limitRank int // of the spelling that set limit; servers prefer the highest
	limitOdd  bool
	choices   int64 // n, times prompts once the request is read
	prompts   int64
	window    record.Opt[int64] // Ollama lets a request choose its own

	thinking     string
	thinkingRank int
	hidesThought bool

	system            string // the text while reading, then its hash
	temperature, topP record.Opt[float64]
	streamOptions     StreamOptions
}

// ReadRequest reads body in one pass. hash turns a system prompt into the keyed
// hash that is stored in its place.
func ReadRequest(api API, body []byte, hash func(string) string) *Request {
	_, streamsByDefault := api.(ollama)
	_, sharesPath := api.(sglang)
	q := &Request{api: api, choices: 1, Stream: streamsByDefault, foreign: sharesPath}
	// gjson.ParseBytes would copy a body that may be 100 MB of images.
	text := strings.TrimSpace(view(body))
	q.readable = strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") &&
		(len(body) > maxValidated || jx.Valid(body))
	if !q.readable {
		return q
	}
	var users userFields
	each(gjson.Parse(text), func(key string, value gjson.Result) {
		switch key {
		case "model":
			q.Model = record.Name(value.Str)
		case "stream":
			q.Stream = value.Type == gjson.True
		default:
			users.take(key, value)
			api.field(q, key, value)
		}
	})
	q.User = users.best()
	q.choices = min(q.choices*max(q.prompts, 1), record.MaxCount)
	q.describePrompts()
	if q.system != "" {
		q.system = hash(q.system)
	}
	return q
}

// ReadEncodedRequest is [ReadRequest] for a body that may be compressed, as [Encoding] says. It
// expands a copy, as far as the budget allows.
func ReadEncodedRequest(api API, encoding string, body []byte, budget Budget, hash func(string) string) *Request {
	if encoding == "" {
		return ReadRequest(api, body, hash)
	}
	held := account{budget: budget}
	defer held.close()
	if plain := expand(encoding, body, &held); plain != nil {
		body = plain
	}
	q := ReadRequest(api, body, hash)
	q.compressed = true
	return q
}

// Foreign reports whether the body shows the path to be another API's, as /generate is on TGI.
func (q *Request) Foreign() bool { return q.foreign }

// setLimit takes one spelling of the output cap.
func (q *Request) setLimit(rank int, v gjson.Result) {
	// A null yields to the other spellings, but undoes an earlier one of its own.
	if rank < q.limitRank || v.Type == gjson.Null && rank != q.limitRank {
		return
	}
	q.limitRank = rank
	q.limit = count(v)
	q.limitOdd = v.Type != gjson.Number && v.Type != gjson.Null
}

// The ways to ask for thinking, weakest first: a switch that turns it off beats
// an effort, which beats a switch that turns it on.
const (
	thinkingOn = iota + 1
	thinkingEffort
	thinkingOff
)

// setThinking takes a switch or an effort.
func (q *Request) setThinking(v gjson.Result) {
	rank, value := thinkingEffort, v.String()
	switch {
	case v.Type == gjson.True || value == "enabled" || value == "adaptive":
		rank, value = thinkingOn, "on"
	case v.Type == gjson.False || value == "none" || value == "disabled":
		rank, value = thinkingOff, "off"
	case v.Type == gjson.JSON || value == "":
		return
	}
	if rank >= q.thinkingRank {
		q.thinkingRank = rank
		q.thinking = record.Name(strings.ToLower(value[:min(len(value), 16)]))
	}
}

// commonField reads the settings that OpenAI-style APIs share.
func (q *Request) commonField(key string, v gjson.Result) {
	switch key {
	case "temperature":
		q.temperature = decimal(v)
	case "top_p":
		q.topP = decimal(v)
	case "reasoning_effort":
		q.setThinking(v)
	case "reasoning":
		q.setThinking(v.Get("effort"))
		q.hidesThought = q.hidesThought || v.Get("exclude").Type == gjson.True
	case "include_reasoning":
		q.hidesThought = q.hidesThought || v.Type == gjson.False
	case "chat_template_kwargs":
		each(v, func(key string, v gjson.Result) {
			if key == "enable_thinking" || key == "thinking" || key == "reasoning_effort" {
				q.setThinking(v)
			}
		})
	}
}

// addSystemMessages takes the system messages that open a conversation.
func (q *Request) addSystemMessages(messages gjson.Result) {
	if !messages.IsArray() {
		return
	}
	messages.ForEach(func(_, m gjson.Result) bool {
		role := m.Get("role").Str
		if role != "system" && role != "developer" {
			return false
		}
		q.addSystem(m.Get("content"))
		// Stop before a flood of tiny messages makes the joining quadratic.
		return len(q.system) < maxValidated
	})
}

// addSystem takes a system prompt given as a string or as text parts, so that
// both spellings hash alike.
func (q *Request) addSystem(content gjson.Result) {
	parts := []string{q.system, withoutBillingLine(content.Str)}
	items(content, func(part gjson.Result) {
		parts = append(parts, withoutBillingLine(part.Get("text").Str))
	})
	q.system = strings.Join(parts, "")
}

// Fill writes what was asked into rec.
func (q *Request) Fill(rec *record.Request) {
	rec.API = q.api.name()
	rec.Model = q.Model
	rec.Thinking = q.thinking
	rec.SystemPrompt = q.system
	rec.Temperature = q.temperature
	rec.TopP = q.topP
	rec.MaxTokens = q.limit
	rec.ContextWindow = q.window
	switch {
	case !q.readable:
		rec.CapState = record.CapUnknown
		rec.Unmeasured = unreadableRequest
		return
	case q.limitOdd:
		rec.CapState = record.CapUnknown
	case q.limit.Known:
		rec.CapState = record.CapSet
	default:
		rec.CapState = record.CapNone
	}
	if rec.API.Generates() {
		rec.Choices = record.Some(q.choices)
	}
}
