// Package record holds the types that the proxy writes and the report reads.
// It imports no other part of tacho.
//
// Unknown is never zero: numbers are [Opt]s, and an empty string is stored and
// exported as null.
package record

import (
	"strings"
	"time"
)

// A Request is what one call to generate, embed or score did. It holds no text
// from the prompt or the reply. docs/record.md describes each field.
type Request struct {
	ID          string
	StartedAt   time.Time
	Upstream    string
	Model       string
	ServedModel string

	// Client is the name that the client gave itself. Rules and the fallback
	// are applied when reading (see [Rules.Name]), so a new rule mends history.
	Client    string
	UserAgent string
	Address   string
	KeyHash   string
	Preset    string
	Purpose   string

	API     API
	Stream  Opt[bool]
	Status  Opt[int64]
	Outcome Outcome

	LatencyMS     Opt[float64]
	TTFTMS        Opt[float64]
	FirstAnswerMS Opt[float64]
	LastTokenMS   Opt[float64]

	PromptTokens     Opt[int64]
	CachedTokens     Opt[int64]
	CompletionTokens Opt[int64]
	CompletionSource Source
	ReasoningTokens  Opt[int64]
	ReasoningSource  Source
	ReasoningChars   Opt[int64]
	AnswerChars      Opt[int64]
	TextChunks       Opt[int64]

	MaxTokens    Opt[int64]
	CapState     CapState
	FinishReason string
	Truncated    Opt[bool]
	TruncatedBy  Cause
	Answered     Opt[bool]

	Concurrency     Opt[int64]
	MeanConcurrency Opt[float64]

	Thinking     string
	SystemPrompt string
	Choices      Opt[int64]
	Temperature  Opt[float64]
	TopP         Opt[float64]

	DraftTokens         Opt[int64]
	AcceptedDraftTokens Opt[int64]
	ServerQueueMS       Opt[float64]
	ServerPrefillMS     Opt[float64]
	ServerDecodeMS      Opt[float64]

	Runtime       Runtime
	Fingerprint   string
	ContextWindow Opt[int64]
	UsageInjected Opt[bool]

	// Unmeasured names the limit or fault that kept tacho from reading part of
	// the exchange. The traffic itself was not affected.
	Unmeasured string

	// ForwardedMS is when the request had gone to the server, from its arrival.
	ForwardedMS  Opt[float64]
	ServerLoadMS Opt[float64]
	ErrorKind    ErrorKind

	// User is the person that the request was made for: a name, or what [HashedUser] returns.
	User string

	// Conversation names the requests whose messages extend one another's. Its turns count from 1.
	Conversation string
	Turn         Opt[int64]
	// RepeatedShare is the share of the prompt that equals the start of a recent one to that upstream and model.
	RepeatedShare Opt[float64]
	// PrefixBreak is where a turn first differs from the one before, short of that one's end. It is
	// empty if the prompt only grew. PrefixBreakAt is the tool, byte or message there, from 0.
	PrefixBreak   PromptPart
	PrefixBreakAt Opt[int64]
}

// An API is a family of request and reply formats.
type API string

// The APIs that tacho reads.
const (
	Chat               API = "chat"
	Completions        API = "completions"
	Responses          API = "responses"
	Messages           API = "messages"
	Embeddings         API = "embeddings"
	OllamaChat         API = "ollama_chat"
	OllamaGenerate     API = "ollama_generate"
	LlamaCppCompletion API = "llamacpp_completion"
	SGLangGenerate     API = "sglang_generate"
	Rerank             API = "rerank"
	Score              API = "score"
)

// Generates reports whether the API's replies are generated text. An unknown one's are.
func (a API) Generates() bool { return a != Embeddings && a != Rerank && a != Score }

// An Outcome is how a request ended.
type Outcome string

// The outcomes.
const (
	OK            Outcome = "ok"
	ClientLeft    Outcome = "client_left"
	Rejected      Outcome = "rejected"
	UpstreamError Outcome = "upstream_error"
	Shutdown      Outcome = "shutdown"
)

// An ErrorKind is why a request failed. It is all that is kept of the error.
type ErrorKind string

// The kinds of error.
const (
	ContextOverflow ErrorKind = "context_overflow"
	AuthFailed      ErrorKind = "auth"
	RateLimited     ErrorKind = "rate_limit"
	ModelMissing    ErrorKind = "model_missing"
	OutOfMemory     ErrorKind = "out_of_memory"
	Unreachable     ErrorKind = "unreachable"
	OtherError      ErrorKind = "other"
)

// A Source says where a token count came from.
type Source string

