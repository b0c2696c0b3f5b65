package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"tacho/store/record"
)

type hostSighting struct {
	host int32
	key  record.Sighting
}

// FirstSeen reads the later members' too, as a set asks each in turn.
func (h *host) FirstSeen(ctx context.Context, key record.Sighting) (time.Time, error) {
	own := hostSighting{host: h.key, key: key}
	ahead := &h.store.sightings
	if first, found := ahead.take(own); found {
		return first, nil
	}
	round := ahead.drop()
	firsts := map[hostSighting]time.Time{}
	err := h.store.pool.read(ctx, query{
		sql: `SELECT asked, (SELECT first_at FROM tacho.sightings WHERE host = asked AND key = ?)
			FROM unnest(?::integer[]) AS asked`,
		args: []any{string(key), append([]int32{h.key}, h.later...)},
		row: func(rows pgx.Rows) error {
			of := hostSighting{key: key}
			var first pgtype.Timestamptz // NULL leaves the zero time
			err := rows.Scan(&of.host, &first)
			firsts[of] = first.Time.UTC()
			return err
		},
	})
	if err != nil {
		return time.Time{}, err
	}
	first := firsts[own]
	delete(firsts, own)
	ahead.keep(round, firsts)
	return first, nil
}
