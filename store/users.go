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
	return storedUsers(ctx, db, key, span, name)
}

// storedUsers finds only a name that was stored as given, if key is nil.
func storedUsers(ctx context.Context, m Member, key []byte, span record.Span, name string) ([]string, error) {
	candidates := []string{name}
	if key != nil {
		hash := newHasher(key).hash
		// Open WebUI sends an address in lower case, however its owner writes it.
		candidates = append(candidates, record.HashUser(name, hash), record.HashUser(strings.ToLower(name), hash))
	}
	for _, user := range slices.Compact(candidates) {
		found, err := m.HasUser(ctx, span, user)
		if err != nil {
			return nil, err
		}
		if found {
			return []string{user}, nil
		}
	}
	return nil, nil
}

// HasUser reports whether a request that started in span has just that [record.Request.User].
func (db *DB) HasUser(ctx context.Context, span record.Span, user string) (found bool, _ error) {
	const query = "SELECT EXISTS (SELECT 1 FROM requests WHERE started_at >= ? AND started_at < ? AND user = ?)"
	err := db.sql.QueryRowContext(ctx, query, span.From.UnixMicro(), span.To.UnixMicro(), user).Scan(&found)
	return found, db.explain(err)
}

// StoredUsers is [DB.StoredUsers] of each database, without repeats. Each host has its own key,
// so one person may have several hashes.
func (s *Set) StoredUsers(ctx context.Context, span record.Span, name string) ([]string, error) {
	var all []string
	for _, m := range s.members {
		users, err := storedUsers(ctx, m, m.about.HashKey, span, name)
		if err != nil {
			return nil, err
		}
		all = append(all, users...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}
