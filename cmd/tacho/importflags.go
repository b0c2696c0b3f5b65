package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/internal/spelling"
	"tacho/report/period"
	"tacho/store/exchange"
)

// importFlags say how to read a file, as they were typed.
type importFlags struct {
	format, zone, start, dates, decimal string
	columns, constants                  []string
	hosted                              bool
}

func addImportFlags(cmd *cobra.Command) *importFlags {
	f := &importFlags{}
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "",
		"`FORMAT`: "+strings.Join(exchange.ReadFormats(), ", ")+" (default by the name and contents)")
	flags.StringArrayVar(&f.columns, "column", nil,
		"read a record's key from a column, as `KEY=NAME[:UNIT]`; KEY= leaves it out; repeat it")
	flags.StringArrayVar(&f.constants, "set", nil, "give every request a `KEY=VALUE`, like model=qwen3; repeat it")
	flags.StringVar(&f.zone, "zone", "", "the `ZONE` of times that have none: UTC, local, Asia/Tokyo or +09:00")
	flags.StringVar(&f.start, "start", "", "the `TIME` from which relative times count")
	flags.StringVar(&f.dates, "dates", "", "the `ORDER` of a date like 03/04/2026: day-first or month-first")
	flags.StringVar(&f.decimal, "decimal", "", "the `MARK` before a fraction: point or comma")
	flags.BoolVar(&f.hosted, "hosted", false, "keep the requests that LiteLLM sent to hosted providers")
	completions := cobra.FixedCompletions(exchange.ReadFormats(), cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("format", completions) // the flag exists
	return f
}

func (f *importFlags) reader(name string, cfg *config.Config) (_ *exchange.Reader, err error) {
	in := &exchange.Reader{
		ParseTime: period.ParseTime,
		Name:      name,
		UserNames: cfg.UserNames,
		Hosted:    f.hosted,
		Upstreams: map[string]string{},
	}
	for _, u := range cfg.Upstreams {
		if u.URL.URL != nil {
			in.Upstreams[strings.ToLower(u.URL.Host)] = u.Name
		}
	}
	if in.Format, err = importFormat(f.format); err != nil {
		return nil, err
	}
	if err := f.setKeys(in); err != nil {
		return nil, err
	}
	if err := f.setTimes(in); err != nil {
		return nil, err
	}
	switch strings.ToLower(f.decimal) {
	case "":
	case "point", "dot", ".":
		in.Decimal = exchange.DecimalPoint
	case "comma", ",":
		in.Decimal = exchange.DecimalComma
	default:
		return nil, fmt.Errorf("--decimal: %q is neither point nor comma", f.decimal)
	}
	return in, nil
}

func importFormat(text string) (string, error) {
	formats := exchange.ReadFormats()
	format := strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(text), ".gz"), ".")
	switch {
	case format == "tsv":
		return "csv", nil
	case format == "ndjson":
		return "jsonl", nil
	case format == "" || slices.Contains(formats, format):
		return format, nil
	}
	likely := "leave it out, and the file's contents decide"
	if nearest, edits := spelling.Nearest(format, formats); 2*edits <= len(nearest)+1 {
		likely = "try --format " + nearest
	}
	return "", fmt.Errorf("--format: %q is not one of %s; %s", text, strings.Join(formats, ", "), likely)
}

func (f *importFlags) setKeys(in *exchange.Reader) error {
	given := map[string]bool{}
	for _, text := range f.columns {
		c, err := exchange.ParseColumn(text)
		if err != nil {
			return fmt.Errorf("--column: %w", err)
		}
		if given[c.Key] {
			return fmt.Errorf("--column: %s is given twice; keep one", c.Key)
		}
		given[c.Key] = true
		in.Columns = append(in.Columns, c)
	}
	for _, text := range f.constants {
		c, err := exchange.ParseConstant(text)
		if err != nil {
			return fmt.Errorf("--set: %w", err)
		}
		if given[c.Key] {
			return fmt.Errorf("--set: %s is given twice; keep one", c.Key)
		}
		given[c.Key] = true
		in.Constants = append(in.Constants, c)
	}
	return nil
}

func (f *importFlags) setTimes(in *exchange.Reader) (err error) {
	now := time.Now()
	if f.zone != "" {
		if in.Zone, err = period.ParseZone(f.zone); err != nil {
			return fmt.Errorf("--zone: %w", err)
		}
		now = now.In(in.Zone)
	}
	if f.start != "" {
		// A start such as "1h ago" would be another one next time, and the same trace would be imported twice.
		if in.Start, err = period.ParseTime(f.start, now.Location()); err != nil {
			return fmt.Errorf("--start: %w", err)
		}
		if !slices.ContainsFunc(in.Columns, exchange.Column.Counted) {
			return fmt.Errorf("--start is for times that count from it; give their unit, like %s",
				"--column started_at=NAME:s")
		}
	}
	in.Dates = exchange.DateOrder(strings.ToLower(f.dates))
	if !slices.Contains([]exchange.DateOrder{"", exchange.DayFirst, exchange.MonthFirst}, in.Dates) {
		return fmt.Errorf("--dates: %q is neither %s nor %s", f.dates, exchange.DayFirst, exchange.MonthFirst)
	}
	return nil
}
