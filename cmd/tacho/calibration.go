package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/service"
	"tacho/proxy"
	"tacho/proxy/calibrate"
	"tacho/proxy/hardware"
	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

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
