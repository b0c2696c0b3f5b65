package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"
)

// The requests in the weeks that are compared.
const (
	smallWeek   = 200_000
	typicalWeek = 1_000_000
	largeWeek   = 2_000_000
)

// A period holds all of a week's requests.
type period struct{ name, from, to string }

func periods() []period {
	return []period{
		{name: "whole days", from: "2026-03-02T00:00:00Z", to: "2026-03-10T00:00:00Z"},
		{name: "mid-slot", from: weekStart, to: "2026-03-09T13:37:21Z"},
	}
}

// duckQuery gives only a small part of a report.
const duckQuery = `SELECT client, count(*), sum(prompt_tokens), sum(completion_tokens), avg(truncated::INT),
	quantile_disc(latency_ms, [0.5, 0.95, 0.99]), quantile_disc(completion_tokens, [0.5, 0.95, 0.99])
	FROM '%s' GROUP BY ROLLUP (client)`

// A readBench measures reports, and what their rollups cost.
type readBench struct {
	weeks
	duckdb string
	// hugeWeek is the requests in the week that the peers read.
	hugeWeek int
	rounds   int
	each     time.Duration

	lab   *lab
	table table.Writer
}

func (b *readBench) run() (err error) {
	if b.release == "" {
		return errors.New("-reports needs -release, the binary of the release to compare with")
	}
	if err := os.MkdirAll(b.folder, 0o700); err != nil {
		return err
	}
	if b.lab, err = newLab(false); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.lab.close()) }()
	b.tacho = b.lab.binary()
	b.table = table.NewWriter()
	b.table.AppendHeader(table.Row{"", "Measured", "Limit", "Goal"})
	measures := []func() error{b.growth, b.peers, b.forecasting, b.browsing, b.opening, b.recording, b.share}
	for _, measure := range measures {
		if err := measure(); err != nil {
			return err
		}
	}
	fmt.Println(b.table.RenderMarkdown())
	return nil
}

func (b *readBench) row(name, measured, limit, goal string) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", name, measured)
	b.table.AppendRow(table.Row{name, measured, limit, goal})
}

func (b *readBench) ratioRow(name string, of, to costs, limit, goal string) {
	wall, cpu := of.over(to)
	fmt.Fprintf(os.Stderr, "%s ÷ %s\n", of, to)
	b.row(name, fmt.Sprintf("%.1f× in time, %.1f× in CPU", wall, cpu), limit, goal)
}

// addReport runs one, and checks that it counts all of the requests.
func (cs *costs) addReport(tacho, db string, p period, requests int) error {
	return cs.addReportOn(tacho, []string{db}, p, requests)
}

func (cs *costs) addReportOn(tacho string, databases []string, p period, requests int) error {
	args := []string{"report", "--from", p.from, "--to", p.to, "--format", "json"}
	for _, db := range databases {
		args = append(args, "--db", db)
	}
	c, err := costOf(exec.Command(tacho, args...))
	if err != nil {
		return err
	}
	var report struct{ Totals struct{ Requests int } }
	if err := json.Unmarshal(c.output, &report); err != nil {
		return err
	}
	if report.Totals.Requests != requests {
		return fmt.Errorf("the report on %s counts %d requests, not %d", databases, report.Totals.Requests, requests)
	}
	*cs = append(*cs, c)
	return nil
}

func (b *readBench) growth() error {
	smallDB, err := b.rolledUp(smallWeek)
	if err != nil {
		return err
	}
	largeDB, err := b.rolledUp(largeWeek)
	if err != nil {
		return err
	}
	for _, p := range periods() {
		var few, many costs
		for range b.rounds {
			if err := few.addReport(b.tacho, smallDB, p, smallWeek); err != nil {
				return err
			}
			if err := many.addReport(b.tacho, largeDB, p, largeWeek); err != nil {
				return err
			}
		}
		b.ratioRow("A report on 2M requests ÷ on 200k, "+p.name, many, few, "2×", "1.2×")
	}
	return nil
}

// peers runs the release only once, as it takes minutes.
func (b *readBench) peers() error {
	db, dbErr := b.rolledUp(b.hugeWeek)
	releaseDB, releaseErr := b.ofRelease(b.hugeWeek)
	parquet, parquetErr := b.parquet(b.hugeWeek)
	if err := errors.Join(dbErr, releaseErr, parquetErr); err != nil {
		return err
	}
	var release costs
	if err := release.addReport(b.release, releaseDB, periods()[1], b.hugeWeek); err != nil {
		return err
	}
	query := fmt.Sprintf(duckQuery, strings.ReplaceAll(parquet, "'", "''"))
	for _, p := range periods() {
		var ours, duck costs
		for range b.rounds {
			if err := ours.addReport(b.tacho, db, p, b.hugeWeek); err != nil {
				return err
			}
			c, err := costOf(exec.Command(b.duckdb, "-csv", "-c", query))
			if err != nil {
				return err
			}
			duck = append(duck, c)
		}
		on := fmt.Sprintf("%gM, %s", float64(b.hugeWeek)/1e6, p.name)
		b.ratioRow("The release ÷ tacho on "+on, release, ours, "50×", "200×")
		b.ratioRow("DuckDB ÷ tacho on "+on, duck, ours, "1×", "5×")
		b.row("Peak memory of the report on "+on, fmt.Sprintf("%.0f MB", ours.peakMB()), "150 MB", "60 MB")
	}
	return nil
}

