package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"tacho/store/record"
)

// nextShipment returns up to limit unsent requests, and as many other rows.
func (db *DB) nextShipment(ctx context.Context, limit int) (s *Shipment, err error) {
	if err := db.mendOutbox(ctx); err != nil {
		return nil, err
	}
	if err := db.listHistory(ctx, limit); err != nil {
		return nil, err
	}
	s = &Shipment{Path: db.path, readAt: time.Now()}
	if s.Identity, err = db.Identity(ctx); err != nil {
		return nil, err
	}
	var entries int
	err = db.sql.QueryRowContext(ctx, `
		SELECT session, serial, request_row, EXISTS (SELECT 1 FROM outbox_history), entries.*
		FROM outbox_state, (SELECT count(*), coalesce(max(number), 0)
			FROM (SELECT number FROM outbox ORDER BY number LIMIT ?)) AS entries`,
		limit).Scan(&s.After.Session, &s.After.Serial, &s.lastRow, &s.more, &entries, &s.lastEntry)
	if err != nil {
		return nil, db.explain(err)
	}
	waiting, err := db.backlog(ctx)
	if err != nil {
		return nil, err
	}
	s.Requests = make([]record.Request, 0, min(waiting.requests, int64(limit)))
	if err := db.readUnsentRequests(ctx, s, limit); err != nil {
		return nil, err
	}
	s.more = s.more || entries == limit
	if len(s.Requests) == limit {
		// Uptime must not arrive before its requests, or that time would read as idle.
		s.more = true
		s.lastEntry = 0
		s.Unsent = max(waiting.requests-int64(limit), 0)
	}
	if s.lastEntry == 0 {
		return s, nil
	}
	return s, db.readListed(ctx, s)
}

func (db *DB) readUnsentRequests(ctx context.Context, s *Shipment, limit int) error {
	var current record.Request
	var row record.Opt[int64]
	keep := func() error {
		s.Requests = append(s.Requests, current)
		s.lastRow = row.V
		return nil
	}
	return scanFields(ctx, db, append(current.Fields(), record.Field{Name: "rowid", Int: &row}), keep,
		"requests WHERE rowid > ? ORDER BY rowid LIMIT ?", s.lastRow, limit)
}

// readListed reads the rows that the outbox lists up to s.lastEntry.
func (db *DB) readListed(ctx context.Context, s *Shipment) error {
	sources, err := queryColumn[string](ctx, db, "SELECT DISTINCT +source FROM outbox WHERE number <= ?", s.lastEntry)
	for i := 0; err == nil && i < len(sources); i++ {
		err = db.readSource(ctx, s, sources[i])
	}
	return err
}

func (db *DB) readSource(ctx context.Context, s *Shipment, table string) error {
	listed := func(own, inOutbox string) string {
		// The + keeps SQLite from going through all of a long outbox by its other index.
		return fmt.Sprintf("%s WHERE (%s) IN (SELECT %s FROM outbox WHERE +source = '%[1]s' AND number <= %[4]d)",
			table, own, inOutbox, s.lastEntry)
	}
	switch table {
	case "traits":
		return collect(ctx, db, &s.Traits, "traits ORDER BY rowid")
	case "notes":
		return collect(ctx, db, &s.Notes, "notes ORDER BY id")
	case "server_samples":
		return collect(ctx, db, &s.ServerSamples, listed("to_at, upstream", "at, upstream"))
	case "gpu_samples":
		return collect(ctx, db, &s.GPUSamples, listed("to_at, upstream, gpu", "at, upstream, key"))
	case "counters":
		return db.readCounts(ctx, &s.Counts, listed("at, upstream", "at, upstream"))
	case "pruned_unsent":
		return db.readCounts(ctx, &s.Pruned, "(SELECT *, 0 AS other FROM "+listed("at, upstream", "at, upstream")+")")
	case "uptime":
		var row uptimeRow
		return scanFields(ctx, db, row.fields(), func() error {
			s.Runs = append(s.Runs, Run{ID: row.run, Uptime: row.Uptime})
			return nil
		}, listed("upstream, run", "upstream, key"))
	case "sightings":
		return collect(ctx, db, &s.Sightings, listed("key", "key"))
	case "calibrations":
		var result string
		return scanFields(ctx, db, []record.Field{{Name: "result", Text: &result}}, func() error {
			// One that an edit by hand has spoilt must not hold back every other row.
			var c record.Calibration
			if json.Unmarshal([]byte(result), &c) == nil {
				s.Calibrations = append(s.Calibrations, c)
			}
			return nil
		}, listed("id", "key"))
	}
	return fmt.Errorf("database %s: its outbox lists a table %q; `DROP TABLE outbox` starts it afresh", db.path, table)
}

func (db *DB) readCounts(ctx context.Context, into *[]Count, from string) error {
	var row counterRow
	return scanFields(ctx, db, row.fields(), func() error {
		counters := record.Counters{Upstream: row.upstream, Lost: row.lost.V, Other: row.other.V}
		*into = append(*into, Count{Minute: row.at, Counters: counters})
		return nil
	}, from)
}

// acknowledge takes s out of the outbox. If another process has got there first, or this is no
// longer the file that s was read from, it changes nothing: at worst, rows are sent again.
func (db *DB) acknowledge(ctx context.Context, s *Shipment, delivered Mark) error {
	return db.update(ctx, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, `UPDATE outbox_state
			SET session = ?, serial = ?, caught_up_at = iif(?, caught_up_at, ?) WHERE session = ? AND serial = ?`,
			delivered.Session, delivered.Serial, s.more, s.readAt.UnixMicro(), s.After.Session, s.After.Serial)
		if err != nil {
			return err
		}
		if changed, err := result.RowsAffected(); changed == 0 || err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "DELETE FROM outbox WHERE number <= ?", s.lastEntry); err != nil {
			return err
		}
		if len(s.Requests) == 0 {
			return nil
		}
		_, err = tx.ExecContext(ctx, `UPDATE outbox_state SET request_row = ?1, request_id = ?2
			WHERE ?2 = (SELECT id FROM requests WHERE rowid = ?1)`, s.lastRow, s.Requests[len(s.Requests)-1].ID)
		return err
	})
}

// A backlog is what an outbox holds.
type backlog struct {
	// requests counts those that were pruned from among them too, as an exact count would read them all.
	requests int64
	others   bool
	// caughtUpAt is when all that was stored until then was last known to have been sent.
	caughtUpAt                     time.Time
	prunedRequests, prunedReadings int64
}

func (db *DB) backlog(ctx context.Context) (b backlog, err error) {
	var at int64
	err = db.sql.QueryRowContext(ctx, `SELECT
		coalesce((SELECT max(rowid) FROM requests)
			- (SELECT min(rowid) FROM requests WHERE rowid > request_row) + 1, 0),
		EXISTS (SELECT 1 FROM outbox) OR EXISTS (SELECT 1 FROM outbox_history), caught_up_at,
		(SELECT coalesce(sum(lost), 0) FROM pruned_unsent), pruned_readings
		FROM outbox_state`).Scan(&b.requests, &b.others, &at, &b.prunedRequests, &b.prunedReadings)
	b.caughtUpAt = time.UnixMicro(at)
	return b, db.explain(err)
}
