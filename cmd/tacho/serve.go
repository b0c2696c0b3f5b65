package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/handover"
	"tacho/cmd/internal/service"
	"tacho/cmd/internal/telemetry"
	"tacho/report"
	"tacho/report/unit"
	"tacho/report/view"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Forward traffic to an inference server, and record it",
		Long: "Forwards traffic to an inference server, and records it.\n\n" +
			"On SIGHUP the binary now on disk takes over, with the settings now on disk, and no request is cut.",
		Example: "  tacho serve --upstream http://127.0.0.1:8000\n" +
			"  tacho serve --upstream http://127.0.0.1:11434 --listen 0.0.0.0:8484 --db /var/lib/tacho/tacho.db\n" +
			"  tacho serve --config tacho.toml",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			process, err := handover.Begin()
			if err != nil {
				return exitError{status: exitFailed, error: err}
			}
			err = action(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
				// When a container's first process leaves, the container ends.
				if process.First() && (cfg.KeepPID || os.Getpid() == 1) {
					return supervise(cmd.Context(), process)
				}
				return serve(cmd.Context(), cfg, process)
			})(cmd, args)
			if err != nil {
				process.Fail(err)
			}
			return err
		},
	}
	defaults := config.Default()
	flags := cmd.Flags()
	flags.String("upstream", "", "the inference server's `URL`")
	flags.String("listen", string(defaults.Listen), "the `ADDR` that clients connect to")
	flags.String("upstream-timeout", "", "break off a request whose upstream is silent for this `TIME` (default never)")
	flags.String("shutdown-grace", defaults.ShutdownGrace.String(), "on SIGTERM, let requests finish for this `TIME`")
	flags.String("ask-usage", defaults.AskUsage,
		"`WHEN` to ask for usage in streams that lack it: auto, always or never")
	flags.String("retention", "", "delete requests older than this `TIME`, like 90d (default never)")
	flags.String("central", "", "also send all records to the PostgreSQL store at this `URL`")
	flags.String("host-name", "", "this host's `NAME` in the central store (default the machine's)")
	uiListenFlag(cmd)
	dbFlag(cmd)
	return cmd
}

func supervise(ctx context.Context, process *handover.Process) error {
	status, err := process.Supervise(ctx)
	if status != 0 {
		return exitError{status: status, error: fmt.Errorf("the process that served ended with status %d", status)}
	}
	return err
}

func serve(ctx context.Context, cfg *config.Config, process *handover.Process) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	// A log reader that goes away must not take the proxy with it.
	signal.Ignore(syscall.SIGPIPE)
	crashBySignal()
	// With its few megabytes of live heap, tacho would collect every few hundred
	// requests. This untouched block makes that rarer.
	defer runtime.KeepAlive(make([]byte, 12<<20))

	stderr := newLogQueue(os.Stderr)
	defer stderr.flush()
	log := slog.New(slog.NewTextHandler(stderr, nil))
	spans, err := telemetry.NewSpans(version(), cfg.ReportOptions().Rules, log)
	if err != nil {
		log.Error("no spans are exported; traffic is unaffected", "cause", err)
	}
	s, err := service.Start(service.Options{
		Config:     cfg,
		Listen:     process.Listen,
		Inherited:  process.Inherited(),
		Spans:      spans,
		LocalGPUs:  localGPUs(),
		SaveReport: saveReport,
		Log:        log,
	})
	if err != nil {
		return err
	}
	process.Ready()
	announce(os.Stdout, s)
	runErr := s.Run(ctx, process, hangups)
	stopErr := s.Stop()
	return errors.Join(runErr, stopErr)
}

func announce(w io.Writer, s *service.Service) {
	for _, r := range s.Routes() {
		fmt.Fprintf(w, "Forwarding to %s (upstream %q)\n", r.Address, r.Name)
		fmt.Fprintf(w, "  Server: %s\n  Asking for usage: %s\n", unit.Plain(r.Server), r.Usage)
		fmt.Fprintf(w, "  Base URL for clients: %s/v1\n", r.BaseURL)
	}
	if s.UIURL() != "" {
		fmt.Fprintf(w, "Web UI: %s\n", s.UIURL())
	}
	if s.Central() != "" {
		fmt.Fprintf(w, "Central store: %s\n", unit.Plain(s.Central()))
	}
	fmt.Fprintf(w, "Database: %s\n", s.DBPath())
}

// saveReport renders first, so that a panic in that leaves no partial file.
func saveReport(path string, r *report.Report, format string) error {
	var page bytes.Buffer
	if err := render(&page, r, view.ReportDocument(r), format, false); err != nil {
		return err
	}
	return writeFile(path, func(w io.Writer) error {
		_, err := page.WriteTo(w)
		return err
	})
}
