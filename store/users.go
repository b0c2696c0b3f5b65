package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"tacho/store/record"
)

// StoredUsers returns the [record.Request.User] under which the person of that name or id made
// requests in span: the name if it was stored as given, or else its hash. It is empty if neither
// is there.
func (db *DB) StoredUsers(ctx context.Context, span record.Span, name string) ([]string, error) {
	key, err := db.hashKey(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil // an empty file has no key yet
	}
	if err != nil {
		return nil, err
	}
	hash := newHasher(key).hash
	// Open WebUI sends an address in lower case, however its owner writes it.
	candidates := []string{name, record.HashUser(name, hash), record.HashUser(strings.ToLower(name), hash)}
	for _, user := range slices.Compact(candidates) {
		var found bool
		const query = "SELECT EXISTS (SELECT 1 FROM requests WHERE started_at >= ? AND started_at < ? AND user = ?)"
		err := db.sql.QueryRowContext(ctx, query, span.From.UnixMicro(), span.To.UnixMicro(), user).Scan(&found)
		if err != nil {
			return nil, db.explain(err)
		}
		if found {
			return []string{user}, nil
		}
	}
	return nil, nil
}

// StoredUsers is [DB.StoredUsers] of each database, without repeats. Each host has its own key,
// so one person may have several hashes.
func (s *Set) StoredUsers(ctx context.Context, span record.Span, name string) ([]string, error) {
	var all []string
	for _, m := range s.members {
		users, err := m.StoredUsers(ctx, span, name)
		if err != nil {
			return nil, err
		}
		all = append(all, users...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}
