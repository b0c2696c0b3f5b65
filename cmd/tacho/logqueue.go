package main

import (
	"bytes"
	"io"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	// maxQueuedLines is hours of what tacho says, since it never repeats itself quickly.
	maxQueuedLines = 1000
	// flushWithin is how long an exit waits for the log's reader.
	flushWithin = 2 * time.Second
)

// A logQueue writes lines in the background. A log's reader can stall, and
// whatever was logging then, such as the database's writer, would stall with it.
type logQueue struct {
	lines   chan logLine
	dropped atomic.Int64
}

// A logLine is text to write, or a channel to close once all before it is written.
type logLine struct {
	text    []byte
	written chan struct{}
}

func newLogQueue(to io.Writer) *logQueue {
	q := &logQueue{lines: make(chan logLine, maxQueuedLines)}
	direct := slog.New(slog.NewTextHandler(to, nil))
	go func() {
		for line := range q.lines {
			if n := q.dropped.Swap(0); n > 0 {
				direct.Warn("log lines were dropped, as nothing was reading the log", "lines", n)
			}
			if line.written != nil {
				close(line.written)
				continue
			}
			_, _ = to.Write(line.text) // there is nowhere to say that this failed
		}
	}()
	return q
}

// Write never waits.
func (q *logQueue) Write(text []byte) (int, error) {
	select {
	case q.lines <- logLine{text: bytes.Clone(text)}:
	default:
		q.dropped.Add(1)
	}
	return len(text), nil
}

// flush waits a little for what is queued to be written.
func (q *logQueue) flush() {
	written := make(chan struct{})
	late := time.After(flushWithin)
	select {
	case q.lines <- logLine{written: written}:
	case <-late:
		return
	}
	select {
	case <-written:
	case <-late:
	}
}
