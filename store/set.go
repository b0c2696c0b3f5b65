package store

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"tacho/store/record"
)

// A Set reads several databases as one.
//
// A database and its copies are one host, known by the identity that they share.
// An upstream whose name several hosts use is called name@host. So is the id of a
// request, where an earlier database has another request of that id.
type Set struct {
	members []*member
	// files are those that the set opened.
	files []*DB
}

type member struct {
	Member
	about Host
	// host is its name in the set.
	host string
	// earlier are the members that were named before this one.
	earlier []*member
	// renamed holds the names that other hosts use too.
	renamed map[string]string
}

// OpenSet opens existing databases for reading, each as [OpenAlone] does.
func OpenSet(ctx context.Context, paths ...string) (*Set, error) { return OpenSetWith(ctx, paths) }

// OpenSetWith is [OpenSet] with more members after the files. Those stay the caller's to close.
func OpenSetWith(ctx context.Context, paths []string, others ...Member) (*Set, error) {
	opened := &Set{}
	var members []Member
	for _, path := range paths {
		if opened.hasFile(path) {
			continue
		}
		db, err := OpenAlone(ctx, path)
		if err != nil {
			return nil, errors.Join(err, opened.Close())
		}
		opened.files = append(opened.files, db)
		members = append(members, db)
	}
	s, err := NewSet(ctx, append(members, others...)...)
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	s.files = opened.files
	return s, nil
}

func (s *Set) hasFile(path string) bool {
	file, _ := os.Stat(path) // Open says what is wrong
	return slices.ContainsFunc(s.files, func(db *DB) bool {
		other, _ := os.Stat(db.path)
		return os.SameFile(file, other)
	})
}

// NewSet reads the members as one, in that order. They stay the caller's to close.
func NewSet(ctx context.Context, members ...Member) (*Set, error) {
	s := &Set{}
	for _, source := range members {
		about, err := source.Host(ctx)
		if err != nil {
			return nil, err
		}
		m := &member{Member: source, about: about, earlier: slices.Clip(s.members), renamed: map[string]string{}}
		s.members = append(s.members, m)
	}
	hosts := hostNames(s.members)
	for _, m := range s.members {
		m.host = hosts[m.about.ID]
		for _, name := range m.about.Upstreams {
			shares := func(other *member) bool {
				return other.about.ID != m.about.ID && slices.Contains(other.about.Upstreams, name)
			}
			if slices.ContainsFunc(s.members, shares) {
				m.renamed[name] = record.OnHost(name, m.host)
			}
		}
	}
	return s, nil
}

func (m *member) rename(upstream *string) {
	if len(m.renamed) == 0 {
		return
	}
	if name, ok := m.renamed[cmp.Or(*upstream, record.DefaultUpstream)]; ok {
		*upstream = name
	}
}

// hosts is nil unless there are several.
func (s *Set) hosts() (hosts []record.Host) {
	for _, m := range s.members {
		if len(m.about.Upstreams) == 0 {
			continue // it holds notes at most
		}
		i := slices.IndexFunc(hosts, func(h record.Host) bool { return h.Name == m.host })
		if i < 0 {
			i = len(hosts)
			hosts = append(hosts, record.Host{Name: m.host})
		}
		h := &hosts[i]
		for _, name := range m.about.Upstreams {
			m.rename(&name)
			h.Upstreams = append(h.Upstreams, name)
		}
		slices.Sort(h.Upstreams)
		h.Upstreams = slices.Compact(h.Upstreams)
		if m.about.LastHeard.After(h.LastHeard) {
			h.LastHeard = m.about.LastHeard
		}
	}
	if len(hosts) < 2 {
		return nil
	}
	slices.SortFunc(hosts, func(a, b record.Host) int { return cmp.Compare(a.Name, b.Name) })
	return hosts
}

// Len is how many members the set has.
func (s *Set) Len() int { return len(s.members) }

// Paths are the absolute paths of the databases that the set opened.
func (s *Set) Paths() (paths []string) {
	for _, db := range s.files {
		paths = append(paths, db.path)
	}
	return paths
}

// Close closes the databases that the set opened.
func (s *Set) Close() (err error) {
	for _, db := range s.files {
		err = errors.Join(err, db.Close())
	}
	return err
}