// The sources, best first.
const (
	Reported  Source = "reported"
	Tokenized Source = "tokenized"
	Estimated Source = "estimated"
)

// A CapState says whether a request limited its output.
type CapState string

// The cap states.
const (
	CapSet     CapState = "set"
	CapNone    CapState = "none"
	CapUnknown CapState = "unknown"
)

// A Cause is the limit that cut a reply.
type Cause string

// The causes.
const (
	ByRequestCap  Cause = "request_cap"
	ByContext     Cause = "context"
	ByServerLimit Cause = "server_limit"
	ByUnknown     Cause = "unknown"
)

// A Runtime is a kind of inference server. Empty means unrecognised.
type Runtime string

// The runtimes that tacho recognises.
const (
	VLLM     Runtime = "vllm"
	SGLang   Runtime = "sglang"
	LlamaCpp Runtime = "llama.cpp"
	Ollama   Runtime = "ollama"
)

// The values of X-Tacho-Purpose that change how a request is judged.
const (
	PurposeTest        = "test"
	PurposeCalibration = "calibration"
)

// DefaultUpstream is the name of the upstream given by --upstream.
const DefaultUpstream = "default"

// Bounds on stored values. Nothing real reaches them; they keep a confused
// server or a damaged import from overflowing a sum.
const (
	MaxNameBytes = 200
	MaxCount     = 1_000_000_000
	MaxLatency   = 30 * 24 * time.Hour
)

// Name returns a copy of s that is safe to keep: valid UTF-8, and at most
// [MaxNameBytes] long.
func Name(s string) string {
	return strings.Clone(strings.ToValidUTF8(s[:min(len(s), MaxNameBytes)], ""))
}

// Millis converts d to the unit of the *_ms fields, to the microsecond.
func Millis(d time.Duration) Opt[float64] { return Some(float64(d.Microseconds()) / 1000) }

// Span is the time from the request's arrival to its reply's final event.
func (r *Request) Span() Span {
	latency := time.Duration(r.LatencyMS.V * float64(time.Millisecond))
	return Span{From: r.StartedAt, To: r.StartedAt.Add(latency)}
}

// DeliberateCap is the largest cap that is taken to be meant to cut.
const DeliberateCap = 16

// Deliberate reports whether the cap is so small that cutting is the point, as
// for health probes and classifiers.
func (r *Request) Deliberate() bool {
	return r.MaxTokens.Known && r.MaxTokens.V >= 0 && r.MaxTokens.V <= DeliberateCap
}

// CapIgnored reports whether the reply ran well past the request's cap.
func (r *Request) CapIgnored() bool {
	if !r.MaxTokens.Known || !r.CompletionTokens.Known || r.CompletionSource == Estimated {
		return false
	}
	allowed := r.MaxTokens.V * max(r.Choices.V, 1)
	// Speculative decoding can overshoot by a draft's length.
	return r.CompletionTokens.V > allowed+max(allowed/10, 8)
}

// PromptTrimmed reports whether the prompt has a length to which Ollama cuts one that
// does not fit. A whole prompt can have that length by chance, so one request proves nothing.
func (r *Request) PromptTrimmed() bool {
	prompt := r.PromptTokens.V
	window := r.ContextWindow.V
	if r.Runtime != Ollama || !r.PromptTokens.Known || window <= 1 {
		return false
	}
	// Since 0.32 it keeps num_keep tokens and half of the remaining window. num_keep is 4,
	// or 24 for Llama 3, and one more where the tokenizer adds a first token.
	for _, kept := range [...]int64{4, 5, 24, 25} {
		if prompt == window-(window-kept)/2 {
			return true
		}
	}
	// Earlier releases fill the window, or all but one token of it.
	return prompt >= window-1
}

// minChunks is the fewest text chunks from which a stream's pace is believed.
const minChunks = 16

// DecodeSpeed is the tok/s of generation alone, without queueing and prefill.
func (r *Request) DecodeSpeed() Opt[float64] {
	tokens := float64(r.CompletionTokens.V)
	hidden := !r.ReasoningTokens.Known || r.ReasoningTokens.V > 0 && r.ReasoningChars.Is(0)
	switch {
	case tokens < 2 || r.Choices.V > 1 || r.Outcome != OK && r.Outcome != "":
	case r.ServerDecodeMS.V > 0:
		return Some(tokens / r.ServerDecodeMS.V * 1000)
	case r.TTFTMS.Known && r.LastTokenMS.V > r.TTFTMS.V && r.TextChunks.V >= minChunks && !hidden:
		return Some((tokens - 1) / (r.LastTokenMS.V - r.TTFTMS.V) * 1000)
	}
	return Opt[float64]{}
}
