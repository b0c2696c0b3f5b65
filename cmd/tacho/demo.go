package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/service"
	"tacho/internal/demo"
	"tacho/report"
	"tacho/report/period"
	"tacho/report/view"
	"tacho/store"
	"tacho/store/record"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See it all on a simulated server, with no GPU and no set-up",
		Long: "Makes up two weeks of history, prints the report of the second, and sends traffic through tacho to a\n" +
			"simulated server. On a terminal, or with --ui-listen, it then serves the web UI until Ctrl-C.\n" +
			"It touches none of your settings or data.",
		Example: "  tacho demo\n  tacho demo --out demo.html\n" +
			"  tacho demo --db demo.db && tacho report --db demo.db --client tagger",
		Args: cobra.NoArgs,
	}
	keep := cmd.Flags().String("db", "", "keep the simulated data in this new `FILE`")
	ui := cmd.Flags().String("ui-listen", "",
		"the `ADDR` of the web UI, or off (default a free port on a terminal, else off)")
	out := addOutputFlags(cmd, reportFormats()...)

	cmd.RunE = action(func(cmd *cobra.Command, own *config.Config, _ []string) error {
		if err := refuseURL(cmd, *keep); err != nil {
			return err
		}
		if _, err := os.Stat(*keep); err == nil {
			return usagef("%s exists, and simulated data must not mix with real; give --db a new name", *keep)
		}
		if err := out.check(); err != nil {
			return err
		}
		folder, err := os.MkdirTemp("", "tacho-demo")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		upstream := httptest.NewServer(demo.Server())
		defer upstream.Close()
		if *ui == "" && out.toStdout() && isTerminal(os.Stdout) {
			*ui = "127.0.0.1:0"
		}
		db := cmp.Or(*keep, filepath.Join(folder, "demo.db"))
		cfg, err := demoSettings(upstream.URL, cmp.Or(*ui, string(config.Off)), db)
		if err != nil {
			return err
		}
		cfg.UIToken = own.UIToken
		cfg.UIWithoutToken = own.UIWithoutToken
		cfg.AllowedHosts = own.AllowedHosts
		fmt.Fprintln(os.Stderr, "Everything here is simulated.")
		r, err := seededReport(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		if err := show(out, r, view.ReportDocument(r)); err != nil {
			return err
		}
		return serveDemo(cmd.Context(), cfg)
	})
	return cmd
}

// serveDemo sends a little traffic through tacho or, if there is a UI, goes on until ctx ends.
func serveDemo(ctx context.Context, cfg *config.Config) error {
	s, err := service.Start(service.Options{Config: cfg, Log: newLogger()})
	if err != nil {
		return err
	}
	hasUI := s.UIURL() != ""
	if hasUI {
		fmt.Fprintf(os.Stderr, "\nWeb UI: %s (simulated traffic flows until Ctrl-C)\n", s.UIURL())
	}
	err = demo.Traffic(ctx, s.Routes()[0].BaseURL, !hasUI)
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, s.Stop())
}

func demoSettings(upstream, ui, db string) (*config.Config, error) {
	flags := map[string]string{
		"upstream":          upstream,
		"listen":            "127.0.0.1:0",
		"ui-listen":         ui,
		"db":                db,
		"electricity-price": "0.3",
	}
	cfg, err := config.Load(flags, nil)
	if err != nil {
		return nil, err
	}
	cfg.MonthlyCost = 110
	cfg.Prices = []config.Price{{
		Input:       config.Rate(record.Some(0.5)),
		CachedInput: config.Rate(record.Some(0.05)),
		Output:      config.Rate(record.Some(4.0)),
	}}
	u := config.Upstream{Name: record.DefaultUpstream, Hardware: config.Hardware{LaunchPrice: 4000, CUDA: "13.0"}}
	err = u.DCGM.UnmarshalText([]byte(upstream + "/gpu"))
	cfg.Upstreams = []config.Upstream{u}
	return cfg, err
}

func seededReport(ctx context.Context, cfg *config.Config) (*report.Report, error) {
	db, err := store.Create(ctx, string(cfg.DB))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	end := time.Now().Truncate(time.Second)
	err = db.Load(ctx, func(l *store.Loader) error {
		demo.Seed(l, end)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := db.RollUp(ctx); err != nil {
		return nil, err
	}
	opts := cfg.ReportOptions()
	opts.Span = record.Span{From: end.Add(-period.Week), To: end}
	return report.Build(ctx, db, opts)
}
