// Tacho is a reverse proxy that records what an inference server's traffic
// really does, and reports what to change. Run `tacho --help`, or see README.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"tacho/cmd/internal/config"
	"tacho/internal/contain"
	"tacho/report/unit"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:]))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tacho",
		Short: "A tachograph for inference servers",
		Long: "tacho forwards the traffic of vLLM, SGLang, llama.cpp or Ollama, records what each request\n" +
			"really did, and reports how much of the hardware is used and which answers were cut.",
		Example:       "  tacho demo\n  tacho serve --upstream http://127.0.0.1:8000\n  tacho report",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().String("config", "", "read settings from this TOML `FILE` (see config.example.toml)")
	root.AddCommand(
		serveCommand(), reportCommand(), explainCommand(), compareCommand(), forecastCommand(),
		calibrateCommand(), exportCommand(), importCommand(), backupCommand(), noteCommand(),
		uiCommand(), demoCommand(), versionCommand(), nvmlCommand(),
	)
	usage := root.UsageFunc()
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if f.Value.Type() == "bool" {
				f.Value = bareSwitch{Value: f.Value}
			}
		})
		return usage(cmd)
	})
	return root
}

// A bareSwitch hides the method by which pflag's help would add "[=true|false]" to a flag.
type bareSwitch struct{ pflag.Value }

func run(ctx context.Context, args []string) int {
	root := rootCommand()
	root.SetArgs(args)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	message := withoutPasswords(err.Error(), args)
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		// It is cobra's own: a wrong command, flag or argument.
		fmt.Fprintf(os.Stderr, "tacho: %s\nRun `%s --help` for usage.\n", message, cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, "tacho:", unit.Plain(message))
	if p, ok := errors.AsType[*contain.Panic](exit.error); ok {
		fmt.Fprintf(os.Stderr, "panic: %s\n%s", p.Type, p.Stack)
	}
	return exit.status
}

// action makes a command's RunE: it loads the settings, then calls do.
func action(do func(cmd *cobra.Command, cfg *config.Config, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		given := map[string]string{}
		cmd.Flags().Visit(func(f *pflag.Flag) { given[f.Name] = f.Value.String() })
		cfg, err := config.Load(given, os.Environ())
		if err != nil {
			return usageError(err)
		}
		if err := checkDBIsFile(cmd, cfg); err != nil {
			return err
		}
		return withExitStatus(do(cmd, cfg, args))
	}
}

// refuseEmpty keeps a flag that was given nothing, as by an unset variable, from passing for its default.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

func newLogger() *slog.Logger { return slog.New(slog.NewTextHandler(os.Stderr, nil)) }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// wantsColour follows https://no-color.org.
func wantsColour(f *os.File) bool {
	return isTerminal(f) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
