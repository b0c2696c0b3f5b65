package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/demo"
	"tacho/report"
	"tacho/report/period"
	"tacho/store"
	"tacho/store/record"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "See it all on a simulated server, with no GPU and no set-up",
		Long:    "Makes up two weeks of history, prints the report of the second, and sends traffic through tacho to a\nsimulated server. It touches none of your settings or data.",
		Example: "  tacho demo\n  tacho demo --out demo.html\n  tacho demo --db demo.db && tacho report --db demo.db --client tagger",
		Args:    cobra.NoArgs,
	}
	keep := cmd.Flags().String("db", "", "keep the simulated data in this new `FILE`")
	out := addOutputFlags(cmd, reportFormats()...)

	cmd.RunE = action(func(cmd *cobra.Command, _ *config.Config, _ []string) error {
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
		cfg, err := demoSettings(upstream.URL, cmp.Or(*keep, filepath.Join(folder, "demo.db")))
		if err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, "Everything here is simulated.")
		r, err := seededReport(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		if err := out.write(func(w io.Writer) error { return render(w, r, out.format, out.colour()) }); err != nil {
			return err
		}
		s, err := startService(cfg, newLogger())
		if err != nil {
			return err
		}
		return errors.Join(demo.Traffic(cmd.Context(), s.routes[0].base, true), s.stop())
	})
	return cmd
}

func demoSettings(upstream, db string) (*config.Config, error) {
	cfg, err := config.Load(map[string]string{"upstream": upstream, "listen": "127.0.0.1:0", "ui-listen": "off", "db": db, "electricity-price": "0.3"}, nil)
	if err != nil {
		return nil, err
	}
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
	if err := db.Load(ctx, func(l *store.Loader) error { demo.Seed(l, end); return nil }); err != nil {
		return nil, err
	}
	opts := cfg.ReportOptions()
	opts.Span = record.Span{From: end.Add(-period.Week), To: end}
	return report.Build(ctx, db, opts)
}
