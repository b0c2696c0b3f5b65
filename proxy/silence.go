package proxy

import (
	"io"
	"sync"
	"time"
)

// A silenceTimer limits how long the upstream may neither take nor send a byte. It
// stands still while the client is waited for, in either direction. A nil one
// limits nothing.
type silenceTimer struct {
	limit time.Duration

	mu     sync.Mutex
	timer  *time.Timer
	pauses int
}

func newSilenceTimer(limit time.Duration, expired func()) *silenceTimer {
	return &silenceTimer{limit: limit, timer: time.AfterFunc(limit, expired)}
}

func (s *silenceTimer) pause() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pauses++
	s.timer.Stop()
}

// resume undoes one pause. After the last, the whole limit starts again.
func (s *silenceTimer) resume() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pauses--
	if s.pauses == 0 {
		s.timer.Reset(s.limit)
	}
}

// restart takes a sign of life.
func (s *silenceTimer) restart() {
	s.pause()
	s.resume()
}

// follow makes each piece of a long body that the upstream takes a sign of life.
func (s *silenceTimer) follow(req *outbound) {
	if s != nil && !req.inline() {
		req.body = followedBody{ReadCloser: req.body, silence: s}
	}
}

type followedBody struct {
	io.ReadCloser
	silence *silenceTimer
}

func (b followedBody) Read(p []byte) (int, error) {
	b.silence.pause()
	defer b.silence.resume()
	return b.ReadCloser.Read(p)
}
