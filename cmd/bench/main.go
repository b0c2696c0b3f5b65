// Bench measures what tacho costs, beside no proxy, nginx and a bare
// httputil.ReverseProxy, interleaved in one run on loopback. It needs Linux, nginx
// and the Go toolchain. docs/performance.md has the method.
//
//	go run ./cmd/bench
//	go run ./cmd/bench -soak 10m
//	go run ./cmd/bench -bulk
//	go run ./cmd/bench -shipping
//	go run ./cmd/bench -conversations
//	go run ./cmd/bench -reports FOLDER -release BINARY
//	go run ./cmd/bench -pages DATABASE
//	go run ./cmd/bench -fleet FOLDER
//	go run ./cmd/bench -traces FOLDER
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"
)

func main() {
	rounds := flag.Int("rounds", 5, "how often each measurement is repeated")
	each := flag.Duration("each", 2*time.Second, "the length of one measurement")
	streams := flag.Int("streams", 5000, "how many streams are held open to measure memory")
	soak := flag.Duration("soak", 0, "instead, run mixed traffic with disconnects through tacho for this long")
	bulk := flag.Bool("bulk", false, "instead, measure the peak memory under a huge upload and large replies")
	shipping := flag.Bool("shipping", false, "instead, measure sending to a central store, beside psql's COPY")
	conversations := flag.Bool("conversations", false, "instead, measure what following conversations costs")
	var reading readBench
	flag.StringVar(&reading.folder, "reports", "", "instead, measure reports, on databases kept in this `folder`")
	flag.StringVar(&reading.release, "release", "", "with -reports, the `binary` of the release to compare with")
	flag.StringVar(&reading.duckdb, "duckdb", "duckdb", "with -reports, DuckDB's `binary`")
	flag.IntVar(&reading.hugeWeek, "requests", 10_000_000, "with -reports or -fleet, how many the peers read")
	var pages pageBench
	flag.Func("pages", "instead, measure each page of the UI on this `database`, which may be repeated", pages.add)
	var fleet fleetBench
	flag.StringVar(&fleet.folder, "fleet", "", "instead, measure a fleet's report, on files kept in this `folder`")
	flag.IntVar(&fleet.hosts, "hosts", 50, "with -fleet, how many hosts share the requests")
	var tracing traceBench
	flag.StringVar(&tracing.folder, "traces", "", "instead, measure forecasts on the runs in this `folder`")
	flag.StringVar(&tracing.limits, "limits", "128,rtx4090=256/41408",
		"with -traces, the servers' limits, as [START OF NAME=]BATCH[/KV TOKENS],…; the last that fits holds")
	role := flag.String("role", "", "internal: be the upstream, or the bare proxy")
	flag.Parse()

	var err error
	switch {
	case *role != "":
		err = play(*role, flag.Args())
	case *conversations:
		err = runConversations(*rounds, *each)
	case *shipping:
		err = runShipping(context.Background(), *rounds, *each)
	case *bulk:
		err = runBulk()
	case tracing.folder != "":
		err = tracing.run(context.Background())
	case len(pages.databases) > 0:
		pages.rounds = *rounds
		err = pages.run()
	case fleet.folder != "":
		fleet.requests = reading.hugeWeek
		fleet.rounds = *rounds
		err = fleet.run(context.Background())
	case reading.folder != "":
		reading.rounds = *rounds
		reading.each = *each
		err = reading.run()
	default:
		err = run(*rounds, *each, *streams, *soak)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A measurement gives one figure for one contender.
type measurement struct {
	name string
	take func(*contender) (float64, error)
	// limit is what tacho must reach, and goal what it aims for. Either may be empty.
	limit, goal string
}

func run(rounds int, each time.Duration, streams int, soak time.Duration) (err error) {
	l, err := newLab(soak == 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	if soak > 0 {
		return l.soak(soak)
	}
	turns := map[*contender]*agents{}
	for _, c := range l.contenders() {
		turns[c] = newAgents()
	}
	out := table.NewWriter()
	out.AppendHeader(table.Row{
		"Median (range)", "direct", "nginx", "ReverseProxy", "tacho", "tacho ÷ nginx", "Limit", "Goal",
	})
	for _, m := range []measurement{
		{
			name:  "CPU per 1 KB request, 32 clients, µs",
			take:  func(c *contender) (float64, error) { return c.cpuPerRequest(each) },
			limit: "3×",
			goal:  "2×",
		},
		{
			name: "CPU per 400 KB prompt, 8 clients, µs",
			take: func(c *contender) (float64, error) { return c.cpuOver(each, turns[c].next) },
		},
		{
			name:  "CPU per chunk at a 10 ms pace, 64 streams, µs",
			take:  func(c *contender) (float64, error) { return c.cpuPerChunk(each) },
			limit: "1.3×",
			goal:  "1×",
		},
		{
			name:  "Added median latency, one client, µs",
			take:  func(c *contender) (float64, error) { return l.addedLatency(c, each) },
			limit: "2.5×",
			goal:  "1.5×",
		},
		{
			name:  fmt.Sprintf("Memory per open stream, %d open, KB", streams),
			take:  func(c *contender) (float64, error) { return l.memoryPerStream(c, streams) },
			limit: "40 KB",
			goal:  "18 KB",
		},
		{
			name: "Requests a second, 32 clients",
			take: func(c *contender) (float64, error) { return c.rate(each) },
		},
	} {
		row, err := l.compare(m, rounds)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		out.AppendRow(row)
	}
	fmt.Println(out.RenderMarkdown())
	return l.reportLosses()
}

// compare takes turns between the contenders, so that a noisy moment hits all.
func (l *lab) compare(m measurement, rounds int) (table.Row, error) {
	fmt.Fprintln(os.Stderr, m.name)
	figures := map[*contender][]float64{}
	var ratios []float64
	for round := range rounds {
		for _, c := range l.contenders() {
			figure, err := m.take(c)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			figures[c] = append(figures[c], figure)
		}
		ratios = append(ratios, figures[l.tacho][round]/figures[l.nginx][round])
	}
	row := table.Row{m.name}
	for _, c := range l.contenders() {
		row = append(row, summary(figures[c], "%.0f"))
	}
	return append(row, summary(ratios, "%.2f"), m.limit, m.goal), nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func summary(values []float64, format string) string {
	if slices.Max(values) == 0 {
		return "–"
	}
	return fmt.Sprintf(format+" ("+format+"–"+format+")", median(values), slices.Min(values), slices.Max(values))
}
