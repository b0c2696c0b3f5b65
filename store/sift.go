package store

import (
	"context"
	"fmt"
	"slices"

	"tacho/internal/search"
	"tacho/store/record"
)

// Sift is [DB.Requests] for tacho's own searches. It leaves out most of the rows that the
// scan does not want, which costs far less than decoding them.
func (db *DB) Sift(ctx context.Context, scan *search.Scan, visit func(*record.Request) error) error {
	p := &pager{db: db, dir: oldestFirst(), visit: visit}
	if scan.NewestFirst {
		p.dir = newestFirst()
	}
	p.sieve = func() (s sieve) {
		s.addNames(&scan.Query)
		s.addContent(&scan.Query)
		s.addWindow(scan.Window)
		return s
	}
	return p.run(ctx, scan.Query.Span, scan.Fields)
}

// A sieve is SQL conditions that every wanted row meets. Others may too: what matches is
// for [record.Query.Matches] alone to say.
type sieve struct {
	// sql has AND before each condition.
	sql  string
	args []any
}

func (s *sieve) add(condition string, args ...any) {
	s.sql += " AND (" + condition + ")"
	s.args = append(s.args, args...)
}

func (s *sieve) addNames(q *record.Query) {
	addUpstream := func(name string) {
		if name != "" {
			// In a set, the name may have a host after it.
			s.add("instr(?, coalesce(upstream, '')) = 1", name)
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
		s.add("user = ?", q.User)
	}
	if model := record.ModelName(q.Model); model != "" {
		s.add("instr(model, ?) OR instr(served_model, ?)", model, model)
	}
	if q.Preset != nil {
		addUpstream(q.Preset.Upstream)
		addClient(q.Preset.Client)
		s.add("coalesce(preset, '') = ?", q.Preset.Header)
	}
}

func (s *sieve) addContent(q *record.Query) {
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
		record.ShowContext:
		s.add("truncated")
	case record.ShowUncapped:
		s.add("cap_state = ?", string(record.CapNone))
	case record.ShowThought:
		s.add("reasoning_tokens > 0")
	case record.ShowLeft, record.ShowWasted:
		s.add("outcome = ?", string(record.ClientLeft))
	case record.ShowFailed:
		s.add("outcome IN (?, ?)", string(record.Rejected), string(record.UpstreamError))
	}
}

func (s *sieve) addWindow(w *search.Window) {
	// In the order of time, the scan's span is the window.
	if w == nil || w.Column == search.ByTime || !slices.Contains(search.Columns(), w.Column) {
		return
	}
	from, upTo := "<=", ">="
	if w.Ascending {
		from, upTo = upTo, from
	}
	if last := w.Last; last != nil && last.Value.Known {
		s.add(fmt.Sprintf("(%s, +started_at) %s (?, ?)", w.Column, upTo), last.Value.V, last.At)
	}
	maybeUnknown := fmt.Sprintf("%s IS NULL OR %[1]s NOT BETWEEN 0 AND %d", w.Column, int64(record.MaxCount))
	switch first := w.First; {
	case first == nil:
	case first.Value.Known:
		s.add(fmt.Sprintf("%s OR (%s, +started_at) %s (?, ?)", maybeUnknown, w.Column, from), first.Value.V, first.At)
	default:
		s.add(maybeUnknown)
		s.add("+started_at "+from+" ?", first.At)
	}
}
