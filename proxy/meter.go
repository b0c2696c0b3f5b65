package proxy

import (
	"cmp"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/google/uuid"

	"tacho/proxy/internal/measure"
	"tacho/store/record"
)

// A meter builds one request's record. It stands between the traffic and the
// readers, whose panics stop here. A nil meter measures nothing.
type meter struct {
	p       *Proxy
	api     measure.API
	rec     *record.Request
	request *measure.Request
	// These are the caller's trace context, which is never stored.
	traceparent, tracestate string

	reading   *measure.Reply   // nil unless a 2xx reply is being read
	failure   *measure.Failure // nil unless any other is
	forwarded moment
	follower  *follower // nil unless the prompt is compared with earlier ones
	// usageTrial is set if the reply will show whether the server sends usage unasked.
	usageTrial *usageCase
	// movesFingerprint is set if asking for usage takes that from the finish chunk.
	movesFingerprint bool

	// These are read by other goroutines while the request is in flight.
	streaming bool
	progress  progress

	ticket   ticket
	inFlight bool
	ended    bool
}

// recognise returns nil for a request that does not generate, embed or score.
func (p *Proxy) recognise(post bool, path string) measure.API {
	if !post {
		return nil
	}
	return measure.Recognise(path, p.prober.Server().Runtime)
}

// newMeter only counts a request without an API, and returns nil for it.
func (p *Proxy) newMeter(api measure.API, h fields, peer net.Addr) *meter {
	defer p.problems.contain(recordingFailed)
	if api == nil {
		p.opts.Sink.Other(p.opts.Name)
		return nil
	}
	rec := &record.Request{
		// Version 7 sorts by time, so the index on ids only grows at its end.
		ID:            uuid.Must(uuid.NewV7()).String(),
		StartedAt:     time.Now(),
		Upstream:      p.opts.Name,
		UsageInjected: record.Some(false),
	}
	m := &meter{p: p, api: api, rec: rec, traceparent: h.get("Traceparent"), tracestate: h.get("Tracestate")}
	m.identify(h, peer)
	p.finisher.expect()
	return m
}

func (m *meter) identify(h fields, peer net.Addr) {
	defer m.guard()
	m.p.identify(m.rec, h, peer)
}

// guard, when deferred, turns a reader's panic into a gap in the record.
func (m *meter) guard() {
	if v := recover(); v != nil {
		m.p.problems.panicked(measuringFailed, v)
		m.giveUp()
	}
}

// fault notes that forwarding itself has failed.
func (m *meter) fault() {
	if m != nil && !m.ended {
		m.giveUp()
	}
}

func (m *meter) giveUp() {
	m.rec.Unmeasured = measure.Fault
	if m.reading != nil {
		m.reading.Release()
	}
	m.request = nil
	m.reading = nil
}

// begin reads the request, which is about to be forwarded, and asks for usage
// in it if that applies. It reports false if the request is not one to measure.
func (m *meter) begin(h *fields, body *requestBody) (measured bool) {
	if m == nil {
		return false
	}
	m.read(h, body)
	if m.request != nil && m.request.Foreign() {
		m.discard()
		return false
	}
	m.ticket = m.p.flight.enter(m)
	m.inFlight = true
	m.noteUse()
	m.follow(*h, body.bytes)
	return true
}

func (m *meter) noteUse() {
	defer m.guard()
	m.p.prober.Used(m.rec.Model, "")
}

// discard counts the request like any other that is not measured.
func (m *meter) discard() {
	defer m.p.problems.contain(recordingFailed)
	m.ended = true
	m.p.finisher.open.Done()
	m.p.opts.Sink.Other(m.p.opts.Name)
}

// forwarding is where to note that the request has been sent.
func (m *meter) forwarding() *moment {
	if m == nil {
		return nil
	}
	return &m.forwarded
}

func (m *meter) read(h *fields, body *requestBody) {
	defer m.guard()
	encoding := measure.Encoding(h.get("Content-Encoding"))
	budget := m.p.opts.Bodies.forReplies()
	m.request = measure.ReadEncodedRequest(m.api, encoding, body.bytes, budget, m.p.opts.Sink.Hash)
	m.request.Fill(m.rec)
	m.p.identifyByBody(m.rec, *h, m.request)
	m.streaming = m.request.Stream
	if !m.shouldAskForUsage() {
		return
	}
	if asking := m.request.AskForUsage(body.bytes); asking != nil {
		body.bytes = asking
		m.rec.UsageInjected = record.Some(true)
		// Nothing could be taken out of a compressed reply.
		h.drop(func(name string) bool { return name == "Accept-Encoding" })
	}
}

