package proxy

import (
	"sync/atomic"
	"time"
)

// A moment is when something first happened, on any goroutine. A nil one notes nothing.
type moment struct {
	at atomic.Pointer[time.Time]
	// then, if set, is called by each mark.
	then func()
}

func (m *moment) mark() {
	if m == nil {
		return
	}
	m.at.CompareAndSwap(nil, new(time.Now()))
	if m.then != nil {
		m.then()
	}
}

func (m *moment) clear() {
	if m != nil {
		m.at.Store(nil)
	}
}
