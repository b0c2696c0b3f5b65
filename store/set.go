package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tacho/store/record"
)

// A Set reads several databases as one.
//
// A database and its copies are one host, known by the random key that they share.
// An upstream whose name several hosts use is called name@host.
type Set struct{ members []*member }

type member struct {
	*DB
	key       string
	upstreams []string
	// renamed holds the names that other hosts use too.
	renamed map[string]string
}

// OpenSet opens existing databases for reading, each as [OpenAlone] does.
func OpenSet(ctx context.Context, paths ...string) (*Set, error) {
	s := &Set{}
	for _, path := range paths {
		if err := s.add(ctx, path); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	hosts := s.hostNames()
	for _, m := range s.members {
		for _, name := range m.upstreams {
			if slices.ContainsFunc(s.members, func(o *member) bool { return o.key != m.key && slices.Contains(o.upstreams, name) }) {
				m.renamed[name] = record.OnHost(name, hosts[m.key])
			}
		}
	}
	return s, nil
}

func (s *Set) add(ctx context.Context, path string) error {
	file, _ := os.Stat(path) // Open says what is wrong
	if slices.ContainsFunc(s.members, func(m *member) bool { other, _ := os.Stat(m.path); return os.SameFile(file, other) }) {
		return nil
	}
	db, err := OpenAlone(ctx, path)
	if err != nil {
		return err
	}
	m := &member{DB: db, renamed: map[string]string{}}
	s.members = append(s.members, m)
	key, err := db.hashKey(ctx)
	m.key = string(key)
	if errors.Is(err, sql.ErrNoRows) {
		// An empty file has no key yet, and is a copy of no other.
		m.key, err = db.path, nil
	}
	return errors.Join(err, db.query(ctx, func(rows *sql.Rows) error {
		m.upstreams = append(m.upstreams, "")
		return rows.Scan(&m.upstreams[len(m.upstreams)-1])
	}, "SELECT upstream FROM uptime UNION SELECT upstream FROM traits"))
}

// hostNames names each host after its file, its folder or its path: the first
// that tells them all apart.
func (s *Set) hostNames() (names map[string]string) {
	for _, name := range []func(string) string{
		func(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) },
		func(path string) string { return filepath.Base(filepath.Dir(path)) },
		filepath.Clean,
	} {
		names = map[string]string{}
		taken := map[string]bool{}
		for _, m := range s.members {
			if names[m.key] == "" {
				names[m.key], taken[name(m.path)] = name(m.path), true
			}
		}
		if len(taken) == len(names) {
			break
		}
	}
	return names
}

func (m *member) rename(upstream *string) {
	if len(m.renamed) == 0 {
		return
	}
	if name, ok := m.renamed[cmp.Or(*upstream, record.DefaultUpstream)]; ok {
		*upstream = name
	}
}

// Paths are the databases' absolute paths.
func (s *Set) Paths() (paths []string) {
	for _, m := range s.members {
		paths = append(paths, m.path)
	}
	return paths
}

// Close closes the databases.
func (s *Set) Close() (err error) {
	for _, m := range s.members {
		err = errors.Join(err, m.Close())
	}
	return err
}
