// Package view lays a report out as sections of sentences, tables and charts,
// and writes them in each format. The formats and the web UI share the one
// layout, so they cannot disagree about a figure.
package view

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Section is a heading and what stands under it. Its strings are plain text,
// and may hold users' names: each format escapes them.
type Section struct {
	Title string
	// Class chooses its look in HTML.
	Class  string
	Blocks []Block
}

// A Block holds one of its fields.
type Block struct {
	Text  string
	Facts []Fact
	Items []Item
	// Folded are more items, which HTML shows on request and other formats only count.
	Folded []Item
	// More is the number of items left out.
	More  int
	Table *Table
	Chart *Chart
}

// A Fact is a labelled figure.
type Fact struct {
	Label, Value, Detail string
	// Before is the figure for the period before.
	Before string
	// Gauges draw shares side by side, in HTML.
	Gauges []Gauge
	// Requests selects the requests behind the figure.
	Requests url.Values
}

// A Gauge is a share, drawn as a bar.
type Gauge struct{ Label, Width string }

func (f *Fact) gauge(label string, share report.Figure) {
	if share.Known {
		f.Gauges = append(f.Gauges, Gauge{Label: label, Width: unit.Percent(record.Some(min(share.V, 1)))})
	}
}

// was follows the value, in a format without a place for Before.
func (f Fact) was() string { return when(f.Before != "", "(was "+f.Before+")") }

// sentence is all that follows the value, in such a format.
func (f Fact) sentence() string { return join(" ", f.was(), f.Detail) }

// An Item is an entry in a list.
type Item struct {
	// Tag is a word that classes it, such as a finding's severity.
	Tag  string
	Text string
	// Code is a finding's kind, by which settings name it.
	Code     string
	Requests url.Values
}

// A Table has a name in each of its first Names columns, and figures in the rest.
type Table struct {
	Head  []string
	Names int
	Rows  [][]Cell
	// More is the number of rows left out.
	More int
}

// A Cell is a name or a figure.
type Cell struct {
	Text string
	// Bar draws the figure, for a format that has no charts.
	Bar string
	// Fill is the width of a small gauge beside the figure, in HTML.
	Fill string
	// Preset is the id of the preset that the cell names.
	Preset   string
	Requests url.Values
}

// command matches a command in a sentence, which formats set as code.
var command = regexp.MustCompile("`(tacho [a-z0-9_ :/.-]+)`")

// maxRows keeps a table readable whatever the number of clients. The JSON has all.
const maxRows = 12

// Sections returns the whole report, verdict first.
func Sections(r *report.Report) []Section {
	if r.Totals.Requests == 0 {
		// Empty has shown the filter's gaps.
		gaps := slices.DeleteFunc(slices.Clone(r.NotMeasured), func(g report.Gap) bool {
			return g.Kind == unmatchedFilter
		})
		return present(slices.Concat(headline(r), Calibrations(r), []Section{Hosts(r), Notes(r), gapList(gaps)})...)
	}
	sections := append(headline(r), Hosts(r), Incidents(r), Comparisons(r), Who(r), Prefixes(r), Cost(r))
	sections = append(sections, Presets(r, maxRows), Lengths(r, 2), Breaker(r, 4), Latency(r), Thinking(r))
	for i := range r.Utilization[:min(len(r.Utilization), maxRows)] {
		sections = append(sections, Hardware(r, &r.Utilization[i]), OverTime(r, &r.Utilization[i]))
	}
	return present(append(sections, WhatIf(r, false), Environment(r), Notes(r), NotMeasured(r))...)
}

// filtersRequests reports whether a filter leaves out some of an upstream's traffic.
func filtersRequests(r *report.Report) bool {
	return r.Filter.Client != "" || r.Filter.User != "" || r.Filter.Model != "" || r.Filter.Conversation != ""
}

func headline(r *report.Report) []Section {
	switch {
	case r.Totals.Requests > 0:
		return []Section{Verdict(r), Findings(r, "")}
	case len(r.Findings) > 0: // as when all traffic went around tacho
		return []Section{Empty(r), Findings(r, "")}
	}
	return []Section{Empty(r)}
}

// textual leaves out the charts, and sections that only draw. It puts in words what HTML folds or links to.
func textual(sections []Section) (out []Section) {
	for _, s := range sections {
		s.Blocks = slices.DeleteFunc(slices.Clone(s.Blocks), func(b Block) bool { return b.Chart != nil })
		for i, b := range s.Blocks {
			if more := b.More + len(b.Folded); more > 0 {
				s.Blocks[i] = Block{Text: moreText(more)}
			}
		}
		s.text(manualPointer(s))
		if s.Class != "charts" {
			out = append(out, s)
		}
	}
	return out
}

func present(sections ...Section) (out []Section) {
	for _, s := range sections {
		if len(s.Blocks) > 0 {
			out = append(out, s)
		}
	}
	return out
}

func (s *Section) text(text string) {
	if text != "" {
		s.Blocks = append(s.Blocks, Block{Text: text})
	}
}

func (s *Section) more(n int) {
	if n > 0 {
		s.Blocks = append(s.Blocks, Block{More: n})
	}
}

func (s *Section) facts(facts []Fact) {
	if len(facts) > 0 {
		s.Blocks = append(s.Blocks, Block{Facts: facts})
	}
}

func (s *Section) items(items []Item) {
	if len(items) > 0 {
		s.Blocks = append(s.Blocks, Block{Items: items})
	}
}

// unknownName keeps a row from having no name at all.
const unknownName = "(unknown)"

// table adds the first limit rows of t, if it has any.
func (s *Section) table(t *Table, limit int) {
	if len(t.Rows) > limit {
		t.More = len(t.Rows) - limit
		t.Rows = t.Rows[:limit]
	}
	for _, row := range t.Rows {
		if t.Names > 0 && strings.TrimSpace(row[0].Text) == "" {
			row[0].Text = unknownName
		}
	}
	if len(t.Rows) > 0 {
		s.Blocks = append(s.Blocks, Block{Table: t})
	}
}

// row adds a row, and returns it so that cells can be given links.
func (t *Table) row(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	t.Rows = append(t.Rows, cells)
	return cells
}

// MoreText says how many rows were left out.
func (t *Table) MoreText() string { return moreText(t.More) }

func moreText(n int) string {
	return when(n > 0, "… and "+unit.Count(int64(n))+" more; --format json has them all.")
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

// requestsWith builds a selection of requests from keys and values.
func requestsWith(pairs ...string) url.Values {
	v := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		v.Set(pairs[i], pairs[i+1])
	}
	return v
}

// some names a few, and counts the rest.
func some(names []string) string {
	const shown = 3
	if len(names) > shown {
		names = append(names[:shown-1:shown-1], fmt.Sprint(len(names)-shown+1, " more"))
	}
	return english.WordSeries(names, "and")
}
