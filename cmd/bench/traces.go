package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"
	"gonum.org/v1/gonum/stat"

	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

// A run has a light and a heavy stage, or is one burst.
const (
	lightSuffix = ".light.jsonl.gz"
	heavySuffix = ".heavy.jsonl.gz"
	burstSuffix = ".burst.jsonl.gz"
)

// A traceBench holds forecasts and comparisons against what real servers did. docs/model.md has the method.
type traceBench struct {
	folder, limits string

	stages, bursts, comparisons table.Writer
	// A forecast that was refused has an infinite error.
	stageErrors, burstErrors []float64
	held, rightComparisons   int
}

func (b *traceBench) run(ctx context.Context) error {
	files, err := os.ReadDir(b.folder)
	if err != nil {
		return err
	}
	b.stages = newTable("Light to heavy", "Scale", "Median latency, ms", "Forecast", "Error", "Range", "Holds")
	b.bursts = newTable("Burst", "Limits", "Latency p50", "Latency p95", "First token p50", "First token p95")
	b.comparisons = newTable("Compared", "Halves", "Against heavy", "15% slower", "Right")
	for _, file := range files {
		if name, is := strings.CutSuffix(file.Name(), lightSuffix); is {
			err = b.addStages(ctx, name)
		} else if name, is := strings.CutSuffix(file.Name(), burstSuffix); is {
			err = b.addBurst(ctx, name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
	}
	if len(b.stageErrors)+len(b.burstErrors) == 0 {
		return fmt.Errorf("%s has no *%s and no *%s", b.folder, lightSuffix, burstSuffix)
	}
	for _, t := range []table.Writer{b.stages, b.bursts, b.comparisons, b.totals()} {
		fmt.Println(t.RenderMarkdown() + "\n")
	}
	return nil
}

func newTable(head ...any) table.Writer {
	t := table.NewWriter()
	t.AppendHeader(head)
	return t
}

func (b *traceBench) totals() table.Writer {
	t := newTable("", "Measured", "Limit", "Goal")
	if runs := len(b.stageErrors); runs > 0 {
		slices.Sort(b.stageErrors)
		middle := stat.Mean(b.stageErrors[(runs-1)/2:runs/2+1], nil)
		t.AppendRows([]table.Row{
			{"Light to heavy, median error", percent(middle), "8%", "5%"},
			{"Light to heavy, worst error", percent(slices.Max(b.stageErrors)), "25%", "10%"},
			{"Ranges that hold, with high at most twice low", fmt.Sprintf("%d of %d", b.held, runs), "3 in 4", "all"},
			{"Runs compared rightly", fmt.Sprintf("%d of %d", b.rightComparisons, runs), "all", "all"},
		})
	}
	if len(b.burstErrors) > 0 {
		t.AppendRow(table.Row{"Bursts, worst error", percent(slices.Max(b.burstErrors)), "10%", "3%"})
	}
	return t
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
func change(share float64) string  { return fmt.Sprintf("%+.1f%%", 100*share) }

// limitsOf returns the settings that the flag gives a run.
func (b *traceBench) limitsOf(name string) (limits record.Traits) {
	for entry := range strings.SplitSeq(b.limits, ",") {
		prefix, values, named := strings.Cut(entry, "=")
		if !named {
			prefix = ""
			values = entry
		}
		if strings.HasPrefix(name, prefix) {
			batch, kv, hasKV := strings.Cut(values, "/")
			limits = record.Traits{record.TraitBatchLimit: batch}
			if hasKV {
				limits[record.TraitKVTokens] = kv
			}
		}
	}
	return limits
}

func (t trace) options(limits record.Traits) report.Options {
	settings := report.UpstreamOptions{Traits: map[string]record.Traits{"": limits}}
	return report.Options{
		Span:      record.Span{From: t.start(), To: t.start().Add(t.length() + time.Hour)},
		Upstreams: map[string]report.UpstreamOptions{t[0].Upstream: settings},
	}
}

// forecast returns the scenario at a scale, or why there is none.
func (t trace) forecast(ctx context.Context, limits record.Traits, scale float64) (
	scenario report.Scenario, refusal string, err error,
) {
	refusal = "no forecast"
	err = t.stored(ctx, func(db *store.Set) error {
		r, err := report.BuildForecast(ctx, db, t.options(limits), report.Question{Scales: []float64{scale}})
		if err != nil || len(r.Forecasts) == 0 {
			return err
		}
		refusal = string(r.Forecasts[0].Doubt)
		for _, s := range r.Forecasts[0].Scenarios {
			if s.Scale == scale {
				scenario = s
			}
		}
		return nil
	})
	return scenario, refusal, err
}

func (b *traceBench) addStages(ctx context.Context, name string) error {
	light, err := readTrace(filepath.Join(b.folder, name+lightSuffix))
	if err != nil {
		return err
	}
	heavy, err := readTrace(filepath.Join(b.folder, name+heavySuffix))
	if err != nil {
		return err
	}
	scale := math.Round(10*heavy.rate()/light.rate()) / 10
	scenario, refusal, err := light.forecast(ctx, b.limitsOf(name), scale)
	if err != nil {
		return err
	}
	truth := heavy.percentile(latencyOf, 0.5)
	row := table.Row{name, scale, math.Round(truth)}
	if refusal != "" {
		b.stageErrors = append(b.stageErrors, math.Inf(1))
		b.stages.AppendRow(append(row, refusal))
		return b.addComparisons(ctx, name, light, heavy)
	}
	got := scenario.LatencyMS.P50
	missed := got.Value.V/truth - 1
	holds := got.Low.V <= truth && truth <= got.High.V && got.High.V <= 2*got.Low.V
	if holds {
		b.held++
	}
	b.stageErrors = append(b.stageErrors, math.Abs(missed))
	between := fmt.Sprintf("%.0f–%.0f", got.Low.V, got.High.V)
	b.stages.AppendRow(append(row, got.Value.V, change(missed), between, holds))
	return b.addComparisons(ctx, name, light, heavy)
}

func (b *traceBench) addBurst(ctx context.Context, name string) error {
	burst, err := readTrace(filepath.Join(b.folder, name+burstSuffix))
	if err != nil {
		return err
	}
	for _, limits := range []record.Traits{b.limitsOf(name), nil} {
		scenario, refusal, err := burst.forecast(ctx, limits, 1)
		if err != nil {
			return err
		}
		row := table.Row{name, "set"}
		if limits == nil {
			row[1] = "unknown"
		}
		if refusal != "" {
			b.burstErrors = append(b.burstErrors, math.Inf(1))
			b.bursts.AppendRow(append(row, refusal))
			continue
		}
		for _, ratio := range []float64{
			scenario.LatencyMS.P50.Value.V / burst.percentile(latencyOf, 0.5),
			scenario.LatencyMS.P95.Value.V / burst.percentile(latencyOf, 0.95),
			scenario.FirstTokenMS.P50.Value.V / burst.percentile(firstTokenOf, 0.5),
			scenario.FirstTokenMS.P95.Value.V / burst.percentile(firstTokenOf, 0.95),
		} {
			b.burstErrors = append(b.burstErrors, math.Abs(ratio-1))
			row = append(row, change(ratio-1))
		}
		b.bursts.AppendRow(row)
	}
	return nil
}

// speeds are the two comparisons that are like for like.
type speeds struct{ decode, prefill report.Comparison }

func (s speeds) String() string {
	describe := func(c report.Comparison) string {
		if !c.Change.Known {
			return string(c.Verdict)
		}
		return fmt.Sprintf("%s (%s)", c.Verdict, change(c.Change.V))
	}
	return "decode " + describe(s.decode) + ", prefill " + describe(s.prefill)
}

func (t trace) compare(ctx context.Context, limits record.Traits, at time.Time) (s speeds, err error) {
	err = t.stored(ctx, func(db *store.Set) error {
		r, err := report.BuildCompare(ctx, db, t.options(limits), report.Split{At: at})
		if err != nil {
			return err
		}
		for _, c := range r.Comparisons {
			switch c.Metric {
			case "decode_tok_s":
				s.decode = c
			case "prefill_tok_s":
				s.prefill = c
			}
		}
		return nil
	})
	return s, err
}

func (b *traceBench) addComparisons(ctx context.Context, name string, light, heavy trace) error {
	const planted, tolerance = 0.15, 0.03
	limits := b.limitsOf(name)
	halves, err := light.compare(ctx, limits, light.middle())
	if err != nil {
		return err
	}
	busier, err := slices.Concat(light, heavy).compare(ctx, limits, heavy.start())
	if err != nil {
		return err
	}
	slowed, err := light.slowed(light.middle(), planted).compare(ctx, limits, light.middle())
	if err != nil {
		return err
	}
	same := halves.decode.Verdict == report.Same && halves.prefill.Verdict == report.Same
	neverWorse := busier.decode.Verdict != report.Worse && busier.prefill.Verdict != report.Worse
	found := slowed.decode.Verdict == report.Worse && math.Abs(slowed.decode.Change.V+planted) <= tolerance
	right := same && neverWorse && found
	if right {
		b.rightComparisons++
	}
	b.comparisons.AppendRow(table.Row{name, halves, busier, slowed, right})
	return nil
}
