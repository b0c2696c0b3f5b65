// Package proxy forwards requests to an inference server and measures the
// replies as they pass.
//
// Traffic comes first: a reply that cannot be read still reaches the client, and
// its record says what is unknown. No request waits for the disk or a probe.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofiber/fiber/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/valyala/fasthttp"

	"tacho/proxy/internal/probe"
	"tacho/store/record"
)

// A Sink takes what a proxy measures. Its methods must not block.
type Sink interface {
	Request(*record.Request)
	// Other counts a request to a path that generates nothing.
	Other(upstream string)
	Traits([]record.Trait)
	ServerSample(record.ServerSample)
	// Hash returns the keyed hash that is stored in place of a secret.
	Hash(secret string) string
}

// Options configure a [Proxy].
type Options struct {
	// Name is the upstream's name in records.
	Name string
	// Upstream is the server's root, without /v1. Its path is put before each
	// request's.
	Upstream *url.URL
	// Key is for tacho's own calls to the upstream, never for a client's.
	Key string
	// Runtime, if set, is believed without probing.
	Runtime record.Runtime
	// ContextLength is used where the server does not say. It is by model; the key
	// "" covers the others.
	ContextLength map[string]int64
	AskUsage      AskUsage
	// AllowsHost says which Host headers may reach an Ollama through loopback.
	AllowsHost func(host string) bool
	// Transport reaches the upstream. It comes from [NewTransport].
	Transport *http.Transport
	// TLS, if set, makes the proxy itself serve https.
	TLS *tls.Config
	// TrustedProxies are the peers whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// UserHeader, if set, is one in which a gateway names the person behind a request.
	UserHeader string
	// UserNames stores the people that gateways and bodies name as given, not as keyed hashes.
	UserNames bool

	// UpstreamTimeout is the longest the upstream may stay silent. Zero means no
	// limit: a cold model can take minutes, and the client decides.
	UpstreamTimeout time.Duration
	// ClientTimeout is the longest a client may take over its headers, or stall
	// while it sends a body or reads a reply. Zero means no limit.
	ClientTimeout time.Duration
	// Bodies limits what is held of requests and replies. Proxies may share one.
	Bodies *BodyLimits
	// Conversations, if set, follows conversations and what their prompts repeat. Proxies may share one.
	Conversations *Conversations

	Sink Sink
	// Trace, if set, also gets each record, with its request's W3C trace context.
	// It must not block.
	Trace func(r *record.Request, traceparent, tracestate string)
	Log   *slog.Logger
}

// A Proxy serves one upstream.
type Proxy struct {
	opts     Options
	app      *fiber.App
	upstream *pool
	flight   flight
	prober   *probe.Prober
	finisher *finisher
	steps    stepQueue
	problems *problemLog
	// probing ends with stopProbing, after which only the server's tokenizer is asked.
	probing     context.Context
	stopProbing func()
	// agent is the User-Agent of its probes, and looped when one last came back.
	agent  string
	looped atomic.Pointer[time.Time]
	// withholdsUsage holds the cases in which the server was seen to send no usage unasked.
	withholdsUsage *lru.Cache[usageCase, struct{}]
	// dropsAfterStreams is set once a reply has come from llama.cpp's HTTP server.
	dropsAfterStreams atomic.Bool

	// ctx is cancelled when the grace period of a shutdown is over. Fiber's own
	// context ends at its start, which would cut every stream.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	listener *listener
	once     sync.Once
}

// firstProbe is how long New waits to learn what the upstream is, so that the
// first request is treated like the rest.
const firstProbe = 500 * time.Millisecond

