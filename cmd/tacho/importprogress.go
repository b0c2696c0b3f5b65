package main

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"tacho/internal/wait"
	"tacho/report/unit"
)

// An importProgress says how far a long import has come. A terminal gets one line that is rewritten.
// A pipe or a log gets a new one after 2 s, and then ever less often.
type importProgress struct {
	bytes, requests atomic.Int64
	// size is the file's, or 0 if that is not known.
	size int64
	// step is what follows the reading.
	step atomic.Pointer[string]
	// stop returns once the line is gone, and may be called again.
	stop func()
}

func startImportProgress(to io.Writer, terminal bool, size int64) *importProgress {
	p := &importProgress{size: size}
	ended := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() { p.show(to, terminal, ended) })
	p.stop = sync.OnceFunc(func() {
		close(ended)
		showing.Wait()
	})
	return p
}

func (p *importProgress) enter(step string) { p.step.Store(&step) }

func (p *importProgress) show(to io.Writer, terminal bool, ended <-chan struct{}) {
	const clearLine = "\r\x1b[K"
	pause := 2 * time.Second
	if terminal {
		pause = 250 * time.Millisecond
		defer fmt.Fprint(to, clearLine)
	}
	for !wait.Closed(ended, pause) {
		if terminal {
			fmt.Fprint(to, clearLine, p.line())
			continue
		}
		fmt.Fprintln(to, p.line())
		pause = min(2*pause, time.Minute)
	}
}

func (p *importProgress) line() string {
	read := "Read " + unit.Of(p.requests.Load(), "request")
	if step := p.step.Load(); step != nil {
		return read + ". " + *step + "…"
	}
	if p.size > 0 {
		return fmt.Sprintf("%s, %d%% of the file…", read, min(100*p.bytes.Load()/p.size, 99))
	}
	return read + "…"
}

type countingWriter struct {
	to      io.Writer
	written *atomic.Int64
}

func (c countingWriter) Write(p []byte) (int, error) {
	n, err := c.to.Write(p)
	c.written.Add(int64(n))
	return n, err
}
