// Package sieve turns a search into SQL conditions on the table of requests.
package sieve

import (
	"fmt"
	"slices"
	"time"

	"tacho/internal/search"
	"tacho/store/record"
)

// A Dialect is a database's SQL.
type Dialect int

// The dialects.
const (
	SQLite Dialect = iota
	PostgreSQL
)

// find is the function that gives the place of one text in another, from 1.
func (d Dialect) find() string {
	if d == SQLite {
		return "instr"
	}
	return "strpos"
}

// start is a request's, in a form that the planner will not take for a bound of its index scan.
func (d Dialect) start() string {
	if d == SQLite {
		return "+started_at"
	}
	return "coalesce(started_at)"
}

func (d Dialect) moment(micros int64) any {
	if d == SQLite {
		return micros
	}
	return time.UnixMicro(micros)
}

// A Sieve is conditions that every wanted row meets. Others may too: what matches is
// for [record.Query.Matches] alone to say. The zero Sieve passes every row.
type Sieve struct {
	// SQL has AND before each condition, and a ? for each of Args.
	SQL  string
	Args []any

	dialect Dialect
}

// Of returns the sieve of a scan, with its window as it is now. It leaves the span to the caller.
func Of(scan *search.Scan, dialect Dialect) Sieve {
	s := Sieve{dialect: dialect}
	s.addNames(&scan.Query)
	s.addContent(&scan.Query)
	s.addWindow(scan.Window)
	return s
}

func (s *Sieve) add(condition string, args ...any) {
	s.SQL += " AND (" + condition + ")"
	s.Args = append(s.Args, args...)
}

func (s *Sieve) addNames(q *record.Query) {
	addUpstream := func(name string) {
		if name != "" {
			// In a set, the name may have a host after it.
			s.add(s.dialect.find()+"(?, coalesce(upstream, '')) = 1", name)
		}
	}
	addClient := func(name string) {
		if name != "" {
			// A client that gave no name may get any from the rules.
			s.add("coalesce(client, '') IN (?, '')", name)
		}
	}
	addUpstream(q.Upstream)
	addClient(q.Client)
	if q.User != "" {
		s.add(`"user" = ?`, q.User)
	}
	if model := record.ModelName(q.Model); model != "" {
		s.add(fmt.Sprintf("%s(model, ?) > 0 OR %[1]s(served_model, ?) > 0", s.dialect.find()), model, model)
	}
	if q.Preset != nil {
		addUpstream(q.Preset.Upstream)
		addClient(q.Preset.Client)
		s.add("coalesce(preset, '') = ?", q.Preset.Header)
	}
}

func (s *Sieve) addContent(q *record.Query) {
	if q.MinTokens > 0 {
		s.add("completion_tokens >= ?", q.MinTokens)
	}
	if q.Conversation != "" {
		s.add("conversation = ?", q.Conversation)
	}
	if q.Combination != nil {
		s.add("coalesce(system_prompt, '') = ?", q.Combination.SystemPrompt)
	}
	switch q.Show {
	case record.ShowCut, record.ShowCutByCap, record.ShowCutAlone, record.ShowNoAnswer, record.ShowCutWhileThinking,
		record.ShowContext, record.ShowDeliberate:
		s.add("truncated")
	case record.ShowUncapped:
		s.add("cap_state = ?", string(record.CapNone))
	case record.ShowThought:
		s.add("reasoning_tokens > 0")
	case record.ShowLeft, record.ShowWasted:
		s.add("outcome = ?", string(record.ClientLeft))
	case record.ShowShutdown:
		s.add("outcome = ?", string(record.Shutdown))
	case record.ShowConversing:
		s.add("conversation IS NOT NULL")
	case record.ShowFailed:
		s.add("outcome IN (?, ?)", string(record.Rejected), string(record.UpstreamError))
	}
}

func (s *Sieve) addWindow(w *search.Window) {
	// In the order of time, the scan's span is the window.
	if w == nil || w.Column == search.ByTime || !slices.Contains(search.Columns(), w.Column) {
		return
	}
	from, upTo := "<=", ">="
	if w.Ascending {
		from, upTo = upTo, from
	}
	start := s.dialect.start()
	beside := func(comparison string) string {
		return fmt.Sprintf("(%s, %s) %s (CAST(? AS double precision), ?)", w.Column, start, comparison)
	}
	if last := w.Last; last != nil && last.Value.Known {
		s.add(beside(upTo), last.Value.V, s.dialect.moment(last.At))
	}
	maybeUnknown := fmt.Sprintf("%s IS NULL OR %[1]s NOT BETWEEN 0 AND %d", w.Column, int64(record.MaxCount))
	switch first := w.First; {
	case first == nil:
	case first.Value.Known:
		s.add(maybeUnknown+" OR "+beside(from), first.Value.V, s.dialect.moment(first.At))
	default:
		s.add(maybeUnknown)
		s.add(start+" "+from+" ?", s.dialect.moment(first.At))
	}
}
