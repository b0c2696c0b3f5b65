package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/telemetry"
	"tacho/report/unit"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Forward traffic to an inference server, and record it",
		Example: "  tacho serve --upstream http://127.0.0.1:8000\n" +
			"  tacho serve --upstream http://127.0.0.1:11434 --listen 0.0.0.0:8484 --db /var/lib/tacho/tacho.db\n" +
			"  tacho serve --config tacho.toml",
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
			// A log reader that goes away must not take the proxy with it.
			signal.Ignore(syscall.SIGPIPE)
			// With its few megabytes of live heap, tacho would collect every few hundred
			// requests. This untouched block makes that rarer.
			defer runtime.KeepAlive(make([]byte, 12<<20))
			log := newLogger()
			spans, err := telemetry.NewSpans(version(), cfg.ReportOptions().Rules, log)
			if err != nil {
				log.Error("no spans are exported; traffic is unaffected", "cause", err)
			}
			s, err := startService(cfg, spans, log)
			if err != nil {
				return err
			}
			s.announce(os.Stdout)
			return s.serveUntil(cmd.Context())
		}),
	}
	defaults := config.Default()
	flags := cmd.Flags()
	flags.String("upstream", "", "the inference server's `URL`")
	flags.String("listen", string(defaults.Listen), "the `ADDR` that clients connect to")
	flags.String("upstream-timeout", "", "break off a request whose upstream is silent for this `TIME` (default never)")
	flags.String("shutdown-grace", defaults.ShutdownGrace.String(), "on SIGTERM, let requests finish for this `TIME`")
	flags.String("ask-usage", defaults.AskUsage, "`WHEN` to ask for usage in streams that lack it: auto, always or never")
	flags.String("retention", "", "delete requests older than this `TIME`, like 90d (default never)")
	uiListenFlag(cmd)
	dbFlag(cmd)
	return cmd
}

func (s *service) announce(w io.Writer) {
	for _, r := range s.routes {
		fmt.Fprintf(w, "Forwarding to %s (upstream %q)\n", r.Address(), r.Name)
		server, usage := r.proxy.Describe()
		fmt.Fprintf(w, "  Server: %s\n  Asking for usage: %s\n", unit.Plain(server), usage)
		fmt.Fprintf(w, "  Base URL for clients: %s/v1\n", r.base)
	}
	if s.uiURL != "" {
		fmt.Fprintf(w, "Web UI: %s\n", s.uiURL)
	}
	fmt.Fprintf(w, "Database: %s\n", s.dbPath)
}

func (s *service) serveUntil(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	s.startHabits(ctx)
	var err error
	select {
	case <-ctx.Done():
		s.log.Info("stopping; requests in flight may finish", "grace", s.cfg.ShutdownGrace)
	case err = <-s.failed:
	}
	stop()
	defer s.habits.Wait()
	return errors.Join(err, s.stop())
}