// New returns a proxy that will accept from ln. Call Serve, then Shutdown.
func New(ln net.Listener, opts Options) *Proxy {
	p := &Proxy{opts: opts, agent: "tacho (probe " + rand.Text()[:8] + ")"}
	p.problems = newProblemLog(opts.Log.With("upstream", opts.Name))
	p.upstream = newPool(opts.Upstream, opts.Transport, p.problems)
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	p.listener = newListener(ln, opts.TLS, opts.ClientTimeout, p.problems)
	p.finisher = newFinisher(p)
	p.withholdsUsage, _ = lru.New[usageCase, struct{}](256) // it fails only for a size below 1
	p.prober = probe.Start(probe.Options{
		Name: opts.Name, Runtime: opts.Runtime, InFlight: p.flight.uses, Sink: opts.Sink, Log: p.problems.log,
		Client: probe.Client{Root: opts.Upstream, Key: opts.Key, Transport: opts.Transport, UserAgent: p.agent},
	}, firstProbe)
	probing, endProbing := context.WithCancel(context.Background())
	p.probing = probing
	p.stopProbing = sync.OnceFunc(func() {
		defer p.problems.contain(recordingFailed)
		endProbing()
		p.prober.Stop()
	})
	p.app = fiber.New(fiber.Config{
		DisableStartupMessage:        true,
		DisableDefaultContentType:    true,
		DisablePreParseMultipartForm: true, // it would reorder the parts
		StreamRequestBody:            true, // a relay reads it instead
		ReadBufferSize:               maxHeaderBytes,
		WriteBufferSize:              256, // a pump writes the bodies, and a longer header passes it by
		ReadTimeout:                  opts.ClientTimeout,
		// Longer than clients keep idle connections, so that they hang up first
		// and never write a request into one that is closing.
		IdleTimeout:  15 * time.Minute,
		ErrorHandler: p.refuseMalformed,
	})
	server := p.app.Server()
	server.HeaderReceived = p.screenHeader
	server.ConnState = noteState
	// There is nothing to route, and Fiber's router answers 400 to methods it has not heard of.
	server.Handler = func(c *fasthttp.RequestCtx) {
		p.forward(c)
		if p.listener.stopping.Load() {
			c.SetConnectionClose()
		}
	}
	return p
}

// NewTransport returns the transport for talking to an inference server. Nil
// rootCAs means the system's.
func NewTransport(rootCAs *x509.CertPool) *http.Transport {
	dialer := &net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}
	return &http.Transport{
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, addr)
			return quiet(conn), err
		},
		TLSClientConfig:     &tls.Config{RootCAs: rootCAs},
		TLSHandshakeTimeout: 10 * time.Second,
		// Otherwise it asks for gzip and decodes it, and the bytes change.
		DisableCompression: true,
		// vLLM, SGLang and llama.cpp drop idle connections after 5s, and a POST
		// that races with the close cannot be resent. Hanging up first avoids a
		// stray 502.
		IdleConnTimeout:        4 * time.Second,
		MaxResponseHeaderBytes: maxReplyHeader,
	}
}

// Describe says what the upstream was found to be, and whether tacho asks it for usage.
func (p *Proxy) Describe() (server, usage string) {
	found := p.prober.Server()
	ask := cmp.Or(p.opts.AskUsage, AskAuto)
	server = found.String()
	if found.Err != nil {
		server += "; " + found.Err.Error()
	}
	switch {
	case ask.appliesTo(found.Runtime):
		usage = "added to streams that lack it, and removed from their replies"
	case ask == AskAuto && (found.Swap || found.Err != nil):
		usage = "added to streams once the server proves to be vLLM, SGLang or Ollama"
	default:
		usage = "never added; bodies pass unchanged"
	}
	return server, fmt.Sprintf("%s (ask_usage = %q)", usage, ask)
}

// Serve accepts clients until Drain or Shutdown is called.
func (p *Proxy) Serve() error { return p.app.Listener(p.listener) }

// The reasons for which tacho cancels a request to the upstream.
var (
	errShutdown    = errors.New("tacho is shutting down")
	errClientLeft  = errors.New("the client left")
	errUploadBroke = errors.New("the request's body broke off")
	errFault       = errors.New("tacho failed")
	errSilent      = errors.New("the upstream was silent for longer than --upstream-timeout")
)
