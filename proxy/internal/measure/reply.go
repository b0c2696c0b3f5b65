package measure

import (
	"net/http"
	"strings"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// The values of a record's "unmeasured" key.
const (
	unreadableRequest = "request_unreadable"
	eventTooLarge     = "event_too_large"
	replyTooLarge     = "reply_too_large"
	buffersFull       = "buffers_full"
	undecodable       = "undecodable"
	tooManyChoices    = "too_many_choices"
	// Fault is for the caller to record when this package panicked.
	Fault = "internal_fault"
)

// maxChoices is the most choices that are told apart in one reply.
const maxChoices = 1024

// A Reply measures a successful (2xx) reply, piece by piece. Its memory does
// not grow with the length of a stream. It is not safe for concurrent use.
type Reply struct {
	request  *Request
	framing  framing
	decoder  *decoder
	account  account // for what those two hold
	streamed bool
	now      time.Duration // since the request arrived

	model, fingerprint string
	responseID         string // of the Responses API
	usage              usage
	choices            []*choice
	finished           int64
	lastFinished       *choice
	keeper             keeper
	template           eventTemplate
	// pieces counts the texts in the event being read, and piece is the last
	// from a message.
	pieces             int
	piece              piece
	notice             loadingNotice
	lines              int64 // of Ollama's stream
	stages             outputStages
	doubtsWideThoughts bool
	// modelSure is set once text has come under the model's name.
	modelSure bool

	complete      bool // the final event was seen
	failed        bool
	errorKind     record.ErrorKind // of the first event that failed
	filledContext bool             // the server said that the window cut the reply
	unmeasured    string
}

// NewReply starts to measure the reply to q. Call End when it is over.
func NewReply(q *Request, header http.Header) *Reply {
	r := &Reply{request: q, streamed: true}
	switch kind := strings.ToLower(header.Get("Content-Type")); {
	case strings.Contains(kind, "ndjson"):
		r.framing = &jsonLines{}
	case strings.Contains(kind, "event-stream"), q.Stream && !strings.Contains(kind, "json"):
		r.framing = &eventStream{}
	case q.api.name() == record.Embeddings:
		r.framing = &document{keepDepth: 2}
		r.streamed = false
	case !q.api.name().Generates():
		r.framing = &document{keepDepth: 3}
		r.streamed = false
	default:
		r.framing = &document{keepDepth: maxDepth}
		r.streamed = false
	}
	if encoding := Encoding(header.Get("Content-Encoding")); encoding != "" {
		r.decoder = newDecoder(encoding, r)
	}
	return r
}

// Limit makes the reply hold no more than the budget allows, and say so if that
// leaves a part unread. Call it before Write, and Release afterwards.
func (r *Reply) Limit(budget Budget) { r.account.budget = budget }

// Release returns the reply's shares of its budgets.
func (r *Reply) Release() {
	r.stopReading()
	r.keeper.release()
}

func (r *Reply) stopReading() {
	if r.decoder != nil {
		r.decoder.stop()
	}
	r.decoder = nil
	r.framing = nil
	r.account.close()
}

// Write reads the next piece of the body, which came at the given time after
// the request's arrival.
func (r *Reply) Write(p []byte, at time.Duration) {
	r.now = at
	switch {
	case r.complete:
	case r.decoder != nil:
		r.decoder.write(p)
	default:
		r.framing.write(r, p)
	}
	if r.keeper.gaveUp {
		r.dropTexts()
	}
}

// Generating reports whether the server is still working on the reply. After
// the last choice has finished, only usage and the final event remain.
func (r *Reply) Generating() bool { return !r.complete && r.finished < r.request.choices }

// Progress estimates the tokens so far, and says whether the answer has begun.
func (r *Reply) Progress() (tokens int64, answering bool) {
	// Beyond a few choices, an exact sum on every chunk would cost too much.
	for _, c := range r.choices[:min(len(r.choices), 16)] {
		tokens += c.thought().estimate() + c.answer.estimate()
		answering = answering || c.firstAnswer.Known
	}
	return tokens, answering
}

// Complete reports whether the reply's final event has been read.
func (r *Reply) Complete() bool { return r.complete }

// End closes the reply and returns its outcome. transfer is how the transfer
// ended, which matters only if that was before the final event.
func (r *Reply) End(transfer record.Outcome) record.Outcome {
	if r.decoder != nil {
		r.decoder.stop()
	}
	if transfer == record.OK && !r.complete && r.unmeasured == "" {
		r.framing.end(r)
	}
	r.stopReading()
	allFinished := r.finished > 0 && r.finished >= int64(len(r.choices))
	switch {
	case r.failed:
		return record.UpstreamError
	case r.complete, transfer == record.ClientLeft && !r.Generating():
		return record.OK
	case transfer != record.OK:
		return transfer
	case allFinished, r.unmeasured != "":
		return record.OK
	}
	return record.UpstreamError
}

func (r *Reply) readEvent(e event) {
	switch {
	case e.tooLong:
		r.unmeasured = r.account.reason(eventTooLarge)
	case e.isError:
		r.failed = true
	case len(e.data) == 0 || r.template.read(e.data):
		return
	default:
		r.parseEvent(e.data)
	}
	if r.failed && r.errorKind == "" {
		r.errorKind = errorKind(0, view(e.data))
	}
}

func (r *Reply) parseEvent(data []byte) {
	r.template.choice = nil
	r.pieces = 0
	r.request.api.event(r, gjson.Parse(view(data)))
	if r.streamed && r.pieces == 1 && r.piece.choice != nil {
		r.template.learn(data, r.piece)
	}
	r.piece = piece{}
	r.modelSure = r.modelSure || r.pieces > 0 && r.model != ""
}

// view spares a copy. The bytes are reused, so whatever is kept of it must be copied.
func view(p []byte) string { return unsafe.String(unsafe.SliceData(p), len(p)) }

func (r *Reply) choice(index int64) *choice {
	if index >= maxChoices {
		r.unmeasured = tooManyChoices
		index = maxChoices - 1
	}
	for int64(len(r.choices)) <= index {
		r.choices = append(r.choices, newChoice(r, int64(len(r.choices))))
	}
	return r.choices[index]
}

// setModel believes the name that comes with text. oMLX's keep-alive chunks have a made-up one.
func (r *Reply) setModel(v gjson.Result) {
	if !r.modelSure && v.Str != "" && v.Str != r.model && v.Str != "keepalive" {
		r.model = record.Name(v.Str)
	}
}

func (r *Reply) failIf(failed bool) { r.failed = r.failed || failed }
