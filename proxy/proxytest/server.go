// Package proxytest is a simulated inference server, for tests, the benchmark
// and the demo.
//
// Each word is a token. The last user message, or the prompt, is a script:
//
//	think 40 say 20   a thought of 40 tokens, then an answer of 20 (default: say 16)
//	think forever     a thought that runs until something cuts it
//	call 10           a tool call with 10 tokens of arguments
//	fault reset       a [Fault], after the scripted tokens
//
// Other words are ignored. With ignore_eos the answer runs to the cap.
//
// Its vLLM and SGLang follow the real 0.33 and 0.5.23, but take any model name.
package proxytest

import (
	"cmp"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// Options describe the simulated server. The zero value is an unrecognised
// OpenAI-style server that answers at once.
type Options struct {
	// Runtime is the server whose dialect is spoken.
	Runtime record.Runtime
	Model   string // default "sim"
	Version string // default "1.0.0"
	Context int    // default 32768
	// Slots is how many requests generate at once; the rest wait. 0 is no limit.
	Slots int
	// TokenTime is the time per token of a request that runs alone.
	TokenTime time.Duration
	// Slowdown is how much each further request in the batch adds to TokenTime,
	// as a share of it. At 1, batching gains nothing.
	Slowdown float64
	// PrefillTime is the time per prompt token.
	PrefillTime time.Duration
	// TokensPerChunk above 1 simulates speculative decoding.
	TokensPerChunk int
	// InlineThoughts leaves <think> tags in the content.
	InlineThoughts bool
	// Key, if set, is required as a bearer token, except on the pages that the
	// real server leaves open.
	Key string
}

// A Fault is a way for a reply to go wrong.
type Fault string

// The faults that a script can ask for.
const (
	Reset   Fault = "reset"   // the connection breaks
	EOF     Fault = "eof"     // the body ends cleanly, unfinished
	Abort   Fault = "abort"   // the finish reason is "abort"
	Error   Fault = "error"   // an error event, or a 500 if not streamed
	Garbage Fault = "garbage" // bytes that are no JSON
	Hang    Fault = "hang"    // silence until the client leaves
)

// A Server is an [http.Handler].
type Server struct {
	opts  Options
	mux   *http.ServeMux
	slots chan struct{}

	mu    sync.Mutex
	stats Stats
	ended int // tokens generated for requests that have ended
}

// Stats are the server's own counters.
type Stats struct {
	Running, Waiting       int
	Requests               int
	PromptTokens           int
	Generated              int
	Drafted, DraftAccepted int
}

// New returns a simulated server.
func New(opts Options) *Server {
	opts.Model = cmp.Or(opts.Model, "sim")
	opts.Version = cmp.Or(opts.Version, "1.0.0")
	opts.Context = cmp.Or(opts.Context, 32768)
	opts.TokensPerChunk = max(opts.TokensPerChunk, 1)
	s := &Server{opts: opts, mux: http.NewServeMux()}
	if opts.Slots > 0 {
		s.slots = make(chan struct{}, opts.Slots)
	}
	s.post("/v1/chat/completions", s.chat)
	s.post("/v1/completions", s.chat)
	s.post("/v1/embeddings", s.embeddings)
	s.routeProbes()
	if opts.Runtime != "" {
		s.post("/v1/responses", s.responses)
		s.post("/v1/messages", s.messages)
	}
	switch opts.Runtime {
	case record.LlamaCpp:
		s.post("/completion", s.llamaCpp)
	case record.Ollama:
		s.post("/api/chat", s.ollama)
		s.post("/api/generate", s.ollama)
		s.post("/api/embed", s.ollamaEmbed)
	default:
	}
	return s
}

func (s *Server) post(path string, handle func(http.ResponseWriter, *http.Request, gjson.Result)) {
	s.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if doc := gjson.ParseBytes(body); err == nil && doc.IsObject() {
			handle(w, r, doc)
		} else {
			s.refuse(w, http.StatusBadRequest, "the body is not a JSON object")
		}
	})
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.lacksKey(r) {
		// Some servers echo the key, which tacho must then not keep.
		s.refuse(w, http.StatusUnauthorized, "bad key: "+r.Header.Get("Authorization"))
		return
	}
	s.mux.ServeHTTP(w, r)
}

// Stats returns the counters.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// published is the server's own count of generated tokens. SGLang adds a request's only when it ends.
func (s *Server) published() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return pick(s.opts.Runtime == record.SGLang, s.ended, s.stats.Generated)
}

// replyModel is the model that a reply names. SGLang repeats whatever it was asked for.
func (s *Server) replyModel(body gjson.Result) string {
	if s.opts.Runtime == record.SGLang {
		return cmp.Or(body.Get("model").Str, s.opts.Model)
	}
	return s.opts.Model
}

func (s *Server) update(change func(*Stats)) Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.stats)
	return s.stats
}

// Throughput is the true total tok/s at a concurrency, for requests of the given
// shape, prefill included.
func (s *Server) Throughput(concurrency, input, output int) float64 {
	batch := min(concurrency, cmp.Or(s.opts.Slots, concurrency))
	each := time.Duration(input)*s.opts.PrefillTime + time.Duration(output)*s.pace(batch)
	return float64(batch*output) / each.Seconds()
}

// pace is the time per token of each request in a batch.
func (s *Server) pace(batch int) time.Duration {
	return time.Duration(float64(s.opts.TokenTime) * (1 + s.opts.Slowdown*float64(batch-1)))
}
