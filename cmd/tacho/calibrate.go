package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/proxy/calibrate"
	"tacho/report/unit"
	"tacho/report/view"
)

func calibrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calibrate",
		Short: "Measure how many tokens a second the server can generate",
		Long: "Loads the server with made-up requests at growing concurrency, and stores the curve.\n" +
			"Reports set real traffic against its peak, and leave its time out. It can run beside `tacho serve`.",
		Example: "  tacho calibrate --upstream http://127.0.0.1:8000\n" +
			"  tacho calibrate --config tacho.toml --upstream gpu0 --concurrency 1,8,32 --yes\n" +
			"  tacho calibrate --upstream http://127.0.0.1:8000 --out result.json",
		Args: cobra.NoArgs,
	}
	var opts calibrate.Options
	flags := cmd.Flags()
	flags.String("upstream", "", "the inference server's `URL`, or its name in the settings")
	flags.StringVar(&opts.Model, "model", "", "the `NAME` of the model, if the server has several")
	flags.IntSliceVar(&opts.Levels, "concurrency", nil,
		"the `LEVELS` to measure, like 1,4,16 (default 1, 2, 4… while throughput grows)")
	flags.IntVar(&opts.Runs, "runs", 3, "repeat each level `N` times and take the median")
	flags.IntVar(&opts.InputTokens, "input-tokens", 1024, "`N` tokens in each prompt")
	flags.IntVar(&opts.OutputTokens, "output-tokens", 512, "`N` tokens in each answer")
	yes := flags.BoolP("yes", "y", false, "do not ask before loading the server")
	dbFlag(cmd)
	out := addOutputFlags(cmd, "text", "json")

	cmd.RunE = action(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
		target, err := cfg.Target()
		err = errors.Join(err, checkPlan(&opts), out.check(string(cfg.DB)))
		if err != nil {
			return usageError(err)
		}
		if !*yes && !isTerminal(os.Stdin) {
			return usagef("calibrating puts the server under full load, and there is no terminal to ask on; add --yes")
		}
		c := &calibration{cfg: cfg, target: target, opts: opts}
		stamp, err := c.run(cmd.Context(), *yes)
		if stamp == nil {
			return err
		}
		if err != nil {
			err = fmt.Errorf("%w. The levels that finished are kept", err)
		}
		return errors.Join(err, out.write(func(w io.Writer) error {
			if out.format == "json" {
				return writeJSON(w, stamp)
			}
			return view.TextOf(w, []view.Section{view.Curve(&stamp.Calibration, time.Local)}, out.colour())
		}))
	})
	return cmd
}

func checkPlan(opts *calibrate.Options) error {
	const maxRuns, maxTokens = 100, 1_000_000
	switch {
	case slices.ContainsFunc(opts.Levels, func(n int) bool { return n < 1 || n > calibrate.MaxConcurrency }):
		return fmt.Errorf("--concurrency takes levels from 1 to %d, like 1,4,16", calibrate.MaxConcurrency)
	case opts.Runs < 1 || opts.Runs > maxRuns:
		return fmt.Errorf("--runs takes 1 to %d", maxRuns)
	case min(opts.InputTokens, opts.OutputTokens) < 1 || max(opts.InputTokens, opts.OutputTokens) > maxTokens:
		return fmt.Errorf("--input-tokens and --output-tokens take 1 to %s", unit.Count(maxTokens))
	}
	return nil
}
