package store

import (
	"context"
	"time"

	"tacho/store/internal/schema"
	"tacho/store/record"
)

// reachingRows started before ?1 and ended after ?2. Those that started before ?3 are longer than ?4.
// The index of lengths holds those over a minute, and is used only if the query says just that.
const reachingRows = `requests WHERE rowid IN (
		SELECT rowid FROM requests WHERE started_at >= ?3 AND started_at < ?1 AND started_at + latency_ms * 1000 > ?2
		UNION ALL
		SELECT rowid FROM requests WHERE latency_ms > ?4 AND latency_ms > 60000
			AND +started_at < ?3 AND started_at + latency_ms * 1000 > ?2
	) ORDER BY +started_at, rowid`

// Reaching calls visit with each request that started before at and ended no more than
// margin before it, oldest first. It is otherwise like [DB.Requests].
func (db *DB) Reaching(
	ctx context.Context, at time.Time, margin time.Duration, visit func(*record.Request) error, fields ...string,
) error {
	ended := at.Add(-margin)
	recent := ended.Add(-schema.LongRequest)
	var found []record.Request
	var current record.Request
	keep := func() error {
		found = append(found, current)
		return nil
	}
	err := scanFields(ctx, db, schema.RequestFields(&current, fields), keep, reachingRows,
		at.UnixMicro(), ended.UnixMicro(), recent.UnixMicro(), schema.LongRequest.Milliseconds())
	for i := 0; err == nil && i < len(found); i++ {
		err = visit(&found[i])
	}
	return err
}
