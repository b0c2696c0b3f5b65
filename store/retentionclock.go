package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"tacho/store/record"
)

// A retentionClock is the time by which rows are judged too old. It moves with the
// time that a writer really runs, and follows a jump of the wall clock only after a
// probation, as a wrong clock and a long downtime look alike. It is kept in the
// meta table, so that a restart does not make a wrong clock right.
type retentionClock struct {
	Trusted time.Time `json:"trusted"`
	// Doubted follows the wall clock from where it jumped to. It is zero while the two agree.
	Doubted    time.Time     `json:"doubted,omitzero"`
	DoubtedFor time.Duration `json:"doubted_for_ns,omitzero"`
	// Spared is what the wall clock showed while it was behind. Rows with those times are
	// younger than they look, and stay until SparedFor has run out.
	Spared    record.Span   `json:"spared,omitzero"`
	SparedFor time.Duration `json:"spared_for_ns,omitzero"`
}

// tolerance is the largest jump that is believed at once.
func tolerance(retention time.Duration) time.Duration {
	return min(max(retention/4, time.Hour), 24*time.Hour)
}

// probation is how long a writer must run before it believes a larger jump. Once
// it has run for the retention, what it held back is too old by any clock.
func probation(retention time.Duration) time.Duration {
	const week = 7 * 24 * time.Hour
	if retention == 0 {
		return week
	}
	return min(retention, week)
}

// advance takes the wall clock's reading, and the time that really passed since the last.
func (c *retentionClock) advance(now time.Time, elapsed, retention time.Duration) {
	now = now.Round(0) // jumps show only on the wall clock
	c.Trusted = c.Trusted.Add(elapsed)
	c.SparedFor = max(c.SparedFor-elapsed, 0)
	if c.SparedFor == 0 {
		c.Spared = record.Span{}
	}
	if !c.Doubted.IsZero() {
		c.Doubted = c.Doubted.Add(elapsed)
		c.DoubtedFor += elapsed
		switch {
		case c.Doubted.Sub(now) > tolerance(retention), c.Doubted.Before(c.Trusted) && now.After(c.Trusted):
			// The clock has taken that jump back.
			c.trust(c.Trusted)
		case c.DoubtedFor >= probation(retention):
			c.trust(c.Doubted)
		}
	}
	if now.Sub(c.Trusted).Abs() <= tolerance(retention) {
		c.trust(now)
		return
	}
	if c.Doubted.IsZero() {
		c.Doubted = now
	}
	if now.Before(c.Trusted) {
		c.spare(now, retention)
	}
}

func (c *retentionClock) trust(at time.Time) {
	c.Trusted = at
	c.Doubted = time.Time{}
	c.DoubtedFor = 0
}

func (c *retentionClock) spare(now time.Time, retention time.Duration) {
	// The margin is for rows that were stamped between two readings.
	around := record.Span{From: now.Add(-time.Hour), To: now.Add(time.Hour)}
	if c.SparedFor > 0 {
		around = around.Cover(c.Spared)
	}
	c.Spared = around
	c.SparedFor = retention
}

// earliest is the time that both clocks have reached.
func (c *retentionClock) earliest(now time.Time) time.Time {
	if now.Before(c.Trusted) {
		return now
	}
	return c.Trusted
}

// loadClock must run before a writer adds rows, which would vouch for its own clock.
func (db *DB) loadClock(ctx context.Context, now time.Time) (*retentionClock, error) {
	newest, err := db.newestRow(ctx, record.AllTime().To)
	if err != nil {
		return nil, err
	}
	if newest.IsZero() {
		return &retentionClock{Trusted: now.Round(0)}, nil
	}
	var saved []byte
	const query = "SELECT (SELECT value FROM meta WHERE key = 'retention_clock')"
	if err := db.sql.QueryRowContext(ctx, query).Scan(&saved); err != nil {
		return nil, db.explain(err)
	}
	var clock retentionClock
	if json.Unmarshal(saved, &clock) == nil {
		// A clock that was behind left no rows to bear out the time that passed meanwhile.
		if clock.SparedFor > 0 || !clock.Trusted.After(newest.Add(time.Hour)) {
			return &clock, nil
		}
	}
	// Without a saved clock that the rows bear out, they are the only witness.
	// Those from the future count only if there are no others.
	past, err := db.newestRow(ctx, now)
	if !past.IsZero() {
		newest = past
	}
	return &retentionClock{Trusted: newest}, err
}

// newestRow returns the last request's or heartbeat's time up to limit, or zero.
func (db *DB) newestRow(ctx context.Context, limit time.Time) (time.Time, error) {
	var at sql.NullInt64
	err := db.sql.QueryRowContext(ctx, `SELECT CAST(max(at) AS INTEGER) FROM (
		SELECT max(started_at) AS at FROM requests WHERE started_at <= ?1
		UNION ALL SELECT max(to_at) FROM uptime WHERE to_at <= ?1)`, limit.UnixMicro()).Scan(&at)
	if err != nil || !at.Valid {
		return time.Time{}, db.explain(err)
	}
	return time.UnixMicro(at.Int64), nil
}

func (db *DB) saveClock(ctx context.Context, clock *retentionClock) error {
	value, err := json.Marshal(clock)
	if err != nil {
		return err
	}
	_, err = db.sql.ExecContext(ctx, "INSERT OR REPLACE INTO meta (key, value) VALUES ('retention_clock', ?)", value)
	return db.explain(err)
}
