package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/databases"
	"tacho/webui"
)

// A Viewer is the web UI with no proxy beside it.
type Viewer struct {
	URL string
	// Databases are the paths and the URLs, without passwords, of those that it shows.
	Databases []string
	server    *webui.Server
	reader    *databases.Reader
}

// StartViewer shows the files and stores of those names as one. Call [Viewer.Stop] when done.
func StartViewer(ctx context.Context, cfg *config.Config, names []string, log *slog.Logger) (*Viewer, error) {
	secure, err := cfg.UITLS()
	if err := cmp.Or(err, cfg.CheckUI()); err != nil {
		return nil, settingsError{err}
	}
	reader, err := databases.Connect(ctx, names, string(cfg.HashKey))
	if err != nil {
		return nil, err
	}
	db, err := reader.Open(ctx)
	if err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	shown := append(db.Paths(), reader.Stores()...)
	db.Close()
	ln, err := ListenFunc(listenAnew).openUI(cfg)
	if err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	opts := commonUIOptions(cfg, secure, log)
	// A file may be replaced or migrated meanwhile, and a store gain a host, so each use opens them.
	opts.Open = func(ctx context.Context) (webui.Source, func(), error) {
		db, err := reader.Open(ctx)
		return db, func() { db.Close() }, err
	}
	return &Viewer{URL: urlOf(ln, secure), Databases: shown, server: webui.Start(ln, opts), reader: reader}, nil
}

// Stop closes the port, and the connections to the stores.
func (v *Viewer) Stop() {
	v.server.Stop()
	v.reader.Close()
}

func commonUIOptions(cfg *config.Config, secure *tls.Config, log *slog.Logger) webui.Options {
	return webui.Options{
		Report:     cfg.ReportOptions(),
		AllowsHost: cfg.AllowsHost,
		Token:      cfg.UIToken,
		TLS:        secure,
		Log:        log,
	}
}
