package simulation

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"tacho/store/record"
)

const (
	// upload is how long a request takes to go from tacho to the server.
	upload = intake / 4
	// warmLoad is what Ollama gives as the load time of a model that is loaded.
	warmLoad      = 2 * time.Millisecond
	charsPerToken = 4
)

// Record returns what tacho would have stored of the runs, had they begun at start.
func Record(start time.Time, runs ...*Run) *History {
	h := &History{}
	names := conversations{}
	for _, run := range runs {
		s := run.Server
		for _, reply := range run.Replies {
			r := s.request(reply, start)
			r.ID = "simulated-" + strconv.Itoa(len(h.Records))
			names.note(r, reply.Job)
			h.Records = append(h.Records, r)
		}
		for i := range run.samples {
			h.Samples = append(h.Samples, s.serverSample(&run.samples[i], start))
		}
		h.Uptime = append(h.Uptime, record.Uptime{Upstream: s.Upstream, Span: Stretch{To: run.Length}.Span(start)})
		h.Traits = append(h.Traits, s.traits(start)...)
	}
	if len(runs) > 1 {
		h.sort()
	}
	return h
}

// conversations are named by their first turns.
type conversations map[*Job]string

// note adds a job's place in its conversation, if it is in one.
func (names conversations) note(r *record.Request, j *Job) {
	if j.Opening == nil {
		return
	}
	if names[j.Opening] == "" {
		names[j.Opening] = fmt.Sprintf("c%06d", len(names)+1)
	}
	r.Conversation = names[j.Opening]
	r.Turn = record.Some(j.Turn)
	r.RepeatedShare = record.Some(float64(j.Repeated) / float64(j.Prompt))
	if j.Turn > 1 && j.Client.ChangesSystemPrompt {
		r.PrefixBreak = record.InSystem
		r.PrefixBreakAt = record.Some(charsPerToken * j.Repeated)
	}
}

func (s *Server) traits(at time.Time) []record.Trait {
	ofServer := record.Traits{record.TraitRuntime: string(s.Runtime), record.TraitModel: s.Model}
	ofModel := record.Traits{record.TraitContext: strconv.FormatInt(s.Window, 10)}
	if s.Shows.BatchLimit {
		ofModel[record.TraitBatchLimit] = strconv.Itoa(s.Slots)
	}
	traits := ofServer.List(at, s.Upstream, "", record.Probed)
	return append(traits, ofModel.List(at, s.Upstream, s.Model, record.Probed)...)
}

func (s *Server) serverSample(read *sample, start time.Time) *record.ServerSample {
	out := &record.ServerSample{
		Upstream:  s.Upstream,
		Span:      read.Span(start),
		Running:   record.Some(read.running),
		Waiting:   record.Some(read.waiting),
		Generated: record.Some(read.generated),
		Prompt:    record.Some(read.prompt),
	}
	if s.KVTokens > 0 {
		out.KVUse = record.Some(min(float64(read.held)/float64(s.KVTokens), 1))
	}
	if s.Shows.CachedTokens {
		out.PromptCached = record.Some(read.cached)
	}
	return out
}

func (s *Server) request(reply *Reply, start time.Time) *record.Request {
	c := reply.Client
	r := &record.Request{
		StartedAt:     start.Add(reply.Arrived.Truncate(time.Microsecond)),
		Upstream:      s.Upstream,
		Model:         s.Model,
		Client:        c.Name,
		User:          reply.User,
		Preset:        c.Preset,
		Purpose:       c.Purpose,
		SystemPrompt:  c.SystemPrompt,
		Thinking:      c.Thinking,
		API:           cmp.Or(c.API, record.Chat),
		Stream:        record.Some(c.Stream),
		Outcome:       reply.Outcome,
		ErrorKind:     reply.ErrorKind,
		LatencyMS:     reply.since(reply.Ended),
		Runtime:       s.Runtime,
		ContextWindow: record.Some(s.Window),
	}
	if c.MaxTokens > 0 {
		r.MaxTokens = record.Some(c.MaxTokens)
		r.CapState = record.CapSet
	} else if r.API.Generates() {
		r.CapState = record.CapNone
	}
	if s.Shows.Concurrency {
		r.Concurrency = record.Some(reply.Concurrency)
		r.MeanConcurrency = record.Some(max(reply.MeanConcurrency, 1))
	}
	refused := reply.ErrorKind == record.Unreachable && reply.Ended-reply.Arrived <= intake
	if !refused {
		r.ForwardedMS = record.Millis(upload)
	}
	streaming := c.Stream && (reply.Admitted > 0 || reply.Outcome == record.ClientLeft)
	switch {
	case reply.Outcome == record.OK:
		s.noteFinished(r, reply)
	case streaming && reply.ErrorKind != record.Unreachable:
		noteBrokenStream(r, reply)
	case reply.Failed():
		r.Status = record.Some(failureStatus(reply.ErrorKind))
	}
	return r
}

