package proxy

import (
	"sync/atomic"
	"time"
)

// A moment is when something first happened, on any goroutine. A nil one notes nothing.
type moment struct{ at atomic.Pointer[time.Time] }

func (m *moment) mark() {
	if m != nil {
		m.at.CompareAndSwap(nil, new(time.Now()))
	}
}

func (m *moment) clear() {
	if m != nil {
		m.at.Store(nil)
	}
}
