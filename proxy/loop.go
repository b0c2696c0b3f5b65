package proxy

import (
	"net/http"
	"time"
)

// loopMemory outlasts the time between two probes of an upstream that fails them.
const loopMemory = 3 * time.Second

// caughtLoop reports whether the upstream leads back to this proxy. Its own probes
// then arrive at its door, so no header has to be added to traffic to find out.
func (p *Proxy) caughtLoop(h fields) bool {
	if h.get("User-Agent") == p.agent {
		p.looped.Store(new(time.Now()))
	}
	last := p.looped.Load()
	return last != nil && time.Since(*last) < loopMemory
}

func loopRefusal() *refusal {
	return &refusal{
		status:  http.StatusLoopDetected,
		code:    "upstream_loop",
		message: "the upstream leads back to tacho; give --upstream the inference server's own address",
	}
}
