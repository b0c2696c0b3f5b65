package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strconv"
	"sync"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/telemetry"
	"tacho/proxy"
	"tacho/proxy/hardware"
	"tacho/store"
	"tacho/store/record"
)

// A service is everything that `tacho serve` runs, wired together.
type service struct {
	cfg             *config.Config
	log             *slog.Logger
	dbPath          string
	proxyTLS, uiTLS *tls.Config
	rootCAs         *x509.CertPool
	sink            sink
	spans           *telemetry.Spans // nil unless asked for
	habits          sync.WaitGroup
	routes          []*route
	ui              uiPort
	// failed gets the error of a proxy that stopped by itself.
	failed chan error
}

// A route is one upstream and the proxy in front of it.
type route struct {
	config.Upstream
	listener net.Listener
	base     string // the proxy's URL
	proxy    *proxy.Proxy
	gpus     *hardware.Watcher // nil if there are none to watch
}

func startService(cfg *config.Config, open opener, spans *telemetry.Spans, log *slog.Logger) (*service, error) {
	targets, err := cfg.Targets()
	s := &service{cfg: cfg, spans: spans, log: log, failed: make(chan error, len(targets))}
	var faults [3]error
	s.proxyTLS, faults[0] = cfg.ProxyTLS()
	s.uiTLS, faults[1] = cfg.UITLS()
	s.rootCAs, faults[2] = cfg.RootCAs()
	if err = cmp.Or(err, cfg.CheckUI(), cmp.Or(faults[:]...)); err != nil {
		return nil, usageError(err)
	}
	if s.dbPath, err = filepath.Abs(string(cfg.DB)); err != nil {
		return nil, err
	}
	// Ports come first, so that a start that fails records no uptime.
	var names []string
	for _, u := range targets {
		ln, err := open.listen("upstream "+u.Name, u.Listen, "--listen")
		if err != nil {
			return nil, err
		}
		s.routes, names = append(s.routes, &route{Upstream: u, listener: ln, base: urlOf(ln, s.proxyTLS)}), append(names, u.Name)
	}
	s.sink.Writer = store.NewWriter(store.WriterOptions{Path: s.dbPath, Upstreams: names, Queue: int(cfg.MaxQueued), Retention: cfg.Retention, Log: log})

	s.sink.metrics = s.newMetrics()
	bodies := proxy.NewBodyLimits(int64(cfg.MaxBody), int64(cfg.MaxBuffered))
	var starting sync.WaitGroup
	driver := localGPUs()
	for _, r := range s.routes {
		r.gpus = s.watchGPUs(r, driver)
		starting.Go(func() { s.startProxy(r, bodies) })
	}
	starting.Wait()
	s.startUI(open)
	return s, nil
}

func (s *service) startProxy(r *route, bodies *proxy.BodyLimits) {
	s.sink.Traits(settledTraits(&r.Upstream))
	opts := proxy.Options{
		Name: r.Name, Upstream: r.URL.URL, Key: r.Key, Runtime: record.Runtime(r.Runtime), ContextLength: r.Windows(),
		Transport: proxy.NewTransport(s.rootCAs), TLS: s.proxyTLS,
		AskUsage: proxy.AskUsage(r.AskUsage), AllowsHost: s.cfg.AllowsHost, TrustedProxies: s.cfg.Trusted(),
		UpstreamTimeout: s.cfg.UpstreamTimeout, ClientTimeout: s.cfg.ClientTimeout, Bodies: bodies,
		Sink: s.sink, Log: s.log,
	}
	if s.spans != nil {
		opts.Trace = s.spans.Request
	}
	r.proxy = proxy.New(r.listener, opts)
	go func() {
		if err := r.proxy.Serve(); err != nil {
			s.failed <- fmt.Errorf("serving upstream %s: %w", r.Name, err)
		}
	}()
}

// stop lets requests finish for the grace period, then writes everything.
func (s *service) stop() error {
	grace, cancel := context.WithTimeout(context.Background(), s.cfg.ShutdownGrace)
	defer cancel()
	var proxies sync.WaitGroup
	for _, r := range s.routes {
		proxies.Go(func() {
			r.proxy.Shutdown(grace)
			r.stopWatchingGPUs()
		})
	}
	proxies.Wait()
	if s.spans != nil {
		s.spans.Close()
	}
	s.ui.stop()
	defer s.habits.Wait()
	return s.sink.Close()
}

func (r *route) stopWatchingGPUs() {
	if r.gpus != nil {
		r.gpus.Stop()
		r.gpus = nil
	}
}

// An opener gives the listener at an address. name says what it is for.
type opener func(name, address string) (net.Listener, error)

// openFresh is the opener of a command that hands nothing over.
func openFresh(_, address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", address)
}

// listen names, in its error, the flag that chose the address.
func (open opener) listen(name string, addr config.Address, flag string) (net.Listener, error) {
	ln, err := open(name, string(addr))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return ln, nil
}

// urlOf returns a URL at which this machine reaches ln.
func urlOf(ln net.Listener, secure *tls.Config) string {
	addr := ln.Addr().(*net.TCPAddr) //nolint:forcetypeassert // listen makes no other kind
	host := addr.IP.String()
	if addr.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	scheme := "http://"
	if secure != nil {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(addr.Port))
}
