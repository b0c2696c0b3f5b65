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
// An upstream whose name several hosts use is called name@host. So is the id of a
// request, where an earlier database has another request of that id.
type Set struct{ members []*member }

type member struct {
	*DB
	key       string
	host      string
	upstreams []string
	// earlier are the members that were named before this one.
	earlier []*member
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
		m.host = hosts[m.key]
		for _, name := range m.upstreams {
			shares := func(other *member) bool { return other.key != m.key && slices.Contains(other.upstreams, name) }
			if slices.ContainsFunc(s.members, shares) {
				m.renamed[name] = record.OnHost(name, m.host)
			}
		}
	}
	return s, nil
}

func (s *Set) add(ctx context.Context, path string) error {
	file, _ := os.Stat(path) // Open says what is wrong
	for _, m := range s.members {
		if other, _ := os.Stat(m.path); os.SameFile(file, other) {
			return nil
		}
	}
	db, err := OpenAlone(ctx, path)
	if err != nil {
		return err
	}
	m := &member{DB: db, earlier: slices.Clip(s.members), renamed: map[string]string{}}
	s.members = append(s.members, m)
	key, err := db.hashKey(ctx)
	m.key = string(key)
	if errors.Is(err, sql.ErrNoRows) {
		// An empty file has no key yet, and is a copy of no other.
		m.key = db.path
	} else if err != nil {
		return err
	}
	return db.query(ctx, func(rows *sql.Rows) error {
		m.upstreams = append(m.upstreams, "")
		return rows.Scan(&m.upstreams[len(m.upstreams)-1])
	}, "SELECT upstream FROM uptime UNION SELECT upstream FROM traits")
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
				names[m.key] = name(m.path)
				taken[name(m.path)] = true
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
