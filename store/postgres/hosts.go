package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// An Origin is a database that sends to the store.
type Origin struct {
	// Identity tells it from every other. The rest may change.
	Identity string
	// Name is its host's, and Path its file's.
	Name, Path string
	// HashKeyID is equal for those that share a hash key.
	HashKeyID string
}

// register returns the key of o's row in hosts, which it adds or brings up to date, and counts as a
// contact. The row stays locked until tx ends, so a host's transactions take turns.
func register(ctx context.Context, tx pgx.Tx, o Origin) (host int32, err error) {
	args := []any{storable(o.Identity), storable(o.Name), storable(o.Path), o.HashKeyID}
	const changes = "name = $2, path = nullif($3, ''), hash_key_id = nullif($4, ''), last_contact_at = now()"
	// An INSERT uses up a key even when it meets a conflict.
	err = tx.QueryRow(ctx, "UPDATE tacho.hosts SET "+changes+" WHERE identity = $1 RETURNING id", args...).Scan(&host)
	if errors.Is(err, pgx.ErrNoRows) {
		err = tx.QueryRow(ctx, `INSERT INTO tacho.hosts (identity, name, path, hash_key_id)
			VALUES ($1, $2, nullif($3, ''), nullif($4, ''))
			ON CONFLICT (identity) DO UPDATE SET `+changes+" RETURNING id", args...).Scan(&host)
	}
	return host, err
}
