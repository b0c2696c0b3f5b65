package record

import "time"

// MinWait is the shortest wait that a person would notice beside a model's answer.
const MinWait = time.Second

const minWaitMS = float64(MinWait / time.Millisecond)

// LoadMS is the time that went into loading the model, or 0. Ollama gives a load time with every reply,
// some tenths of a second even for a model that is in memory.
func (r *Request) LoadMS() float64 {
	load := r.ServerLoadMS.V
	if load >= minWaitMS || load >= minWaitMS/4 && 2*load >= r.LatencyMS.V {
		return min(load, r.LatencyMS.V)
	}
	return 0
}

func (r *Request) startedAtOnce() bool {
	if r.ServerQueueMS.Known {
		return r.ServerQueueMS.V < minWaitMS
	}
	atServer := Millis(r.AtServer().Duration())
	return r.FirstTokenMS().Or(atServer).V-r.LoadMS() < minWaitMS
}

// ShowsTokens reports whether the reply's tokens were seen as they were made. Hidden thinking is not,
// nor a tool call that the server holds back until it is whole.
func (r *Request) ShowsTokens() bool {
	hidden := r.ReasoningTokens.V > 0 && r.ReasoningChars.Is(0)
	inLumps := r.TextChunks.Known && r.CompletionTokens.V > 2*minChunks*max(r.TextChunks.V, 1)
	return r.FirstTokenMS().Known && !hidden && !inLumps
}

// Starved reports whether r is a stream that ended before its first token.
func (r *Request) Starved() bool {
	if !r.Stream.V || r.TTFTMS.Known {
		return false
	}
	marks := r.marks()
	return marks.Has(Failed) && !marks.Has(Generated|Unreadable)
}

// Failure is why r failed, or empty if it did not. A row without an error kind goes by its status.
func (r *Request) Failure() ErrorKind {
	switch {
	case r.Outcome != Rejected && r.Outcome != UpstreamError:
		return ""
	case r.ErrorKind != "":
		return r.ErrorKind
	case r.Status.Is(401) || r.Status.Is(403):
		return AuthFailed
	case r.Status.Is(429):
		return RateLimited
	}
	return OtherError
}