// since is the time from the request's arrival to a moment in its life.
func (r *Reply) since(moment time.Duration) record.Opt[float64] {
	return record.Millis(moment - r.Arrived)
}

func (s *Server) noteFinished(r *record.Request, reply *Reply) {
	r.Status = record.Some[int64](http.StatusOK)
	r.ServedModel = s.Model
	r.PromptTokens = record.Some(reply.Prompt)
	if s.Shows.LoadTime && reply.Loading > 0 {
		r.ServerLoadMS = record.Millis(reply.Loading)
	} else if s.Shows.LoadTime && s.Runtime == record.Ollama {
		r.ServerLoadMS = record.Millis(warmLoad)
	}
	if !r.API.Generates() {
		return
	}
	if s.Shows.CachedTokens {
		r.CachedTokens = record.Some(reply.Cached)
	}
	if s.Shows.Timings {
		r.ServerPrefillMS = record.Millis(reply.FirstToken - reply.Admitted)
		r.ServerDecodeMS = record.Millis(reply.LastToken - reply.FirstToken)
	}
	r.Choices = record.Some[int64](1)
	r.CompletionTokens = record.Some(reply.Tokens)
	r.CompletionSource = record.Reported
	r.ReasoningTokens = record.Some(min(reply.Think, reply.Tokens))
	r.ReasoningSource = record.Reported
	r.Answered = record.Some(reply.FirstAnswer > 0)
	r.FinishReason = "stop"
	r.Truncated = record.Some(reply.Cut())
	if reply.Cut() {
		r.FinishReason = "length"
		r.TruncatedBy = record.ByRequestCap
	}
	noteText(r, reply)
}

// noteBrokenStream has only the text to go by, as the usage comes last.
func noteBrokenStream(r *record.Request, reply *Reply) {
	r.Status = record.Some[int64](http.StatusOK)
	noteText(r, reply)
	r.CompletionTokens = r.TextChunks
	r.CompletionSource = record.Estimated
}

// noteText adds what the text that reached the client shows.
func noteText(r *record.Request, reply *Reply) {
	thought := min(reply.Think, reply.Tokens)
	answer := reply.Tokens - thought
	firstText := reply.FirstToken
	if reply.Client.HidesThinking {
		thought = 0
		firstText = reply.FirstAnswer
	}
	r.ReasoningChars = record.Some(charsPerToken * thought)
	r.AnswerChars = record.Some(charsPerToken * answer)
	if !reply.Client.Stream {
		return
	}
	r.TextChunks = record.Some(thought + answer)
	if firstText > 0 {
		r.TTFTMS = reply.since(firstText)
		r.LastTokenMS = reply.since(reply.LastToken)
	}
	if reply.FirstAnswer > 0 {
		r.FirstAnswerMS = reply.since(reply.FirstAnswer)
	}
}

func failureStatus(kind record.ErrorKind) int64 {
	switch kind {
	case record.ContextOverflow:
		return http.StatusBadRequest
	case record.AuthFailed:
		return http.StatusUnauthorized
	case record.ModelMissing:
		return http.StatusNotFound
	case record.RateLimited:
		return http.StatusTooManyRequests
	case record.Unreachable:
		return http.StatusBadGateway
	default:
		return http.StatusInternalServerError
	}
}
