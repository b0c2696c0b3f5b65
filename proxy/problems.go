package proxy

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"
)

// What a panic has cost.
const (
	forwardingFailed = "a fault in tacho broke off a request. Please report this"
	measuringFailed  = "a reader failed; the request was forwarded but not measured. Please report this"
	recordingFailed  = "a fault in tacho cost a record, or a part of one; traffic is not affected. Please report this"
)

// A problemLog says each kind of problem at most once a minute, off the request
// path: a full pipe behind the log must not stop traffic.
type problemLog struct {
	log  *slog.Logger
	mu   sync.Mutex
	said map[string]time.Time
}

func newProblemLog(log *slog.Logger) *problemLog {
	return &problemLog{log: log, said: map[string]time.Time{}}
}

// warn logs a problem. kind must be one of a fixed few texts.
func (l *problemLog) warn(kind, cause string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last, ok := l.said[kind]; ok && time.Since(last) <= time.Minute {
		return
	}
	l.said[kind] = time.Now()
	go func() {
		defer func() { _ = recover() }() // a log that panics cannot be told so
		l.log.Warn(kind, "cause", cause)
	}()
}

// contain, when deferred, stops a panic and logs it.
func (l *problemLog) contain(kind string) {
	if v := recover(); v != nil {
		l.panicked(kind, v)
	}
}

// panicked logs only the type of a recovered value, which could quote a prompt.
func (l *problemLog) panicked(kind string, value any) {
	l.warn(kind, fmt.Sprintf("%T\n%s", value, debug.Stack()))
}
