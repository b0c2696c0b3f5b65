package proxy

import (
	"context"
	"time"
)

// lastReplies is how long the replies that the end of a grace period brings about
// may take to reach their clients.
const lastReplies = time.Second

// An idleLimit says how long a connection without a request is kept by a proxy
// that is stopping.
type idleLimit struct {
	// unused is for a connection that has had no request yet, and used for the rest.
	unused, used time.Duration
}

// drainIdle outlasts the 5s after which inference servers drop an idle connection.
// Closing one sooner could fail a POST that the server itself would have taken.
const drainIdle = 6 * time.Second

// Drain leaves the listening socket to a process that has taken it over, and
// returns when every connection has ended, or ctx has. It cuts nothing.
//
// Serve returns at its start. So does the probing, with a last reading of the
// server's metrics, which are the successor's to read from then on. Shutdown must
// still be called, after or during it.
func (p *Proxy) Drain(ctx context.Context) {
	p.listener.stopAccepting()
	p.stopProbing()
	p.listener.awaitEnd(ctx, idleLimit{unused: drainIdle, used: drainIdle})
}

// Shutdown stops accepting, lets requests and tunnels finish until ctx ends, then
// breaks off the rest. A client that still waits for its reply gets a 503. When it
// returns, the sink has every record.
func (p *Proxy) Shutdown(ctx context.Context) {
	p.once.Do(func() {
		p.listener.stopAccepting()
		// A client that has only just connected is about to send its request.
		p.listener.awaitEnd(ctx, idleLimit{unused: time.Second})

		p.cancel(errShutdown)
		p.listener.interruptReads()
		last, cancel := context.WithTimeout(context.Background(), lastReplies)
		defer cancel()
		p.listener.awaitEnd(last, idleLimit{})
		p.listener.closeAll()

		p.finisher.close()
		p.stopProbing()
		p.upstream.sweep(0)
		p.opts.Transport.CloseIdleConnections()
	})
}
