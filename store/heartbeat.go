package store

import (
	"crypto/rand"
	"time"

	"tacho/store/record"
)

const (
	heartbeatEvery = 5 * time.Second
	// maxTickGap is the longest silence that still counts as running. A longer
	// one is a suspended machine or a stepped clock, and nothing was observed.
	maxTickGap = 30 * time.Second
)

// A heartbeat tracks the stretches of wall-clock time in which a writer ran.
type heartbeat struct {
	runs      []run // not yet written in full; the last is going on
	lastWrite time.Time
	ended     bool
}

type run struct {
	id string
	record.Span
}

// tick notes that the writer is running, and reports whether a write is due.
func (h *heartbeat) tick(now time.Time) (due bool) {
	if h.ended {
		return len(h.runs) > 0
	}
	now = now.Round(0) // steps show only on the wall clock
	if n := len(h.runs); n > 0 && !now.Before(h.runs[n-1].To) && now.Sub(h.runs[n-1].To) <= maxTickGap {
		h.runs[n-1].To = now
		return now.Sub(h.lastWrite) >= heartbeatEvery
	}
	h.runs = append(h.runs, run{id: rand.Text(), Span: record.Span{From: now, To: now}})
	return true
}

// end makes the tick at the given time the last.
func (h *heartbeat) end(at time.Time) {
	h.tick(at)
	h.ended = true
}

// moveTo hands b the time that has passed since the last call.
func (h *heartbeat) moveTo(b *batch, upstreams []string) {
	for _, run := range h.runs {
		for _, upstream := range upstreams {
			b.addUptime(uptimeKey{upstream: upstream, run: run.id}, run.Span)
		}
	}
	if h.ended || len(h.runs) == 0 {
		h.runs = nil
		return
	}
	h.runs = h.runs[len(h.runs)-1:]
	h.lastWrite = h.runs[0].To
	// Writing its start again would undo a pruning.
	h.runs[0].From = h.runs[0].To
}
