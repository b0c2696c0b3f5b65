package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// A mapping is the dialect in which each key is under its own name, or under one that the user gave.
type mapping struct {
	*reading
	// foreign is set if the user named a column. The file is then another program's, with people and keys in the clear.
	foreign bool
	// columns are by the [plainKey] of their source.
	columns map[string][]Column
	// needsID and needsLatency are unset where the file has no such column.
	needsID, needsLatency bool

	// These are of the row that is being read.
	ended, firstToken time.Time
	hasOutcome        bool
}

func (rd *reading) newMapping(first *row) (*mapping, error) {
	m := &mapping{reading: rd, foreign: len(rd.Columns) > 0, columns: map[string][]Column{}}
	for _, c := range rd.Columns {
		if c.Source != "" {
			m.columns[plainKey(c.Source)] = append(m.columns[plainKey(c.Source)], c)
		}
	}
	own := []string{endedAt, firstTokenAt}
	if !m.foreign && !first.table {
		// A line's keys are a record's alone.
		own = nil
	}
	for key := range rd.fields {
		own = append(own, key)
	}
	for _, key := range own {
		if _, named := rd.named(key); !named && m.columns[key] == nil {
			m.columns[key] = []Column{{Key: key}}
		}
	}
	has := func(key string) bool {
		source := rd.sourceOf(key)
		reads := slices.ContainsFunc(m.columns[source], func(c Column) bool { return c.Key == key })
		return reads && first.index(source) >= 0
	}
	_, namesID := rd.named("id")
	m.needsID = !m.foreign && !first.table || has("id") && (namesID || !m.foreign)
	m.needsLatency = !m.foreign && !first.table || has("latency_ms") || has("started_at") && has(endedAt)
	return m, m.checkHeader(first, has)
}

// checkHeader refuses at once what would be wrong with every row.
func (m *mapping) checkHeader(first *row, has func(key string) bool) error {
	timed := has("started_at") || has(endedAt) && has("latency_ms")
	for _, c := range m.Columns {
		if c.Source != "" && !has(c.Key) && (first.table || !timed) {
			return m.askForColumns(first, fmt.Sprintf("it has no column %q", c.Source))
		}
		if err := c.checkUnit(); err != nil {
			return err
		}
	}
	for i, key := range first.keys {
		if first.table && m.columns[plainKey(key)] != nil && first.index(plainKey(key)) != i {
			return fmt.Errorf("it has two columns named %q; rename or remove one", key)
		}
	}
	switch {
	case !timed && (first.table || m.foreign || !has("id") && !has("latency_ms")):
		return m.askForColumns(first, "nothing in it is named started_at")
	case timed && !m.needsLatency && (!has("prompt_tokens") || !has("completion_tokens")):
		return m.askForColumns(first, "it needs latency_ms, or else prompt_tokens and completion_tokens")
	}
	return nil
}

// maxUnknown is how many skipped keys are named.
const maxUnknown = 10

func (m *mapping) read(w *row, r *record.Request) error {
	m.ended = time.Time{}
	m.firstToken = time.Time{}
	m.hasOutcome = false
	for i, key := range w.keys {
		columns, known := m.columns[key]
		if !known {
			columns, known = m.columns[plainKey(key)]
		}
		if !known && key != "" && len(m.Unknown) < maxUnknown {
			m.Unknown[record.Name(key)] = true
		}
		for _, c := range columns {
			v := value{Result: w.values[i], loose: w.cells || m.foreign, unit: c.Unit}
			if err := m.readValue(c, v, w.table, r); err != nil {
				return m.blame(c, err)
			}
		}
	}
	if r.ID == "" && m.needsID {
		return errors.New("id is missing or null; give one, or add --column id= to have ids made from the rows")
	}
	m.derive(r)
	return nil
}

func (m *mapping) blame(c Column, err error) error {
	switch {
	case c.Source != "":
		return fmt.Errorf("%s (%s) %w", c.Source, c.Key, err)
	case m.foreign && !isMoment(c.Key):
		return fmt.Errorf("%s %w. --column %[1]s= leaves it out", c.Key, err)
	}
	return fmt.Errorf("%s %w", c.Key, err)
}

func (m *mapping) readValue(c Column, v value, inTable bool, r *record.Request) (err error) {
	m.hasOutcome = m.hasOutcome || c.Key == "outcome"
	switch {
	case v.Type == gjson.Null:
	case c.Key == "started_at":
		r.StartedAt, err = m.moment(v)
	case c.Key == endedAt:
		m.ended, err = m.moment(v)
	case c.Key == firstTokenAt:
		m.firstToken, err = m.moment(v)
	case c.Key == "id" && !m.needsID && onlyDigits.MatchString(v.String()):
		// Another program's row number starts again in its next file.
	case v.loose && isOpaque(c.Key) && scientific.MatchString(v.Str):
		return fmt.Errorf("%w, or leave it out with --column %s=", lostDigits(v.Str), c.Key)
	case isSecret(c.Key) && m.inTheClear(c, v.String(), inTable):
		m.setSecret(c.Key, v.String(), r)
	case m.foreign && (c.Key == "status" || c.Key == "outcome") && outcomeNamed(v.Str) != "":
		r.Outcome = outcomeNamed(v.Str)
	default:
		return m.set(m.fields[c.Key], v)
	}
	return err
}

// isOpaque holds for the keys whose digits a spreadsheet may take for a number.
func isOpaque(key string) bool { return key == "id" || key == "conversation" || isSecret(key) }

// moment takes a workload's times for UTC, as nothing depends on its hour of the day.
func (m *mapping) moment(v value) (time.Time, error) {
	if m.Notes.AssumedUTC {
		return m.timeOf(v, time.UTC)
	}
	at, err := m.timeOf(v, nil)
	if errors.Is(err, errNoZone) && !m.needsLatency {
		m.Notes.AssumedUTC = true
		return at, nil
	}
	return at, err
}

func (m *mapping) derive(r *record.Request) {
	switch {
	case m.ended.IsZero():
	case r.StartedAt.IsZero() && r.LatencyMS.Known:
		r.StartedAt = startOf(m.ended, r.LatencyMS)
	case !r.StartedAt.IsZero():
		r.LatencyMS = r.LatencyMS.Or(record.Millis(m.ended.Sub(r.StartedAt)))
	}
	if !m.firstToken.Before(r.StartedAt) && !m.firstToken.IsZero() {
		r.TTFTMS = r.TTFTMS.Or(record.Millis(m.firstToken.Sub(r.StartedAt)))
	}
	if !r.LatencyMS.Known && (!m.needsLatency || m.foreign || r.Unmeasured == record.NoTiming) {
		r.SetUntimed()
	}
	// An export's null outcome stays null.
	if m.foreign || !m.hasOutcome {
		r.Outcome = cmp.Or(r.Outcome, outcomeOf(r.Status))
	}
}
