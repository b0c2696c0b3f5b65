package proxy

import (
	"cmp"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"tacho/proxy/internal/measure"
)

// A finisher completes the records of ended requests and hands them to the sink.
type finisher struct {
	p    *Proxy
	open sync.WaitGroup // records begun and not yet handed over
	// opensInPrompt holds the models seen to close thoughts they never opened.
	opensInPrompt *lru.Cache[string, struct{}]
}

func newFinisher(p *Proxy) *finisher {
	models, _ := lru.New[string, struct{}](256) // it fails only for a size below 1
	return &finisher{p: p, opensInPrompt: models}
}

// expect announces a later call of finish.
func (f *finisher) expect() { f.open.Add(1) }

func (f *finisher) finish(m *meter) {
	defer f.open.Done()
	f.fill(m, measure.Known{})
	f.p.opts.Sink.Request(m.rec)
}

func (f *finisher) fill(m *meter, known measure.Known) {
	if m.reading == nil {
		return
	}
	defer m.guard()
	model := cmp.Or(m.reading.Model(), m.rec.Model)
	if m.reading.ClosedUnopened() {
		f.opensInPrompt.Add(model, struct{}{})
	}
	known.OpensInPrompt = f.opensInPrompt.Contains(model)
	m.reading.Fill(m.rec, known)
	m.reading.Release()
}

// close waits until the sink has every record.
func (f *finisher) close() { f.open.Wait() }
