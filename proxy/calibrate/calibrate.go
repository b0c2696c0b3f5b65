// Package calibrate measures what an inference server can do, by loading it with
// made-up requests at growing concurrency.
package calibrate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"tacho/proxy/internal/probe"
	"tacho/store/record"
)

// MaxConcurrency is the highest level that can be asked for, and MaxSearched the
// highest that is tried unasked.
const (
	MaxConcurrency = 4096
	MaxSearched    = 256
)

// Options describe a calibration.
type Options struct {
	Name      string
	Upstream  *url.URL
	Key       string
	Runtime   record.Runtime
	Transport http.RoundTripper
	// Model may be empty if the server offers only one.
	Model string

	// Levels are concurrencies. None means 1, 2, 4 and so on while throughput grows.
	Levels                    []int
	Runs                      int
	InputTokens, OutputTokens int

	// Power starts measuring board power; what it returns stops, and gives the mean.
	Power func() func() record.Opt[float64]
	// Starting is called before each run, and Progress as its chunks come, from
	// many goroutines. Run 0 is the warm-up.
	Starting func(concurrency, run int)
	Progress func(chunks int)
	// Save is called with each state worth keeping.
	Save func(*record.Calibration, []record.Trait) error
}

// A Calibrator is a calibration that is ready to run.
type Calibrator struct {
	opts   Options
	client probe.Client
	server *probe.Server
	model  probe.Model
	result record.Calibration
	// generated is every token that this calibration is known to have caused.
	generated int64
	// spoilt is set once a failed run has caused tokens that were not counted.
	spoilt bool

	// The warm-up finds these.
	size        shape
	fingerprint string
}

// Prepare asks the server what it is, and checks the plan. It causes no load.
func Prepare(ctx context.Context, opts Options) (*Calibrator, error) {
	c := &Calibrator{opts: opts}
	c.client = probe.Client{Root: opts.Upstream, Key: opts.Key, Transport: opts.Transport, UserAgent: "tacho-calibrate"}
	c.server = probe.Identify(ctx, c.client, opts.Runtime)
	offered := c.server.Offered
	switch {
	case c.server.Err != nil:
		return nil, fmt.Errorf("cannot calibrate the server at %s: %w", opts.Upstream.Host, c.server.Err)
	case opts.Model == "" && len(offered) == 0:
		return nil, errors.New("the server lists no model; name one with --model")
	case opts.Model == "" && c.server.Sole() && len(c.server.Loaded()) == 1:
		// Its other names are aliases and adapters.
		c.opts.Model = c.server.Loaded()[0]
	case opts.Model == "" && len(offered) > 1:
		names := strings.Join(offered, ", ")
		return nil, fmt.Errorf("the server has several models; choose one with --model: %s", names)
	case opts.Model == "":
		c.opts.Model = offered[0]
	}
	c.model, _ = c.server.Model(c.opts.Model)
	c.result = record.Calibration{
		ID:           rand.Text(),
		Upstream:     opts.Name,
		Model:        cmp.Or(c.model.Name, record.ModelName(c.opts.Model)),
		InputTokens:  opts.InputTokens,
		OutputTokens: opts.OutputTokens,
		Unfinished:   true,
		RunTokS:      map[int][]float64{},
	}
	return c, c.checkWindow()
}

func (c *Calibrator) checkWindow() error {
	if window := c.model.Window(); window.Known && int64(c.opts.InputTokens+c.opts.OutputTokens) >= window.V {
		return fmt.Errorf("%d tokens in and %d out do not fit the context window of %d; "+
			"lower --input-tokens or --output-tokens",
			c.opts.InputTokens, c.opts.OutputTokens, window.V)
	}
	return nil
}

// Model is the model that will be loaded with requests.
func (c *Calibrator) Model() string { return c.opts.Model }

// Run calibrates. If it fails or ctx ends, the result still has the levels that
// were finished. A server that takes no more at once ends the curve with a
// warning, not an error.
func (c *Calibrator) Run(ctx context.Context) (*record.Calibration, error) {
	c.result.Span.From = time.Now()
	err := c.warmUp(ctx)
	if err != nil {
		err = fmt.Errorf("warming up: %w", err)
	} else {
		err = c.climb(ctx)
	}
	c.result.Unfinished = err != nil
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case len(c.result.Levels) > 0:
		c.warn("The curve ends early: %v.", err)
		if isLimit(err) {
			err = nil
		}
	}
	return &c.result, errors.Join(err, c.save())
}

func (c *Calibrator) save() error {
	c.result.Span.To = time.Now()
	return c.opts.Save(&c.result, c.server.Traits(c.opts.Name, func(string) string { return c.fingerprint }))
}

func (c *Calibrator) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.result.Warnings, warning) {
		c.result.Warnings = append(c.result.Warnings, warning)
	}
}

// relearn identifies the server again, now that the model is loaded.
func (c *Calibrator) relearn(ctx context.Context) {
	if found := probe.Identify(ctx, c.client, c.opts.Runtime); found.Err == nil {
		c.server = found
	}
	if c.server.Swap {
		if m, ok := probe.BehindSwap(ctx, c.client, c.opts.Model); ok {
			c.server.Models[m.Name] = m
		}
	}
	c.model, _ = c.server.Model(c.opts.Model)
	if c.model.Runtime == record.LlamaCpp && c.model.Traits != nil {
		if value, err := c.client.Speculation(ctx, c.model); err == nil && value != "" {
			c.model.Traits[record.TraitSpeculative] = value
		}
	}
}

func (c *Calibrator) climb(ctx context.Context) error {
	levels := slices.Compact(slices.Sorted(slices.Values(c.opts.Levels)))
	searching := len(levels) == 0
	for n := 1; searching && n <= MaxSearched; n *= 2 {
		levels = append(levels, n)
	}
	before, _ := c.client.Totals(ctx, c.model) // unknown on a server without metrics
	c.generated = 0
	c.spoilt = false
	for _, concurrency := range levels {
		if err := c.addLevel(ctx, concurrency); err != nil {
			return err
		}
		if searching && !c.result.Rising() {
			break
		}
	}
	after, _ := c.client.Totals(ctx, c.model)
	others := after.Generated.V - before.Generated.V - c.generated
	if before.Generated.Known && !c.spoilt && others*50 > c.generated {
		c.warn("Other traffic ran meanwhile: the server counted %d more tokens. "+
			"The figures are too low; repeat when it is quiet.", others)
	}
	return nil
}

// addLevel measures a level and saves it. If that is past a limit of the server,
// it looks for a lower one that is new and works, and still returns the limit.
func (c *Calibrator) addLevel(ctx context.Context, concurrency int) error {
	a := &attempt{concurrency: concurrency, size: c.size}
	err := c.measure(ctx, a)
	if err == nil {
		return c.save()
	}
	err = fmt.Errorf("at concurrency %d, %w", concurrency, err)
	if !isLimit(err) {
		return err
	}
	highest := 0
	if n := len(c.result.Levels); n > 0 {
		highest = c.result.Levels[n-1].Concurrency
	}
	lower := cmp.Or(a.admitted, concurrency/2)
	if lower <= highest {
		return err
	}
	pause(ctx)
	if lowerErr := c.addLevel(ctx, lower); lowerErr != nil {
		return lowerErr
	}
	return err
}
