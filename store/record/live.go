package record

// A Live is a request in flight. It has what was asked, and its age as LatencyMS. A stream
// also has an estimate of its tokens so far, and the times of the first and the latest.
type Live struct {
	Request
	Phase Phase
}

// A Phase is what a request in flight is doing.
type Phase string

// The phases. A reply that is not streamed shows none but Working.
const (
	Working   Phase = "working"
	Waiting   Phase = "waiting"
	Thinking  Phase = "thinking"
	Answering Phase = "answering"
)
