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
)

// A finisher completes the records of ended requests, off the request path, and
// hands them to the sink.
type finisher struct {
	p    *Proxy
	open sync.WaitGroup // records begun and not yet handed over

	waiting, tokenizing *semaphore.Weighted
	// opensInPrompt holds whether a model closes thoughts that it never opened, once a reply has shown it.
	opensInPrompt *lru.Cache[string, bool]
	// granted holds the window that Ollama was found to run just after it was asked for another.
	granted *lru.Cache[askedWindow, int64]
	// asked holds when the server was last asked about a model it had not listed.
	asked *lru.Cache[string, time.Time]
}

// An askedWindow is a request's num_ctx.
type askedWindow struct {
	model  string
	tokens int64
}

func newFinisher(p *Proxy) *finisher {
	f := &finisher{p: p, waiting: semaphore.NewWeighted(maxWaiting), tokenizing: semaphore.NewWeighted(maxTokenizing)}
	// These fail only for a size below 1.
	f.opensInPrompt, _ = lru.New[string, bool](256)
	f.granted, _ = lru.New[askedWindow, int64](256)
	f.asked, _ = lru.New[string, time.Time](256)
	return f
}

// expect announces a later call of finish.
func (f *finisher) expect() { f.open.Add(1) }

// finish hands over the record, now or soon. A panic in one of its steps costs only
// what that step would have added.
func (f *finisher) finish(m *meter) {
	thought, answer := m.texts()
	ask := f.shouldAsk(m) || f.doubtsWindow(m)
	if !ask && thought == nil && answer == nil || !f.waiting.TryAcquire(1) {
		f.handOver(m, measure.Known{})
		return
	}
	go func() {
		defer f.waiting.Release(1)
		f.handOver(m, f.askServer(m, ask, thought, answer))
	}()
}

// askServer has the texts counted, after a new look at the server if identify is set.
func (f *finisher) askServer(m *meter, identify bool, thought, answer []byte) (known measure.Known) {
	defer f.p.problems.contain(recordingFailed)
	ctx, cancel := context.WithTimeout(context.Background(), finishWithin)
	defer cancel()
	if identify {
		// A prober that has stopped would use up the tokenizer's time.
		asking, stopAsking := context.WithTimeout(f.p.probing, finishWithin)
		defer stopAsking()
		f.p.prober.Await(asking)
		if window := f.model(m).Window(); asking.Err() == nil && window.Known && m.rec.ContextWindow.Known {
			f.granted.Add(m.askedWindow(), window.V)
		}
	}
	if f.tokenizing.Acquire(ctx, 1) != nil {
		return known
	}
	defer f.tokenizing.Release(1)
	model := f.model(m)
	known.Thought = f.p.prober.Tokenize(ctx, model, thought)
	known.Answer = f.p.prober.Tokenize(ctx, model, answer)
	return known
}

func (f *finisher) model(m *meter) probe.Model {
	model, _ := f.p.prober.Server().Model(m.rec.Model)
	return model
}

// shouldAsk reports whether the reply came from a model that the last probe did
// not find, as when this request made Ollama load it.
func (f *finisher) shouldAsk(m *meter) bool {
	defer m.guard()
	server := f.p.prober.Server()
	_, listed := server.Model(m.rec.Model)
	unrecognised := server.Runtime == "" && server.Err == nil
	if listed || m.reading == nil || server.Swap || unrecognised {
		return false
	}
	last, _ := f.asked.Get(m.rec.Model)
	if time.Since(last) < record.SampleEvery {
		return false
	}
	f.asked.Add(m.rec.Model, time.Now())
	return true
}

func (m *meter) askedWindow() askedWindow {
	return askedWindow{model: m.rec.Model, tokens: m.rec.ContextWindow.V}
}

// doubtsWindow reports whether the request asked for a larger window than the last probe found.
// Either Ollama has reloaded the model since, or it has lowered the window to the model's own.
func (f *finisher) doubtsWindow(m *meter) bool {
	defer m.guard()
	if m.reading == nil || !m.rec.ContextWindow.Known {
		return false
	}
	probed := f.model(m).Window()
	granted, _ := f.granted.Get(m.askedWindow())
	settled := granted == probed.V || granted >= m.rec.ContextWindow.V
	return probed.Known && probed.V < m.rec.ContextWindow.V && !settled
}

func (f *finisher) handOver(m *meter, known measure.Known) {
	defer f.open.Done()
	defer f.p.problems.contain(recordingFailed)
	f.fill(m, known)
	f.trace(m)
	f.p.opts.Sink.Request(m.rec)
}

func (f *finisher) trace(m *meter) {
	defer f.p.problems.contain(recordingFailed)
	if trace := f.p.opts.Trace; trace != nil {
		trace(m.rec, m.traceparent, m.tracestate)
	}
}

func (f *finisher) fill(m *meter, known measure.Known) {
	defer m.guard()
	model := f.model(m)
	windows := f.p.opts.ContextLength
	configured := cmp.Or(windows[record.ModelName(m.rec.Model)], windows[model.Name], windows[""])
	window := model.Window().Or(record.Opt[int64]{V: configured, Known: configured > 0})
	m.rec.Runtime = model.Runtime
	if granted, ok := f.granted.Get(m.askedWindow()); ok && granted < m.rec.ContextWindow.V {
		m.rec.ContextWindow = record.Some(granted)
	}
	m.rec.ContextWindow = m.rec.ContextWindow.Or(window)
	if m.reading != nil {
		f.fillFromReply(m, known)
		m.rec.ServedModel = f.p.prober.Server().Answering(m.rec.Model, m.rec.ServedModel)
		f.p.prober.Used(m.rec.Model, m.rec.Fingerprint)
	}
}

func (f *finisher) fillFromReply(m *meter, known measure.Known) {
	model := cmp.Or(m.reading.Model(), m.rec.Model)
	if m.reading.ClosedUnopened() {
		f.opensInPrompt.Add(model, true)
	}
	opens, shown := f.opensInPrompt.Get(model)
	known.OpensInPrompt = opens
	// llama.cpp and Ollama mark a thought by default; these two only when given a parser.
	known.MayOpenInPrompt = !shown && (m.rec.Runtime == record.VLLM || m.rec.Runtime == record.SGLang)
	m.reading.Fill(m.rec, known)
	if m.reading.LeftNothingOpen(m.rec) {
		f.opensInPrompt.ContainsOrAdd(model, false)
	}
	m.reading.Release()
}

// close waits until the sink has every record.
func (f *finisher) close() { f.open.Wait() }
