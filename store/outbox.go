package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"math"
	"strings"
	"time"
)

// The outbox knows which rows a central store still lacks. It lives in the file that it
// speaks of, so a backup of the one is a backup of the other. Like the rollups it is no part
// of the format: it exists only while the file is being sent, and starting it afresh costs
// nothing but sending everything again.
//
// Requests are only ever added, so a cursor does for them, and storing one costs nothing more.
// All other rows come late or change in place. Triggers list those, whichever program writes.

// A trackedTable's rows are listed in the outbox by up to three of their columns. With none,
// any change sends the whole table.
type trackedTable struct {
	name              string
	at, upstream, key string
	// sampled tables are too long to list at once, and their pruned rows are counted.
	sampled bool
}

func trackedTables() []trackedTable {
	return []trackedTable{
		{name: "traits"},
		{name: "notes"},
		{name: "calibrations", key: "id"},
		{name: "uptime", upstream: "upstream", key: "run"},
		{name: "sightings", key: "key"},
		{name: "pruned_unsent", at: "at", upstream: "upstream"},
		{name: "counters", at: "at", upstream: "upstream"},
		{name: "server_samples", at: "to_at", upstream: "upstream", sampled: true},
		{name: "gpu_samples", at: "to_at", upstream: "upstream", key: "gpu", sampled: true},
	}
}

// entry is the outbox's source, at, upstream and key for a row, whose columns follow prefix.
func (t trackedTable) entry(prefix string) string {
	column := func(name, absent string) string {
		if name == "" {
			return absent
		}
		return prefix + name
	}
	return fmt.Sprintf("'%s', %s, %s, %s", t.name, column(t.at, "0"), column(t.upstream, "''"), column(t.key, "''"))
}

// list is the statement that puts the table's rows in the outbox. A WHERE may follow.
func (t trackedTable) list() string {
	return fmt.Sprintf("INSERT OR IGNORE INTO outbox (source, at, upstream, key) SELECT %s FROM %s",
		t.entry(""), t.name)
}

func (t trackedTable) triggers() []schemaObject {
	isEntry := func(row string) string { return "(source, at, upstream, key) = (" + t.entry(row) + ")" }
	// A new number tells this change from one that is on its way. REPLACE would not do: within
	// a trigger, the outer statement decides about conflicts.
	list := fmt.Sprintf(`BEGIN DELETE FROM outbox WHERE %s;
		INSERT INTO outbox (source, at, upstream, key) VALUES (%s); END`, isEntry("NEW."), t.entry("NEW."))
	triggers := []schemaObject{
		outboxTrigger(t.name+"_insert", "AFTER INSERT ON "+t.name+" "+list),
		outboxTrigger(t.name+"_update", "AFTER UPDATE ON "+t.name+" "+list),
	}
	if t.upstream == "" && t.key == "" {
		return triggers
	}
	var count string
	if t.sampled {
		count = fmt.Sprintf(`UPDATE outbox_state SET pruned_readings = pruned_readings + 1
			WHERE OLD.to_at > (SELECT listed_to FROM outbox_history WHERE source = '%s')
			OR EXISTS (SELECT 1 FROM outbox WHERE %s);`, t.name, isEntry("OLD."))
	}
	unlist := fmt.Sprintf("AFTER DELETE ON %s BEGIN %s DELETE FROM outbox WHERE %s; END",
		t.name, count, isEntry("OLD."))
	return append(triggers, outboxTrigger(t.name+"_delete", unlist))
}

func outboxTrigger(name, definition string) schemaObject {
	name = "outbox_" + name
	return schemaObject{kind: "trigger", name: name, sql: "CREATE TRIGGER " + name + " " + definition}
}

// prunedUnsentSchema outlasts the outbox, as sending again cannot bring those requests back.
const prunedUnsentSchema = `CREATE TABLE IF NOT EXISTS pruned_unsent (
    at       INTEGER NOT NULL, -- the minute in which they started
    upstream TEXT NOT NULL,
    lost     INTEGER NOT NULL,
    PRIMARY KEY (at, upstream)
) WITHOUT ROWID`

