package proxy

import (
	"cmp"
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"tacho/proxy/internal/measure"
	"tacho/proxy/internal/probe"
	"tacho/store/record"
)

const (
	// finishWithin is how long a record may wait for the server's help. It keeps
	// the promise that a record is in the file within a second.
	finishWithin = 600 * time.Millisecond
	// maxWaiting records may wait so; further ones make do with the estimate.
	maxWaiting = 128
	// maxTokenizing calls run at once, to keep tacho's load on the server slight.
	maxTokenizing = 2
	// maxKeptText is the memory for all text that waits to be counted.
	maxKeptText = 64 << 20
)

// A finisher completes the records of ended requests, off the request path, and
// hands them to the sink.
type finisher struct {
	p    *Proxy
	open sync.WaitGroup // records begun and not yet handed over

	waiting, tokenizing, text *semaphore.Weighted
	// opensInPrompt holds the models seen to close thoughts they never opened.
	opensInPrompt *lru.Cache[string, struct{}]
	// asked holds when the server was last asked about a model it had not listed.
	asked *lru.Cache[string, time.Time]
}

func newFinisher(p *Proxy) *finisher {
	f := &finisher{p: p, waiting: semaphore.NewWeighted(maxWaiting), tokenizing: semaphore.NewWeighted(maxTokenizing),
		text: semaphore.NewWeighted(maxKeptText)}
	// These fail only for a size below 1.
	f.opensInPrompt, _ = lru.New[string, struct{}](256)
	f.asked, _ = lru.New[string, time.Time](256)
	return f
}

// expect announces a later call of finish.
func (f *finisher) expect() { f.open.Add(1) }

func (f *finisher) finish(m *meter) {
	thought, answer := m.texts()
	ask := f.shouldAsk(m)
	if !ask && thought == nil && answer == nil || !f.waiting.TryAcquire(1) {
		f.handOver(m, measure.Known{})
		return
	}
	go func() {
		defer f.waiting.Release(1)
		ctx, cancel := context.WithTimeout(context.Background(), finishWithin)
		defer cancel()
		if ask {
			// A prober that has stopped would use up the tokenizer's time.
			asking, stopAsking := context.WithTimeout(f.p.probing, finishWithin)
			f.p.prober.Await(asking)
			stopAsking()
		}
		var known measure.Known
		if f.tokenizing.Acquire(ctx, 1) == nil {
			model := f.model(m)
			known.Thought, known.Answer = f.p.prober.Tokenize(ctx, model, thought), f.p.prober.Tokenize(ctx, model, answer)
			f.tokenizing.Release(1)
		}
		f.handOver(m, known)
	}()
}

func (f *finisher) model(m *meter) probe.Model {
	model, _ := f.p.prober.Server().Model(m.rec.Model)
	return model
}

// shouldAsk reports whether the reply came from a model that the last probe did
// not find, as when this request made Ollama load it.
func (f *finisher) shouldAsk(m *meter) bool {
	server := f.p.prober.Server()
	if _, listed := server.Model(m.rec.Model); listed || m.reading == nil || server.Swap || server.Runtime == "" && server.Err == nil {
		return false
	}
	last, _ := f.asked.Get(m.rec.Model)
	if time.Since(last) < record.SampleEvery {
		return false
	}
	f.asked.Add(m.rec.Model, time.Now())
	return true
}

func (f *finisher) handOver(m *meter, known measure.Known) {
	defer f.open.Done()
	model, windows := f.model(m), f.p.opts.ContextLength
	configured := cmp.Or(windows[record.ModelName(m.rec.Model)], windows[model.Name], windows[""])
	m.rec.Runtime = model.Runtime
	m.rec.ContextWindow = m.rec.ContextWindow.Or(model.Window()).Or(record.Opt[int64]{V: configured, Known: configured > 0})
	if m.reading != nil {
		f.fill(m, known)
		f.p.prober.Used(m.rec.Model, m.rec.Fingerprint)
	}
	if trace := f.p.opts.Trace; trace != nil {
		trace(m.rec, m.trace[0], m.trace[1])
	}
	f.p.opts.Sink.Request(m.rec)
}

func (f *finisher) fill(m *meter, known measure.Known) {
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
