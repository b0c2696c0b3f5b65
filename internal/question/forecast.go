// Package question answers comparisons and forecasts as people ask for them, in flags or in a query string.
package question

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tacho/report"
	"tacho/report/period"
	"tacho/report/unit"
)

// maxBatchLimit is far beyond any server's.
const maxBatchLimit = 1_000_000

// A Forecast is a forecast's options as they were typed. Each may be empty.
type Forecast struct {
	Scales, BatchLimit, Replicas    string
	TargetFirstToken, TargetLatency string
	// Prefix goes before the options' names in errors, as "--" does for flags.
	Prefix string
}

// Question returns what was asked. Its error is a [Refusal] that names the option at fault.
func (f *Forecast) Question() (report.Question, error) {
	var q report.Question
	var err error
	name := func(flag string) string { return option(f.Prefix, flag) }
	if q.Scales, err = readScales(f.Scales); err != nil {
		return q, refusef("%s: %w", name("scale"), err)
	}
	if q.BatchLimit, err = readCount(f.BatchLimit, maxBatchLimit); err != nil {
		return q, refusef("%s: %w; give how many requests may run at once, like 64", name("batch-limit"), err)
	}
	if q.Replicas, err = readCount(f.Replicas, report.MaxReplicas); err != nil {
		return q, refusef("%s: %w; give how many servers would share the traffic, like 2", name("replicas"), err)
	}
	if q.TargetFirstToken, err = readTarget(f.TargetFirstToken); err != nil {
		return q, refusef("%s: %w", name("target-first-token"), err)
	}
	if q.TargetLatency, err = readTarget(f.TargetLatency); err != nil {
		return q, refusef("%s: %w", name("target-latency"), err)
	}
	return q, nil
}

// Answer replays q. A filter that fits no one name is a [Refusal].
func (f *Forecast) Answer(
	ctx context.Context, source report.Source, opts report.Options, q report.Question,
) (*report.ForecastReport, error) {
	r, err := report.BuildForecast(ctx, source, opts, q)
	if err == nil && len(r.Forecasts) == 0 {
		err = refuseUnmatched(ctx, source, opts, "forecast")
	}
	return r, asRefusal(err, f.Prefix)
}

// ForCharts adds enough scales to draw a curve through, up to the greatest that q asks about, or 2.
func ForCharts(q report.Question) report.Question {
	const points = 10
	greatest := slices.Max(append([]float64{2}, q.Scales...))
	q.Scales = slices.Clone(q.Scales)
	for i := points; i > 0 && len(q.Scales) < report.MaxScales; i-- {
		if scale := unit.Round(greatest*float64(i)/points, 6); !slices.Contains(q.Scales, scale) {
			q.Scales = append(q.Scales, scale)
		}
	}
	return q
}

var (
	// spacedTimes matches the sign in "2 x", which belongs to the number before it.
	spacedTimes = regexp.MustCompile(`(\d)\s+([x×])(\s|[,;]|$)`)
	separators  = regexp.MustCompile(`[\s\p{Zs},;，、]+`)
	// multiple matches 2, 1.5, 2x and ×2.
	multiple = regexp.MustCompile(`^(?:[x×](\d*\.?\d+)|(\d*\.?\d+)[x×]?)$`)
	// grouped matches the end of "1,000", which is not a list.
	grouped = regexp.MustCompile(`^0\d`)
)

func readScales(text string) (scales []float64, _ error) {
	const example = "give multiples of today's traffic, like 1,2,5 or 1.5x"
	if text == "" {
		return report.DefaultScales(), nil
	}
	for _, word := range separators.Split(spacedTimes.ReplaceAllString(strings.ToLower(text), "$1$2$3"), -1) {
		if word == "" {
			continue
		}
		m := multiple.FindStringSubmatch(word)
		if m == nil {
			return nil, fmt.Errorf("%q is not a number above 0; %s", word, example)
		}
		if grouped.MatchString(word) {
			return nil, fmt.Errorf("%q could be one number or several; %s", text, example)
		}
		scale, err := strconv.ParseFloat(m[1]+m[2], 64)
		if err != nil || scale <= 0 || scale > report.MaxScale {
			return nil, fmt.Errorf("%q is not above 0 and at most %d; %s", word, report.MaxScale, example)
		}
		scales = append(scales, scale)
	}
	slices.Sort(scales)
	scales = slices.Compact(scales)
	switch {
	case len(scales) == 0:
		return nil, fmt.Errorf("%q holds no number; %s", text, example)
	case len(scales) > report.MaxScales:
		return nil, fmt.Errorf("%d scales are too many; give at most %d", len(scales), report.MaxScales)
	}
	return scales, nil
}

// wholeNumber matches 1024 and 1,024.
var wholeNumber = regexp.MustCompile(`^(\d+|\d{1,3}(,\d{3})+)$`)

// readCount returns 0 for no text.
func readCount(text string, most int) (int, error) {
	if text == "" {
		return 0, nil
	}
	digits := strings.TrimSpace(text)
	n, err := strconv.Atoi(strings.ReplaceAll(digits, ",", ""))
	if err != nil || !wholeNumber.MatchString(digits) || n < 1 || n > most {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, most)
	}
	return n, nil
}

var milliseconds = regexp.MustCompile(`(?i)(millisecond|msec)s?`)

// readTarget returns 0 for no text.
func readTarget(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	target, err := period.ParseDuration(milliseconds.ReplaceAllString(text, "ms"))
	if err != nil || target < time.Millisecond || strings.Contains(strings.ToLower(text), "ago") {
		return 0, fmt.Errorf("%q is not a time of 1 ms or more; give a number and its unit, like 500ms or 2s", text)
	}
	return target, nil
}