func (m *meter) askedForUsage() bool { return m != nil && m.rec.UsageInjected.V }

// texts returns what the server's tokenizer should count.
func (m *meter) texts() (thought, answer []byte) {
	if m.reading == nil {
		return nil, nil
	}
	defer m.guard()
	return m.reading.Texts(m.rec.Outcome == record.OK)
}

// refused notes an answer of tacho's own.
func (m *meter) refused(why *refusal) {
	if m == nil || m.ended {
		return
	}
	defer m.guard()
	m.leaveFlight()
	m.rec.Status = record.Some(int64(why.status))
	m.rec.Stream = record.Some(false)
	m.rec.ErrorKind = why.kind()
	if m.rec.CapState == "" {
		measure.ReadRequest(m.api, nil, nil).Fill(m.rec)
	}
}

// reply takes the upstream's status and headers.
func (m *meter) reply(resp *http.Response) {
	if m == nil {
		return
	}
	m.rec.Status = record.Some(int64(resp.StatusCode))
	defer m.guard()
	switch {
	case resp.StatusCode >= http.StatusMultipleChoices:
		m.rec.Stream = record.Some(false)
		m.leaveFlight()
		m.failure = measure.NewFailure(resp.StatusCode, resp.Header)
	case m.request != nil:
		// The goroutine that sent a large body may not have run since.
		m.forwarded.mark()
		budget := m.p.opts.Bodies.forReplies()
		m.reading = measure.NewReply(m.request, resp.Header)
		m.reading.Limit(budget)
		model := m.p.finisher.model(m)
		if m.p.prober.CanTokenize(model) {
			m.reading.KeepText(budget)
		}
		if model.Runtime == record.VLLM {
			m.reading.DoubtWideThoughts()
		}
	}
}

// write takes a piece of the reply before the client gets it, so that a client's
// next request never finds this one still in flight. It reports whether the reply
// has said all that it has to, which is the time to call end.
func (m *meter) write(p []byte) (complete bool) {
	if m == nil || m.ended || len(p) == 0 {
		return false
	}
	defer m.guard()
	if m.failure != nil {
		return m.failure.Write(p)
	}
	if m.reading == nil {
		return false
	}
	age := time.Since(m.rec.StartedAt)
	m.reading.Write(p, age)
	tokens, answering := m.reading.Progress()
	m.progress.note(tokens, answering, age)
	if tokens > 0 {
		m.follower.serverRead()
	}
	if !m.reading.Generating() {
		m.leaveFlight()
	}
	return m.reading.Complete()
}

// leaveFlight notes that the upstream has stopped working on the request.
func (m *meter) leaveFlight() {
	if m.inFlight {
		m.inFlight = false
		m.rec.MeanConcurrency = record.Some(math.Round(m.p.flight.leave(m, m.ticket)*1000) / 1000)
	}
}

// end closes the record, given how the transfer ended. Only the first call counts.
func (m *meter) end(transfer record.Outcome) {
	if m == nil || m.ended {
		return
	}
	m.ended = true
	m.leaveFlight()
	m.rec.LatencyMS = record.Millis(time.Since(m.rec.StartedAt))
	m.rec.Outcome = transfer
	if at := m.forwarded.at.Load(); at != nil {
		sent := record.Millis(at.Sub(m.rec.StartedAt))
		m.rec.ForwardedMS = record.Some(min(sent.V, m.rec.LatencyMS.V))
	}
	defer m.finish()
	m.readOutcome(transfer)
	if m.rec.Outcome != record.OK && m.rec.Outcome != record.ClientLeft {
		m.rec.ErrorKind = cmp.Or(m.rec.ErrorKind, record.OtherError)
	}
}

// readOutcome takes the outcome from the reply, if there was one.
func (m *meter) readOutcome(transfer record.Outcome) {
	defer m.guard()
	switch {
	case m.failure != nil:
		m.rec.Outcome = record.Rejected
		if m.rec.Status.V >= http.StatusInternalServerError {
			m.rec.Outcome = record.UpstreamError
		}
		m.rec.ErrorKind = m.failure.Kind()
	case m.reading != nil:
		m.rec.Outcome = m.reading.End(transfer)
		m.rec.ErrorKind = m.reading.ErrorKind()
		m.learnAboutUsage()
	}
}
