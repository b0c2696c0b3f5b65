package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"tacho/proxy/calibrate"
	"tacho/report/unit"
)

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