// forecasting runs the release only once, as peers does.
func (b *readBench) forecasting() error {
	db, dbErr := b.rolledUp(typicalWeek)
	releaseDB, releaseErr := b.ofRelease(typicalWeek)
	if err := errors.Join(dbErr, releaseErr); err != nil {
		return err
	}
	p := periods()[1]
	var release, ours costs
	if err := release.addReport(b.release, releaseDB, p, typicalWeek); err != nil {
		return err
	}
	for range b.rounds {
		forecast := exec.Command(b.tacho, "forecast", "--db", db, "--from", p.from, "--to", p.to, "--format", "json")
		c, err := costOf(forecast)
		if err != nil {
			return err
		}
		if !bytes.Contains(c.output, []byte(`"overloaded"`)) {
			return fmt.Errorf("the forecast of %s replayed no scenario", db)
		}
		ours = append(ours, c)
	}
	b.ratioRow("A forecast of 1M requests ÷ the release's report", ours, release, "2×", "–")
	b.row("Peak memory of that forecast", fmt.Sprintf("%.0f MB", ours.peakMB()), "300 MB", "–")
	return nil
}

// browsing opens pages and lists under several filters, one after another.
func (b *readBench) browsing() error {
	db, err := b.rolledUp(b.hugeWeek)
	if err != nil {
		return err
	}
	ui := browser(b.tacho, db)
	defer ui.stop()
	if err := ui.start(); err != nil {
		return err
	}
	p := periods()[1]
	span := url.Values{"from": {p.from}, "to": {p.to}}.Encode()
	for _, page := range []string{
		"/?", "/?client=client-0&", "/?client=client-49&", "/?model=model-1&",
		"/requests?", "/requests?show=cut&", "/requests?client=client-49&show=failed&", "/api/requests?model=model-2&",
	} {
		began := time.Now()
		if err := visit("http://" + ui.addr + page + span); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "%s took %.2f s\n", page, time.Since(began).Seconds())
	}
	peak, err := ui.peakMB()
	b.row("Peak memory of the UI while filtering it", fmt.Sprintf("%.0f MB", peak), "150 MB", "60 MB")
	return err
}

// opening gives the slowest page. -pages has them all.
func (b *readBench) opening() error {
	db, err := b.rolledUp(b.hugeWeek)
	if err != nil {
		return err
	}
	pages := pageBench{databases: []string{db}, rounds: b.rounds, tacho: b.tacho}
	timings, err := pages.measure()
	if err != nil {
		return err
	}
	byRatio := func(a, b pageTiming) int { return cmp.Compare(median(a.ratios), median(b.ratios)) }
	slowest := slices.MaxFunc(timings, byRatio)
	b.row("The slowest page from cold ÷ the report", summary(slowest.ratios, "%.1f×")+", "+slowest.path, "2×", "1×")
	return nil
}

func visit(address string) error {
	resp, err := http.Get(address)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: status %d", address, resp.StatusCode)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// recording adds up serving, with its triggers, and rolling up, which comes an hour later.
func (b *readBench) recording() error {
	db := filepath.Join(b.lab.folder, "rolling.db")
	if err := b.copyTo(db, typicalWeek); err != nil {
		return err
	}
	rolling, err := costOf(importNothing(b.tacho, db))
	if err != nil {
		return err
	}
	rollingEach := float64(rolling.cpu.Microseconds()) / typicalWeek

	release := b.lab.serving("the release", b.release, filepath.Join(b.lab.folder, "release.db"))
	defer release.stop()
	if err := release.start(); err != nil {
		return err
	}
	var changes []float64
	for range b.rounds {
		before, beforeErr := release.cpuPerRequest(b.each)
		now, nowErr := b.lab.tacho.cpuPerRequest(b.each)
		if err := errors.Join(beforeErr, nowErr); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "%.0f µs, and %.0f to roll up; the release %.0f\n", now, rollingEach, before)
		changes = append(changes, 100*((now+rollingEach)/before-1))
	}
	b.row("CPU per recorded request, against the release", summary(changes, "%+.0f%%"), "+10%", "+3%")
	return nil
}

func (b *readBench) share() error {
	db, err := b.rolledUp(typicalWeek)
	if err != nil {
		return err
	}
	const query = "SELECT 100.0 * sum(pgsize * (name GLOB 'rollups*')) / sum(pgsize) FROM dbstat"
	c, err := costOf(exec.Command("sqlite3", db, query))
	if err != nil {
		return err
	}
	percent, err := strconv.ParseFloat(strings.TrimSpace(string(c.output)), 64)
	b.row("Rollups' share of the file, at 1M a week", fmt.Sprintf("%.1f%%", percent), "15%", "5%")
	return err
}
