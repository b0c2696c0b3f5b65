package main

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/demo"
	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "See it all on a simulated server, with no GPU and no set-up", Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ *config.Config, _ []string) error {
			folder, err := os.MkdirTemp("", "tacho-demo")
			if err != nil {
				return err
			}
			defer os.RemoveAll(folder)
			simulated := demo.Server(100)
			upstream := httptest.NewServer(simulated)
			defer upstream.Close()
			// The user's own settings must not reach the demo, nor it their database.
			cfg, err := config.Load(map[string]string{"upstream": upstream.URL, "listen": "127.0.0.1:0", "ui-listen": "off",
				"db": filepath.Join(folder, "demo.db")}, nil)
			if err != nil {
				return err
			}
			start := time.Now()
			s, err := startService(cfg, newLogger())
			if err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "Sending traffic through tacho to a simulated server…")
			if err := errors.Join(demo.Traffic(cmd.Context(), s.routes[0].base, 35), s.stop()); err != nil {
				return err
			}
			db, err := store.Open(cmd.Context(), s.dbPath)
			if err != nil {
				return err
			}
			defer db.Close()
			r, err := report.Build(cmd.Context(), db, report.Options{
				Span: record.Span{From: start, To: time.Now()}, Capability: simulated.Throughput(16, 1024, 512)})
			if err != nil {
				return err
			}
			return render(os.Stdout, r, "text", wantsColour(os.Stdout))
		}),
	}
}
