package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/store"
	"tacho/webui"
)

func uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ui",
		Short:   "Browse a database without proxying",
		Example: "  tacho ui\n  tacho ui --db backup.db --ui-listen 127.0.0.1:9000",
		Args:    cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
			if cfg.UIListen == config.Off {
				return usagef("ui_listen is off; give an address, like --ui-listen 127.0.0.1:8485")
			}
			secure, err := cfg.UITLS()
			if err := cmp.Or(err, cfg.CheckUI()); err != nil {
				return usageError(err)
			}
			db, err := store.OpenSet(cmd.Context(), databases(cmd, cfg)...)
			if err != nil {
				return err
			}
			paths := db.Paths()
			db.Close()
			ln, err := opener(openFresh).listen("ui", cfg.UIListen, "--ui-listen")
			if err != nil {
				return err
			}
			opts := uiOptions(cfg, secure, newLogger())
			// A file may be replaced or migrated meanwhile, so each use opens them.
			opts.Open = func(ctx context.Context) (webui.Source, func(), error) {
				db, err := store.OpenSet(ctx, paths...)
				return db, func() { db.Close() }, err
			}
			defer webui.Start(ln, opts).Stop()
			fmt.Printf("Web UI: %s\nDatabase: %s\n", urlOf(ln, secure), strings.Join(paths, ", "))
			<-cmd.Context().Done()
			return nil
		}),
	}
	databasesFlag(cmd)
	uiListenFlag(cmd)
	return cmd
}

func uiListenFlag(cmd *cobra.Command) {
	cmd.Flags().String("ui-listen", string(config.Default().UIListen), "the `ADDR` of the web UI, /healthz and /metrics, or off")
}

func uiOptions(cfg *config.Config, secure *tls.Config, log *slog.Logger) webui.Options {
	return webui.Options{Report: cfg.ReportOptions(), AllowsHost: cfg.AllowsHost, Token: cfg.UIToken, TLS: secure, Log: log}
}
