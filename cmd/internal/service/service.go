// Package service wires together all that `tacho serve` runs: a proxy for each
// upstream, the writer and the exporters behind them, the web UI, the alerts, the
// scheduled report and the sending to a central store.
//
// Only wrong settings or a proxy's port keep it from starting. Every other part may
// fail, and traffic is still forwarded.
package service

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/handover"
	"tacho/cmd/internal/telemetry"
	"tacho/proxy"
	"tacho/proxy/hardware"
	"tacho/report"
	"tacho/store"
)

// ErrSettings marks, for [errors.Is], an error that only other settings can mend.
var ErrSettings = errors.New("the settings are wrong")

// A settingsError is an [ErrSettings] in its own words.
type settingsError struct{ error }

func (e settingsError) Unwrap() []error { return []error{ErrSettings, e.error} }

// Options configure a [Service].
type Options struct {
	Config *config.Config
	// Listen opens the ports. Nil means new sockets, which nobody inherits.
	Listen ListenFunc
	// Inherited is what a predecessor has passed on besides those.
	Inherited handover.State
	// Spans, if set, gets every request, and is closed by [Service.Stop].
	Spans *telemetry.Spans
	// LocalGPUs reads the GPUs of this machine. Nil means that none are watched.
	LocalGPUs hardware.Source
	// SaveReport writes a file for report_folder. Only [Service.Run] needs it.
	SaveReport func(path string, r *report.Report, format string) error
	Log        *slog.Logger
}

// A Service is a running tacho.
type Service struct {
	opts     Options
	cfg      *config.Config
	log      *slog.Logger
	dbPath   string
	proxyTLS *tls.Config
	uiTLS    *tls.Config
	rootCAs  *x509.CertPool

	records fanOut
	routes  []*route
	ui      uiPort
	sending sending
	// background is the work that Run has begun.
	background sync.WaitGroup
	// failed gets the error of a proxy that stopped by itself.
	failed chan error
}

// Start returns once traffic is being forwarded. Call [Service.Stop] when done.
func Start(opts Options) (*Service, error) {
	s := &Service{opts: opts, cfg: opts.Config, log: opts.Log}
	upstreams, err := s.readSettings()
	if err != nil {
		return nil, settingsError{err}
	}
	s.dbPath, err = filepath.Abs(string(s.cfg.DB))
	if err != nil {
		return nil, err
	}
	// Ports come first, so that a start that fails records no uptime.
	if err := s.openRoutes(upstreams); err != nil {
		return nil, err
	}
	s.records.Writer = s.newWriter()
	s.records.metrics = s.newMetrics()
	s.records.spans = opts.Spans
	s.records.alerts = s.newAlerter()
	s.newSender()

	s.failed = make(chan error, len(s.routes))
	bodies := proxy.NewBodyLimits(int64(s.cfg.MaxBody), int64(s.cfg.MaxBuffered))
	conversations := proxy.NewConversations(int64(s.cfg.ConversationMemory))
	var starting sync.WaitGroup
	for _, r := range s.routes {
		r.gpus = s.watchGPUs(r)
		starting.Go(func() { s.startProxy(r, bodies, conversations) })
	}
	starting.Wait()
	s.startUI()
	return s, nil
}

// readSettings checks them, and loads the certificates that they name.
func (s *Service) readSettings() (upstreams []config.Upstream, err error) {
	if upstreams, err = s.cfg.Targets(); err != nil {
		return nil, err
	}
	if err = s.cfg.CheckUI(); err != nil {
		return nil, err
	}
	if s.proxyTLS, err = s.cfg.ProxyTLS(); err != nil {
		return nil, err
	}
	if s.uiTLS, err = s.cfg.UITLS(); err != nil {
		return nil, err
	}
	if err = s.readCentral(); err != nil {
		return nil, err
	}
	s.rootCAs, err = s.cfg.RootCAs()
	return upstreams, err
}

func (s *Service) upstreamNames() (names []string) {
	for _, r := range s.routes {
		names = append(names, r.Name)
	}
	return names
}

func (s *Service) newWriter() *store.Writer {
	return store.NewWriter(store.WriterOptions{
		Path:      s.dbPath,
		Upstreams: s.upstreamNames(),
		Queue:     int(s.cfg.MaxQueued),
		Retention: s.cfg.Retention,
		HashKey:   string(s.cfg.HashKey),
		Sent:      s.sending.central != nil,
		Log:       s.log,
	})
}

// DBPath is the database's absolute path.
func (s *Service) DBPath() string { return s.dbPath }

// Stop lets requests finish for the grace period, then writes everything.
func (s *Service) Stop() error {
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
	s.records.closeSpans()
	s.ui.stop()
	err := s.records.Close()
	s.background.Wait()
	s.sending.stop()
	return err
}
