package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/service"
	"tacho/proxy"
	"tacho/proxy/calibrate"
	"tacho/proxy/hardware"
	"tacho/report"
	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store"
	"tacho/store/record"
)

func calibrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calibrate",
		Short: "Measure how many tokens a second the server can generate",
		Long: "Loads the server with made-up requests at growing concurrency, and stores the curve. " +
			"Reports set real\n" +
			"traffic against its peak. It can run beside `tacho serve`; its time is left out of their figures.",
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
		if err = errors.Join(err, checkPlan(&opts), out.check(string(cfg.DB))); err != nil {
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

// A calibration joins a calibrator to the database, the GPUs and the terminal.
type calibration struct {
	cfg    *config.Config
	target config.Upstream
	opts   calibrate.Options
	db     *store.DB
	traits []record.Trait
	bar    *progressbar.ProgressBar

	meter *hardware.Meter // nil if it is not known where the GPUs are
	// noPower is why the latest run without a power figure had none.
	noPower error
}

// run returns nil if no level was measured.
func (c *calibration) run(ctx context.Context, yes bool) (*report.Stamp, error) {
	rootCAs, err := c.cfg.RootCAs()
	if err != nil {
		return nil, usageError(err)
	}
	c.adoptName(ctx)
	// Without the settings that serve runs with, nothing must be unset.
	c.traits = service.SettledTraits(&c.target)
	c.traits = slices.DeleteFunc(c.traits, func(t record.Trait) bool { return t.Value == "" })
	calibrator, err := calibrate.Prepare(ctx, c.options(rootCAs))
	if err != nil {
		return nil, err
	}
	c.describe(calibrator.Model())
	if !yes && !agreed(ctx) {
		return nil, errors.New("not calibrated")
	}
	if c.db, err = store.Create(ctx, string(c.cfg.DB)); err != nil {
		return nil, err
	}
	defer c.db.Close()
	gpus := service.GPUWatch(c.cfg, &c.target, localGPUs(), rootCAs)
	if gpus.Source != nil {
		gpus.Every /= 4
		gpus.Traits = c.foundGPUs
		c.meter = hardware.NewMeter(gpus)
		defer c.meter.Close()
	}
	result, err := calibrator.Run(ctx)
	_ = c.bar.Clear() // there is nothing to do about a closed terminal
	if len(result.Levels) == 0 {
		return nil, err
	}
	if c.noPower != nil && lacksPower(result) && !isAboutTiming(c.noPower) {
		fmt.Fprintf(os.Stderr, "Power is unknown: %v.\n", c.noPower)
	}
	facts, factsErr := c.db.Facts(context.WithoutCancel(ctx), record.Span{})
	if factsErr != nil {
		// The measurement is still worth showing.
		facts = &record.Facts{}
	}
	return report.NewStamp(result, facts, c.target.LaunchPrice, version()), errors.Join(err, factsErr)
}

func (c *calibration) options(rootCAs *x509.CertPool) calibrate.Options {
	opts := c.opts
	opts.Name = c.target.Name
	opts.Upstream = c.target.URL.URL
	opts.Key = c.target.Key
	opts.Runtime = record.Runtime(c.target.Runtime)
	opts.Transport = proxy.NewTransport(rootCAs)
	opts.Power = c.measurePower
	opts.Starting = c.starting
	opts.Progress = func(chunks int) { _ = c.bar.Add(chunks) } // its error is that it is full
	opts.Save = c.save
	return opts
}

func (c *calibration) foundGPUs(traits record.Traits) {
	c.traits = append(c.traits, traits.List(time.Now(), c.target.Name, "", record.Probed)...)
}

func (c *calibration) measurePower() func() record.Opt[float64] {
	if c.meter == nil {
		c.noPower = errors.New("no GPU is known for this upstream; set its dcgm_url or gpus")
		return func() record.Opt[float64] { return record.Opt[float64]{} }
	}
	stop := c.meter.Start()
	return func() record.Opt[float64] {
		watts, err := stop()
		c.noPower = cmp.Or(err, c.noPower)
		return record.Opt[float64]{V: watts, Known: err == nil}
	}
}

func lacksPower(result *record.Calibration) bool {
	return slices.ContainsFunc(result.Levels, func(l record.Level) bool { return !l.PowerW.Known })
}

// isAboutTiming reports whether GPUs that could be read gave no power. Reports
// cannot tell that for themselves, so it is stored as a warning.
func isAboutTiming(noPower error) bool {
	return errors.Is(noPower, hardware.ErrStale) || errors.Is(noPower, hardware.ErrTooShort)
}

// adoptName files a server that is given only by its URL under the name that
// `tacho serve` knows it by.
func (c *calibration) adoptName(ctx context.Context) {
	if c.target.Name != record.DefaultUpstream {
		return
	}
	db, err := store.Open(ctx, string(c.cfg.DB))
	if err != nil {
		return // Create says what is wrong, if anything is
	}
	defer db.Close()
	if facts, err := db.Facts(ctx, record.Span{}); err == nil {
		for _, t := range facts.Traits {
			if t.Key == record.TraitAddress && t.Value == c.target.Address() {
				c.target.Name = t.Upstream
			}
		}
	}
}

func (c *calibration) describe(model string) {
	levels := fmt.Sprintf("1, 2, 4… at once until throughput stops growing, up to %d", calibrate.MaxSearched)
	if len(c.opts.Levels) > 0 {
		levels = strings.ReplaceAll(strings.Trim(fmt.Sprint(c.opts.Levels), "[]"), " ", ", ") + " at once"
	}
	fmt.Fprintf(os.Stderr, "This puts %s at %s under full load, and slows any other traffic.\n",
		unit.Plain(model), c.target.URL.Host)
	input := unit.Count(int64(c.opts.InputTokens))
	output := unit.Count(int64(c.opts.OutputTokens))
	runs := unit.Of(int64(c.opts.Runs), "run")
	fmt.Fprintf(os.Stderr, "It sends requests of %s tokens in and %s out: %s; %s of each.\n",
		input, output, levels, runs)
}

func agreed(ctx context.Context) bool {
	fmt.Fprint(os.Stderr, "Go on? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return false
	case line := <-answer:
		return line == "y" || line == "yes"
	}
}

func (c *calibration) starting(concurrency, run int) {
	step := fmt.Sprintf("%d at once, run %d of %d", concurrency, run, c.opts.Runs)
	if run == 0 {
		step = "warming up"
	}
	if !isTerminal(os.Stderr) && (run > 0 || c.bar == nil) {
		fmt.Fprintln(os.Stderr, step)
	}
	c.bar = progressbar.NewOptions(concurrency*c.opts.OutputTokens,
		progressbar.OptionSetDescription(step),
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(isTerminal(os.Stderr)),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionSetRenderBlankState(true))
}

// save also runs after an interrupt, so it takes no context.
func (c *calibration) save(result *record.Calibration, probed []record.Trait) error {
	ctx := context.Background()
	warnOnce := func(opening, rest string) {
		if !slices.ContainsFunc(result.Warnings, func(w string) bool { return strings.HasPrefix(w, opening) }) {
			result.Warnings = append(result.Warnings, opening+rest)
		}
	}
	if lacksPower(result) && isAboutTiming(c.noPower) {
		warnOnce("Power is unknown where it is not shown", fmt.Sprintf(": %v.", c.noPower))
	}
	disturbed, err := c.sawOtherTraffic(ctx, result)
	if err != nil {
		return err
	}
	if disturbed {
		warnOnce("Other traffic ran meanwhile",
			", through tacho. The figures may be too low; repeat when it is quiet.")
	}
	return c.db.Load(ctx, func(l *store.Loader) error {
		l.Calibration(result)
		l.Traits(append(probed, c.traits...))
		c.traits = nil
		return nil
	})
}

func (c *calibration) sawOtherTraffic(ctx context.Context, result *record.Calibration) (saw bool, err error) {
	started := record.Span{From: result.Span.From.Add(-time.Hour), To: result.Span.To}
	err = c.db.Requests(ctx, started, func(r *record.Request) error {
		other := r.Upstream == result.Upstream && r.Purpose != record.PurposeCalibration
		saw = saw || other && r.Span().To.After(result.Span.From)
		return nil
	}, "started_at", "latency_ms", "upstream", "purpose")
	return saw, err
}
