package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"

	week "tacho/report/period"
	"tacho/store"
	"tacho/store/record"
)

// A pageBench sets each page of the UI against `tacho report`, for the last week of any databases. Each page
// is the first that a new `tacho ui` is asked for, so nothing is cached but the files.
type pageBench struct {
	databases []string
	rounds    int
	tacho     string
}

// A pageTiming has a figure for each round.
type pageTiming struct {
	path            string
	query           url.Values
	seconds, ratios []float64
}

func (b *pageBench) add(database string) error {
	b.databases = append(b.databases, database)
	return nil
}

func (b *pageBench) run() (err error) {
	l, err := newLab(false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	b.tacho = l.binary()
	timings, err := b.measure()
	if err != nil {
		return err
	}
	out := table.NewWriter()
	out.AppendHeader(table.Row{"From cold, median (range)", "Seconds", "÷ the report; the limit is 2"})
	for _, t := range timings {
		out.AppendRow(table.Row{t.path, summary(t.seconds, "%.2f"), summary(t.ratios, "%.2f")})
	}
	fmt.Println(out.RenderMarkdown())
	return nil
}

func (b *pageBench) measure() ([]pageTiming, error) {
	found, err := b.survey()
	if err != nil {
		return nil, err
	}
	first, err := b.report(found.span)
	if err != nil {
		return nil, err
	}
	timings, err := found.pages(first.output)
	if err != nil {
		return nil, err
	}
	for range b.rounds {
		for i := range timings {
			t := &timings[i]
			// Each page has a report of its own beside it, so that a noisy moment hits both.
			report, err := b.report(found.span)
			if err != nil {
				return nil, err
			}
			took, err := b.open(t)
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(os.Stderr, "%s took %.2f s, and the report %.2f\n", t.path, took.Seconds(), report.wall.Seconds())
			t.seconds = append(t.seconds, took.Seconds())
			t.ratios = append(t.ratios, took.Seconds()/report.wall.Seconds())
		}
	}
	return timings, nil
}

func (b *pageBench) report(span record.Span) (cost, error) {
	args := []string{"report", "--format", "json", "--from", stamp(span.From), "--to", stamp(span.To)}
	return costOf(exec.Command(b.tacho, append(args, databaseFlags(b.databases)...)...))
}

func (b *pageBench) open(t *pageTiming) (time.Duration, error) {
	ui := browser(b.tacho, b.databases...)
	defer ui.stop()
	if err := ui.start(); err != nil {
		return 0, err
	}
	began := time.Now()
	err := visit("http://" + ui.addr + t.path + "?" + t.query.Encode())
	return time.Since(began), err
}

func browser(tacho string, databases ...string) *contender {
	return &contender{name: "tacho ui", command: func(addr string) *exec.Cmd {
		return exec.Command(tacho, append([]string{"ui", "--ui-listen", addr}, databaseFlags(databases)...)...)
	}}
}

func databaseFlags(databases []string) (flags []string) {
	for _, db := range databases {
		flags = append(flags, "--db", db)
	}
	return flags
}

func stamp(t time.Time) string { return t.Format(time.RFC3339Nano) }

// A survey is what the pages need to have something to show.
type survey struct {
	// span is the week up to the last request.
	span record.Span
	// request and conversation are among the last. conversation is empty if none was found.
	request, conversation string
}

func (b *pageBench) survey() (found survey, _ error) {
	const mostSearched = 10_000
	ctx := context.Background()
	db, err := store.OpenSet(ctx, b.databases...)
	if err != nil {
		return found, err
	}
	defer db.Close()
	errEnough := errors.New("enough")
	var searched int
	err = db.Latest(ctx, record.AllTime(), func(r *record.Request) error {
		if searched == 0 {
			end := r.StartedAt.Add(time.Second)
			found.span = record.Span{From: end.Add(-week.Week), To: end}
			found.request = r.ID
		}
		searched++
		found.conversation = r.Conversation
		if found.conversation != "" || searched == mostSearched {
			return errEnough
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errEnough):
		return found, err
	case searched == 0:
		return found, errors.New("-pages needs a database with requests")
	}
	return found, nil
}

// pages takes the report's JSON, for a preset.
func (s survey) pages(reportJSON []byte) ([]pageTiming, error) {
	var report struct{ Presets []struct{ ID string } }
	if err := json.Unmarshal(reportJSON, &report); err != nil {
		return nil, err
	}
	var timings []pageTiming
	add := func(path string, pairs ...string) {
		query := url.Values{"from": {stamp(s.span.From)}, "to": {stamp(s.span.To)}}
		for i := 0; i < len(pairs); i += 2 {
			query.Set(pairs[i], pairs[i+1])
		}
		timings = append(timings, pageTiming{path: path, query: query})
	}
	for _, path := range []string{"/", "/capacity", "/who", "/presets", "/requests", "/hosts"} {
		add(path)
	}
	// Without a moment the page would have nothing to compare.
	add("/changes", "at", stamp(s.span.From.Add(s.span.Duration()/2)))
	add("/request", "id", s.request)
	if len(report.Presets) > 0 {
		add("/preset", "id", report.Presets[0].ID)
	}
	if s.conversation == "" {
		fmt.Fprintln(os.Stderr, "None of the last requests is in a conversation, so /conversation shows none.")
		add("/conversation")
	} else {
		add("/conversation", "id", s.conversation)
	}
	return timings, nil
}
