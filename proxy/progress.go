package proxy

import (
	"sync/atomic"
	"time"

	"tacho/store/record"
)

// A progress is how far a stream has come. One goroutine notes it, and any may read it.
type progress struct {
	tokens    atomic.Int64
	answering atomic.Bool
	// first and last are the request's ages at those tokens. They hold once tokens is above 0.
	first, last atomic.Int64
}

// note takes the state after a piece of the reply. A piece without text, such as a
// keep-alive, is no progress.
func (p *progress) note(tokens int64, answering bool, age time.Duration) {
	if answering && !p.answering.Load() {
		p.answering.Store(true)
	}
	if tokens == p.tokens.Load() {
		return
	}
	if p.first.Load() == 0 {
		p.first.Store(int64(age))
	}
	p.last.Store(int64(age))
	p.tokens.Store(tokens)
}

func (p *progress) describe(l *record.Live) {
	tokens := p.tokens.Load()
	l.CompletionTokens = record.Some(tokens)
	l.CompletionSource = record.Estimated
	l.Phase = record.Waiting
	if tokens > 0 {
		l.TTFTMS = record.Millis(time.Duration(p.first.Load()))
		l.LastTokenMS = record.Millis(time.Duration(p.last.Load()))
		l.Phase = record.Thinking
	}
	if p.answering.Load() {
		l.Phase = record.Answering
	}
}
