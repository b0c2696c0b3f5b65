package proxy

import (
	"sync"
	"sync/atomic"
	"time"

	"tacho/proxy/internal/measure"
	"tacho/proxy/internal/prefix"
	"tacho/store/record"
)

// maxUnread is the most steps that may wait before further prompts go unread.
const maxUnread = 1024

// Conversations remembers recent prompts as keyed hashes, to fill in each record's
// conversation, turn, repeated share and prefix break.
type Conversations struct{ cache *prefix.Cache }

// NewConversations returns a memory of at most limit bytes, or nil if limit is 0.
func NewConversations(limit int64) *Conversations {
	if limit <= 0 {
		return nil
	}
	return &Conversations{cache: prefix.NewCache(int(limit), time.Now())}
}

// A follower takes one request's prompt through the cache, beside the traffic. A nil one does nothing.
type follower struct {
	m        *meter
	request  prefix.Request
	encoding string
	// small is set if the steps take less time than waking another goroutine would.
	small bool

	started sync.Once
	paid    int64
	// read is set, by the request's own goroutine, once the server is known to have read the prompt.
	read bool
	// prompt may be used once observed is set. It is nil if nothing is known.
	prompt   *prefix.Prompt
	observed atomic.Bool
}

// follow arranges for the prompt to be compared once it has gone to the server.
func (m *meter) follow(h fields, body []byte) {
	if m.p.opts.Conversations == nil || m.request == nil || !m.rec.API.Generates() {
		return
	}
	f := &follower{m: m, encoding: measure.Encoding(h.get("Content-Encoding"))}
	f.small = len(body) <= inlineBody && f.encoding == ""
	f.request = prefix.Request{
		Body:     body,
		API:      m.rec.API,
		Upstream: m.rec.Upstream,
		Model:    m.rec.Model,
		Sender: prefix.Sender{
			Client:    m.rec.Client,
			UserAgent: m.rec.UserAgent,
			KeyHash:   m.rec.KeyHash,
			User:      m.rec.User,
		},
		At: m.rec.StartedAt,
	}
	m.follower = f
	m.forwarded.then = f.start
}

// start has the prompt compared, if there is room for that.
func (f *follower) start() {
	f.started.Do(func() {
		p := f.m.p
		if !f.small {
			f.paid = prefix.WorkingCopies * int64(len(f.request.Body))
		}
		if p.steps.waiting.Load() >= maxUnread || f.paid > 0 && !p.opts.Bodies.forReplies().TryAcquire(f.paid) {
			f.request.Body = nil
			f.observed.Store(true)
			p.opts.Conversations.cache.Skip(time.Now())
			return
		}
		f.do((*follower).observe)
	})
}

func (f *follower) do(work func(*follower)) { f.m.p.steps.do(step{of: f, work: work}, f.small) }

func (f *follower) observe() {
	p := f.m.p
	budget := p.opts.Bodies.forReplies()
	defer func() {
		f.request.Body = nil
		if f.paid > 0 {
			budget.Release(f.paid)
		}
		f.observed.Store(true)
	}()
	model, _ := p.prober.Server().Model(f.request.Model)
	f.request.Runtime = model.Runtime
	measure.WithExpanded(f.encoding, f.request.Body, budget, func(plain []byte) {
		f.request.Body = plain
		f.prompt = p.opts.Conversations.cache.Observe(&f.request)
	})
}

// unread reports whether it is settled that nothing is known of the prompt.
func (f *follower) unread() bool { return f.observed.Load() && f.prompt == nil }

// serverRead notes that the server's cache could now hold the prompt.
func (f *follower) serverRead() {
	if f == nil || f.read {
		return
	}
	f.read = true
	f.start()
	if f.unread() {
		return
	}
	f.do(func(f *follower) {
		if f.prompt != nil {
			f.prompt.Read(time.Now())
		}
	})
}

// finish passes the record to the finisher, once the prompt's fields are in it.
func (m *meter) finish() {
	f := m.follower
	if f == nil || !m.rec.ForwardedMS.Known {
		m.p.finisher.finish(m)
		return
	}
	f.start()
	if m.rec.Outcome == record.OK {
		f.serverRead()
	}
	if f.observed.Load() {
		f.conclude()
	} else {
		f.do((*follower).conclude)
	}
}

func (f *follower) conclude() {
	m := f.m
	defer m.p.finisher.finish(m)
	defer m.p.problems.contain(recordingFailed)
	if f.prompt == nil {
		return
	}
	f.prompt.Fill(m.rec)
	if !f.read {
		f.prompt.Failed()
	} else if m.reading != nil {
		if id, size := m.reading.Response(); id != "" {
			f.prompt.Answered(id, size)
		}
	}
}
