package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"

	"tacho/cmd/internal/config"
	"tacho/store"
	"tacho/webui"
)

// A Viewer is the web UI with no proxy beside it.
type Viewer struct {
	URL string
	// Paths are those of the databases that it shows.
	Paths  []string
	server *webui.Server
}

// StartViewer shows the databases as one. Call [Viewer.Stop] when done.
func StartViewer(ctx context.Context, cfg *config.Config, databases []string, log *slog.Logger) (*Viewer, error) {
	secure, err := cfg.UITLS()
	if err := cmp.Or(err, cfg.CheckUI()); err != nil {
		return nil, settingsError{err}
	}
	db, err := store.OpenSet(ctx, databases...)
	if err != nil {
		return nil, err
	}
	paths := db.Paths()
	db.Close()
	ln, err := ListenFunc(listenAnew).openUI(cfg)
	if err != nil {
		return nil, err
	}
	opts := commonUIOptions(cfg, secure, log)
	// A file may be replaced or migrated meanwhile, so each use opens them.
	opts.Open = func(ctx context.Context) (webui.Source, func(), error) {
		db, err := store.OpenSet(ctx, paths...)
		return db, func() { db.Close() }, err
	}
	return &Viewer{URL: urlOf(ln, secure), Paths: paths, server: webui.Start(ln, opts)}, nil
}

// Stop closes the port.
func (v *Viewer) Stop() { v.server.Stop() }

func commonUIOptions(cfg *config.Config, secure *tls.Config, log *slog.Logger) webui.Options {
	return webui.Options{
		Report:     cfg.ReportOptions(),
		AllowsHost: cfg.AllowsHost,
		Token:      cfg.UIToken,
		TLS:        secure,
		Log:        log,
	}
}
