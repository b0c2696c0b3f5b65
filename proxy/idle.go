package proxy

import (
	"slices"
	"time"
)

// takeIdle returns nil unless it has a connection that is known to be open.
func (p *pool) takeIdle() *upstreamConn {
	now := time.Now()
	for {
		conn := p.takeRested(now)
		if conn == nil {
			return nil
		}
		socket, ok := conn.socket.(interface{ silent() bool })
		if ok && now.Sub(conn.since) < p.settings.IdleConnTimeout && socket.silent() {
			return conn
		}
		conn.drop()
	}
}

func (p *pool) takeRested(now time.Time) *upstreamConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, conn := range slices.Backward(p.idle) {
		if conn.rest == 0 || now.Sub(conn.since) >= conn.rest || i == 0 && len(p.idle) >= maxResting {
			p.idle = slices.Delete(p.idle, i, i+1)
			return conn
		}
	}
	return nil
}

func (p *pool) putIdle(conn *upstreamConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn.since = time.Now()
	p.idle = append(p.idle, conn)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(p.settings.IdleConnTimeout, func() { p.sweep(p.settings.IdleConnTimeout) })
	}
}

// sweep closes the connections that have been idle that long.
func (p *pool) sweep(age time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(conn *upstreamConn) bool {
		old := time.Since(conn.since) >= age
		if old {
			conn.drop()
		}
		return old
	})
	if len(p.idle) > 0 {
		p.sweeper.Reset(age)
	} else if p.sweeper != nil {
		p.sweeper.Stop()
		p.sweeper = nil
	}
}