func outboxSchema() []schemaObject {
	objects := []schemaObject{
		{kind: "table", name: "outbox", sql: `CREATE TABLE outbox (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    source   TEXT NOT NULL,
    at       INTEGER NOT NULL,
    upstream TEXT NOT NULL,
    key      TEXT NOT NULL,
    UNIQUE (source, at, upstream, key)
)`},
		{kind: "table", name: "outbox_state", sql: `CREATE TABLE outbox_state (
    session         TEXT NOT NULL, -- with serial, the Mark of the last shipment
    serial          INTEGER NOT NULL,
    request_row     INTEGER NOT NULL, -- the last request that was sent, or 0
    request_id      TEXT,
    caught_up_at    INTEGER NOT NULL,
    pruned_readings INTEGER NOT NULL
)`},
		{kind: "table", name: "outbox_history", sql: `CREATE TABLE outbox_history (
    source    TEXT NOT NULL, -- a table whose later samples have yet to be listed
    listed_to INTEGER NOT NULL
)`},
		// SQLite gives a new row the number after the highest, so the cursor must not stay on one that has gone.
		outboxTrigger("requests_delete", `AFTER DELETE ON requests
			WHEN OLD.rowid >= (SELECT request_row FROM outbox_state) BEGIN
			INSERT INTO pruned_unsent (at, upstream, lost)
				SELECT OLD.started_at / 60000000 * 60000000, coalesce(OLD.upstream, 'default'), 1
				FROM outbox_state WHERE OLD.rowid > request_row ON CONFLICT DO UPDATE SET lost = lost + 1;
			UPDATE outbox_state SET (request_row, request_id) =
				(SELECT coalesce(max(rowid), 0), id FROM requests WHERE rowid < OLD.rowid)
				WHERE request_row = OLD.rowid; END`),
	}
	for _, table := range trackedTables() {
		objects = append(objects, table.triggers()...)
	}
	return objects
}

// findOutbox returns what the file has of one. All of it may be dropped, and a user's own table may
// have so plain a name, so that one is known by its columns.
func findOutbox(ctx context.Context, from querier) ([]schemaObject, error) {
	return findSchema(ctx, from, `type = 'table' AND name IN ('outbox_state', 'outbox_history')
		OR type = 'table' AND name = 'outbox' AND sql GLOB '*UNIQUE (source, at, upstream, key)*'
		OR type = 'trigger' AND name GLOB 'outbox_*'`)
}

// mendOutbox starts it afresh, unless it is whole and its cursor is on the request that it was
// left on. VACUUM may renumber rows.
func (db *DB) mendOutbox(ctx context.Context) error {
	found, err := findOutbox(ctx, db.sql)
	if err != nil {
		return db.explain(err)
	}
	if !containsAll(found, outboxSchema()) {
		return db.restartOutbox(ctx)
	}
	var sound bool
	err = db.sql.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM outbox_state
		WHERE request_id IS (SELECT id FROM requests WHERE rowid = request_row))`).Scan(&sound)
	if err != nil || sound {
		return db.explain(err)
	}
	return db.restartOutbox(ctx)
}

// restartOutbox makes everything unsent.
func (db *DB) restartOutbox(ctx context.Context) error {
	return db.update(ctx, func(tx *sql.Tx) error {
		var prunedReadings int64
		// There may be no state yet.
		_ = tx.QueryRowContext(ctx, "SELECT pruned_readings FROM outbox_state").Scan(&prunedReadings)
		if _, err := tx.ExecContext(ctx, prunedUnsentSchema); err != nil {
			return err
		}
		if err := replaceOutbox(ctx, tx, outboxSchema()); err != nil {
			return err
		}
		state := fmt.Sprintf("INSERT INTO outbox_state VALUES ('%s', 0, 0, NULL, %d, %d)",
			rand.Text(), time.Now().UnixMicro(), prunedReadings)
		script := []string{state}
		for _, table := range trackedTables() {
			step := table.list()
			if table.sampled {
				step = fmt.Sprintf("INSERT INTO outbox_history VALUES ('%s', %d)", table.name, math.MinInt64+1)
			}
			script = append(script, step)
		}
		_, err := tx.ExecContext(ctx, strings.Join(script, ";\n"))
		return err
	})
}

// replaceOutbox drops what the file has of one, and creates those objects.
func replaceOutbox(ctx context.Context, tx *sql.Tx, with []schemaObject) error {
	found, err := findOutbox(ctx, tx)
	if err != nil {
		return err
	}
	return replaceSchema(ctx, tx, found, with)
}

// listHistory puts about limit more of the samples from before the outbox into it, once there is room.
func (db *DB) listHistory(ctx context.Context, limit int) error {
	var due bool
	err := db.sql.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM outbox_history)
		AND NOT EXISTS (SELECT 1 FROM outbox LIMIT 1 OFFSET ?)`, limit).Scan(&due)
	if err != nil || !due {
		return db.explain(err)
	}
	return db.update(ctx, func(tx *sql.Tx) error {
		for _, table := range trackedTables() {
			if !table.sampled {
				continue
			}
			from := fmt.Sprintf("(SELECT listed_to FROM outbox_history WHERE source = '%s')", table.name)
			to := fmt.Sprintf("coalesce((SELECT to_at FROM %s WHERE to_at > %s ORDER BY to_at LIMIT 1 OFFSET %d), %d)",
				table.name, from, limit, math.MaxInt64)
			_, err := tx.ExecContext(ctx, fmt.Sprintf(`%s WHERE to_at > %s AND to_at <= %s;
				UPDATE outbox_history SET listed_to = %[3]s WHERE source = '%s'`, table.list(), from, to, table.name))
			if err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, "DELETE FROM outbox_history WHERE listed_to = ?", int64(math.MaxInt64))
		return err
	})
}
