package store

import (
	"context"
	"slices"
	"strings"

	"tacho/store/record"
)

// StoredUsers returns each [record.Request.User] under which the person of that name or id made
// requests in span: the name if it was stored as given, or else its hash under each of the
// database's keys. It is empty if neither is there.
func (db *DB) StoredUsers(ctx context.Context, span record.Span, name string) ([]string, error) {
	keys, err := db.hashKeys(ctx)
	if err != nil {
		return nil, err
	}
	return storedUsers(ctx, db, keys, span, name)
}

func storedUsers(ctx context.Context, m Member, keys [][]byte, span record.Span, name string) ([]string, error) {
	asGiven, err := m.HasUser(ctx, span, name)
	if err != nil {
		return nil, err
	}
	if asGiven {
		return []string{name}, nil
	}
	var users []string
	for _, key := range keys {
		// Open WebUI sends an address in lower case, however its owner writes it.
		for _, spelling := range slices.Compact([]string{name, strings.ToLower(name)}) {
			user := record.HashUser(spelling, newHasher(key).hash)
			found, err := m.HasUser(ctx, span, user)
			if err != nil {
				return nil, err
			}
			if found {
				users = append(users, user)
				break
			}
		}
	}
	return users, nil
}

// HasUser reports whether a request that started in span has just that [record.Request.User].
func (db *DB) HasUser(ctx context.Context, span record.Span, user string) (found bool, _ error) {
	const query = "SELECT EXISTS (SELECT 1 FROM requests WHERE started_at >= ? AND started_at < ? AND user = ?)"
	err := db.sql.QueryRowContext(ctx, query, span.From.UnixMicro(), span.To.UnixMicro(), user).Scan(&found)
	return found, db.explain(err)
}

// StoredUsers is [DB.StoredUsers] of each database, without repeats. Hosts that share no key
// give one person several hashes.
func (s *Set) StoredUsers(ctx context.Context, span record.Span, name string) ([]string, error) {
	var all []string
	for _, m := range s.members {
		users, err := storedUsers(ctx, m, m.about.HashKeys, span, name)
		if err != nil {
			return nil, err
		}
		all = append(all, users...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// LacksHashKey reports whether there is a host on which a hashed person cannot be looked up by name.
func (s *Set) LacksHashKey() bool {
	return slices.ContainsFunc(s.members, func(m *member) bool {
		return len(m.about.HashKeys) == 0 && len(m.about.Upstreams) > 0
	})
}
