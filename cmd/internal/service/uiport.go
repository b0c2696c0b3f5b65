package service

import (
	"context"
	"net"
	"time"

	"tacho/cmd/internal/config"
	"tacho/internal/wait"
	"tacho/store"
	"tacho/webui"
)

// uiRetry is the time between tries of a UI port that is taken.
const uiRetry = 500 * time.Millisecond

// A uiPort is the web UI beside the proxies. The zero value has none.
type uiPort struct {
	// url is empty unless the port was free at the start.
	url    string
	server *webui.Server
	// stopTrying, if set, must be called before server is used.
	stopTrying func()
}

// UIURL is empty if the UI is off, or its port was not free at the start.
func (s *Service) UIURL() string { return s.ui.url }

// startUI does not fail: traffic matters more than the UI. The port is often held
// only for a moment, by a tacho that is stopping, so it is tried until it is free.
func (s *Service) startUI() {
	if s.cfg.UIListen == config.Off {
		return
	}
	listen := func() (net.Listener, error) { return s.opts.Listen.openUI(s.cfg) }
	ln, err := listen()
	if err == nil {
		s.ui.url = urlOf(ln, s.uiTLS)
		s.ui.server = webui.Start(ln, s.uiOptions())
		return
	}
	s.log.Error("no web UI yet; traffic is still forwarded, and tacho keeps trying", "cause", err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	s.ui.stopTrying = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		if ln := awaitPort(ctx, listen); ln != nil {
			s.ui.server = webui.Start(ln, s.uiOptions())
			s.log.Info("the web UI is up", "url", urlOf(ln, s.uiTLS))
		}
	}()
}

// awaitPort returns nil if ctx ends first.
func awaitPort(ctx context.Context, listen func() (net.Listener, error)) net.Listener {
	for !wait.Closed(ctx.Done(), uiRetry) {
		if ln, err := listen(); err == nil {
			return ln
		}
	}
	return nil
}

func (s *Service) uiOptions() webui.Options {
	opts := commonUIOptions(s.cfg, s.uiTLS, s.log)
	// The file may not be there yet, or be replaced, so each use opens it.
	opts.Open = func(ctx context.Context) (webui.Source, func(), error) {
		db, err := store.Open(ctx, s.dbPath)
		return db, func() { db.Close() }, err
	}
	opts.Health = s.records.Health
	if sender := s.sending.sender; sender != nil {
		opts.Lag = sender.Lag
	}
	opts.Live = s.live
	opts.Metrics = s.records.metrics.Handler()
	for _, r := range s.routes {
		opts.BaseURLs = append(opts.BaseURLs, r.baseURL)
	}
	return opts
}

// settle stops trying the port, and reports whether the UI runs.
func (u *uiPort) settle() bool {
	if u.stopTrying != nil {
		u.stopTrying()
	}
	return u.server != nil
}

func (u *uiPort) drain(ctx context.Context) {
	if u.settle() {
		u.server.Drain(ctx)
	}
}

func (u *uiPort) stop() {
	if u.settle() {
		u.server.Stop()
	}
}
