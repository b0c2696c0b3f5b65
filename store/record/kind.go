package record

import (
	"cmp"
	"time"
)

// A Kind is what requests are told apart by when they are counted or listed. It
// holds raw facts only, so that a new rule for names still mends history.
type Kind struct {
	Upstream string
	Caller
	// Model was asked for, and Served answered. Each stands in for the other.
	Model, Served string
	Preset        string
	Thinking      string
	Runtime       Runtime
	Cap           Cap
	Marks         Marks
	Error         ErrorKind
	// These are set only for the one that a query asks about, as they can be very many.
	User, Conversation string
}

// A Caller is who sent a request: by the name it gave, or else by its parts.
type Caller struct{ Client, UserAgent, Address, KeyHash string }

// Others stands for the names past a limit, which are counted together.
const Others = "(others)"

// A Cap is a request's limit on its output.
type Cap struct {
	State CapState
	// Tokens is 0 unless State is [CapSet].
	Tokens int64
}

// CapVaries is the state of caps that were computed for each request, taken together.
// No single request has it.
const CapVaries CapState = "varies"

// Kind returns r's kind.
func (r *Request) Kind() Kind {
	k := Kind{
		Upstream: cmp.Or(r.Upstream, DefaultUpstream),
		Caller:   Caller{Client: r.Client},
		Model:    ModelName(cmp.Or(r.Model, r.ServedModel)),
		Served:   r.AnsweringModel(),
		Preset:   r.Preset,
		Thinking: r.Thinking,
		Runtime:  r.Runtime,
		Cap:      Cap{State: CapUnknown},
		Marks:    r.marks(),
		Error:    r.Failure(),
	}
	if r.Client == "" {
		k.Caller = Caller{UserAgent: r.UserAgent, Address: r.Address, KeyHash: r.KeyHash}
	}
	if limit := Plausible(r.MaxTokens); limit.Known {
		k.Cap = Cap{State: CapSet, Tokens: limit.V}
	} else if k.Marks.Has(Uncapped) {
		k.Cap.State = CapNone
	}
	return k
}

// KindFields are those that [Request.Kind], [Request.Counts] and [Query.Matches] read.
func KindFields() []string {
	return []string{
		"started_at", "latency_ms", "upstream", "model", "served_model", "client", "user_agent", "address", "key_hash",
		"preset", "purpose", "api", "stream", "outcome", "prompt_tokens", "cached_tokens", "completion_tokens",
		"completion_source", "reasoning_tokens", "reasoning_source", "max_tokens", "cap_state", "truncated",
		"truncated_by", "answered", "thinking", "system_prompt", "choices", "runtime", "context_window", "unmeasured",
		"status", "error_kind", "forwarded_ms", "ttft_ms", "server_queue_ms", "server_load_ms", "concurrency", "user",
		"conversation", "turn", "repeated_share", "prefix_break",
	}
}

// Counts reports whether r is traffic: no part of a calibration, and of a length that can be true.
func (r *Request) Counts() bool {
	return r.Purpose != PurposeCalibration && r.LatencyMS.V >= 0 && r.LatencyMS.V <= Millis(MaxLatency).V
}

// Plausible returns n if it can be a count, so that a wrong value reaches no figure.
func Plausible(n Opt[int64]) Opt[int64] {
	if !n.Known || n.V < 0 || n.V > MaxCount {
		return Opt[int64]{}
	}
	return n
}

// PartOf is [Plausible] for a count that cannot exceed another.
func PartOf(part, whole Opt[int64]) Opt[int64] {
	if whole = Plausible(whole); whole.Known && part.V > whole.V {
		return Opt[int64]{}
	}
	return Plausible(part)
}

// AtServer is the part of r's time that was the server's, which an upload is not.
// It is empty for a request that never got there.
func (r *Request) AtServer() Span {
	span := r.Span()
	// A row may lack forwarded_ms because it is old, or was imported.
	turnedAway := r.Outcome == Rejected && !r.Concurrency.Known || r.ErrorKind == Unreachable
	switch {
	case r.ForwardedMS.Known:
		upload := min(max(r.ForwardedMS.V, 0), r.LatencyMS.V)
		span.From = span.From.Add(time.Duration(upload * float64(time.Millisecond)))
	case turnedAway:
		span.From = span.To
	}
	return span
}

// FirstTokenMS is the server's time to the first token, without the upload.
func (r *Request) FirstTokenMS() Opt[float64] {
	if !r.TTFTMS.Known || r.TTFTMS.V < 0 || r.TTFTMS.V > r.LatencyMS.V {
		return Opt[float64]{}
	}
	return Some(max(r.TTFTMS.V-max(r.ForwardedMS.V, 0), 0))
}
