package alert

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tacho/cmd/internal/webhook"
	"tacho/store"
	"tacho/store/record"
)

// These tests run the real rules on synctest's clock.

// A receipt is a post as the webhook got it.
type receipt struct {
	Status, Kind, Upstream, Message, Text string
	Since                                 time.Time
	at                                    time.Time
}

// A site is a webhook and a disk, which outlive the processes that use them.
type site struct {
	t         *testing.T
	statePath string

	mu       sync.Mutex
	receipts []receipt
	// answerIn is how long the webhook takes, and down whether it then fails.
	answerIn time.Duration
	down     bool
	health   store.Health
}

func onSite(t *testing.T, test func(*site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(&site{t: t, statePath: filepath.Join(t.TempDir(), "alerts.json")})
	})
}

func (s *site) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *site) RoundTrip(req *http.Request) (*http.Response, error) {
	got := receipt{at: time.Now()}
	if err := json.NewDecoder(req.Body).Decode(&got); err != nil {
		s.t.Error(err)
	}
	var answerIn time.Duration
	var down bool
	s.locked(func() {
		answerIn = s.answerIn
		down = s.down
		if !down {
			s.receipts = append(s.receipts, got)
		}
	})
	select {
	case <-req.Context().Done():
		return nil, req.Context().Err()
	case <-time.After(answerIn):
	}
	if down {
		return nil, errors.New("it is down")
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func (s *site) breakDatabase() { s.locked(func() { s.health.Fault = errors.New("the disk is full") }) }
func (s *site) mendDatabase()  { s.locked(func() { s.health.Fault = nil }) }

// expect checks all posts so far, each given as its status and kind.
func (s *site) expect(want ...string) (receipts []receipt) {
	s.t.Helper()
	synctest.Wait()
	s.locked(func() { receipts = slices.Clone(s.receipts) })
	var got []string
	for _, r := range receipts {
		got = append(got, r.Status+" "+r.Kind)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("at %s the posts are %q, want %q\n%+v", time.Now().Format(time.TimeOnly), got, want, receipts)
	}
	return receipts
}

func (s *site) says(text string, words ...string) {
	s.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			s.t.Errorf("%q is not in: %s", word, text)
		}
	}
}

// A process is an alerter, and the requests in its proxy.
type process struct {
	*Alerter
	site *site
	stop func()
	// inFlight is guarded by the site.
	inFlight []*call
}

func (s *site) start(configure ...func(*Options)) *process {
	p := s.prepare(configure...)
	p.run()
	return p
}

func (s *site) prepare(configure ...func(*Options)) *process {
	p := &process{site: s}
	opts := Options{
		Webhook:   &webhook.Sender{URL: &url.URL{Scheme: "http", Host: "hook.invalid"}, Transport: s},
		Upstreams: []string{"gpu"},
		Live:      p.live,
		Health: func() (health store.Health) {
			s.locked(func() { health = s.health })
			return health
		},
		StatePath: s.statePath,
		Log:       slog.New(slog.DiscardHandler),
	}
	for _, change := range configure {
		change(&opts)
	}
	p.Alerter = New(opts)
	return p
}

func (p *process) run() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { p.Run(ctx) })
	p.stop = func() {
		cancel()
		running.Wait()
	}
	p.site.t.Cleanup(p.stop)
	synctest.Wait()
}

// handOver starts a successor, and leaves p standing by.
func (p *process) handOver(configure ...func(*Options)) *process {
	inherited := p.StandBy(p.site.t.Context())
	return p.site.start(append(configure, func(o *Options) { o.Inherited = inherited })...)
}

// A call is a stream that waits for its first token, and then generates 50 tokens a second.
type call struct {
	client, purpose  string
	waits, generates time.Duration
	// prompt is 200 tokens unless set.
	prompt int64
	// fails makes it a refusal instead.
	fails record.ErrorKind

	id        string
	startedAt time.Time
}

func healthy(client string) call {
	return call{client: client, waits: 100 * time.Millisecond, generates: 2 * time.Second}
}

func overflowing(client string) call { return call{client: client, fails: record.ContextOverflow} }

func (c *call) soFar() record.Request {
	age := time.Since(c.startedAt)
	r := record.Request{
		ID:               c.id,
		StartedAt:        c.startedAt,
		Upstream:         "gpu",
		Model:            "m",
		Client:           c.client,
		Purpose:          c.purpose,
		API:              record.Chat,
		Runtime:          record.VLLM,
		Stream:           record.Some(true),
		LatencyMS:        record.Millis(age),
		ForwardedMS:      record.Some(0.0),
		CompletionTokens: record.Some[int64](0),
	}
	if age > c.waits {
		r.TTFTMS = record.Millis(c.waits)
		r.LastTokenMS = r.LatencyMS
		r.CompletionTokens = record.Some(int64((age-c.waits).Seconds()*50) + 1)
	}
	return r
}

func (p *process) live() (live []record.Live) {
	p.site.locked(func() {
		for _, c := range p.inFlight {
			live = append(live, record.Live{Request: c.soFar()})
		}
	})
	return live
}

// send returns at once.
func (p *process) send(c call) {
	c.id = rand.Text()
	c.startedAt = time.Now()
	if c.fails != "" {
		r := c.soFar()
		r.CompletionTokens = record.Opt[int64]{}
		r.Outcome = record.Rejected
		r.Status = record.Some[int64](http.StatusBadRequest)
		r.ErrorKind = c.fails
		p.Request(&r)
		return
	}
	var concurrency int
	p.site.locked(func() {
		p.inFlight = append(p.inFlight, &c)
		concurrency = len(p.inFlight)
	})
	time.AfterFunc(c.waits+c.generates, func() {
		p.site.locked(func() { p.inFlight = slices.DeleteFunc(p.inFlight, func(o *call) bool { return o == &c }) })
		r := c.soFar()
		r.Outcome = record.OK
		r.Status = record.Some[int64](http.StatusOK)
		r.Truncated = record.Some(false)
		r.PromptTokens = record.Some(cmp.Or(c.prompt, 200))
		r.TextChunks = r.CompletionTokens
		r.ReasoningTokens = record.Some[int64](0)
		r.Concurrency = record.Some(int64(concurrency))
		p.Request(&r)
	})
}

// keepSending sends the calls every so often, and returns once the time is over.
func (p *process) keepSending(every, over time.Duration, calls ...call) {
	for range over / every {
		for _, c := range calls {
			p.send(c)
		}
		time.Sleep(every)
	}
}
