package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"tacho/store"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Store reads a fleet's records over a few connections, for any number of goroutines.
type Store struct {
	pool  *pool
	codec func() *rollup.Codec
	// scans counts the pagers that are under way.
	scans     atomic.Int32
	sightings readAhead[hostSighting, time.Time]
}

func newStore(p *pool) *Store { return &Store{pool: p, codec: sync.OnceValue(rollup.NewCodec)} }

// Open connects for reading. It writes nothing, so a store that no host has sent to is an [ErrEmpty].
func Open(ctx context.Context, url string) (*Store, error) {
	p, err := newPool(url)
	if err != nil {
		return nil, err
	}
	p.readOnly = true
	if err := p.checkReadable(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return newStore(p), nil
}

func (p *pool) checkReadable(ctx context.Context) error {
	version, err := p.version(ctx, p)
	if err != nil {
		return err
	}
	if known := len(migrations()); 0 < version && version < known {
		return failure(ErrOlderSchema, "store %s has an older schema (version %d; this tacho reads %d); "+
			"upgrade a host, whose `tacho serve` then migrates it", p.name, version, known)
	}
	var hasHosts bool
	if version > 0 {
		err = p.QueryRow(ctx, "SELECT EXISTS (SELECT FROM tacho.hosts)").Scan(&hasHosts)
	}
	if err == nil && !hasHosts {
		return failure(ErrEmpty, "store %s is empty; check the database's name, "+
			"or set `central` to this URL on a host and start `tacho serve` there", p.name)
	}
	return p.explain(err)
}

// String is the URL without its password.
func (s *Store) String() string { return s.pool.name }

// Close closes the connections. The store's members end with them.
func (s *Store) Close() error {
	s.pool.Close()
	return nil
}

// A host is a [store.Member]: the rows of one database that has sent to the store.
type host struct {
	store *Store
	// key is that of its row in hosts. Zero has no rows but the store's own notes.
	key   int32
	about store.Host
	// later are the keys of the members that follow it.
	later []int32

	rollups readAhead[rollupKey, rollup.Encoded]
	// listedTo is the end of the span whose rollups were last listed, and readTo that of the last one read.
	listedTo, readTo atomic.Int64
}

func (h *host) Host(context.Context) (store.Host, error) { return h.about, nil }

// Members returns the hosts as they are now, in order of their names. If notes were written straight to
// the store, a member with nothing else comes first, so that they keep their numbers in a set.
//
// hashKeys are those that the fleet shares. The store holds none, and without them a person whose
// name is stored as a hash cannot be looked up.
func (s *Store) Members(ctx context.Context, hashKeys ...[]byte) ([]store.Member, error) {
	// A store may have been migrated since it was opened.
	if err := s.pool.checkReadable(ctx); err != nil {
		return nil, err
	}
	var hosts []*host
	err := s.pool.read(ctx, query{
		sql: "SELECT FROM tacho.notes WHERE coalesce(host, 0) = 0 LIMIT 1",
		row: func(pgx.Rows) error {
			hosts = append(hosts, &host{store: s, about: store.Host{ID: NotesID, Name: NotesID, Finder: s}})
			return nil
		},
	}, query{
		sql: `SELECT id, identity, name, coalesce(path, ''), imported_from, imported_to, heard,
				ARRAY(SELECT upstream FROM tacho.uptime WHERE host = hosts.id
					UNION SELECT upstream FROM tacho.traits WHERE host = hosts.id ORDER BY 1)
			FROM tacho.hosts, LATERAL (SELECT
				min(from_at) FILTER (WHERE run LIKE 'import%') AS imported_from,
				max(to_at) FILTER (WHERE run LIKE 'import%') AS imported_to,
				max(to_at) FILTER (WHERE run NOT LIKE 'import%') AS heard
				FROM tacho.uptime WHERE host = hosts.id) AS runs
			ORDER BY name COLLATE "C", id`,
		row: func(rows pgx.Rows) error {
			h := &host{store: s, about: store.Host{HashKeys: hashKeys, Finder: s}}
			hosts = append(hosts, h)
			return h.scanAbout(rows)
		},
	})
	if err != nil {
		return nil, err
	}
	members := make([]store.Member, len(hosts))
	keys := make([]int32, len(hosts))
	for i, h := range hosts {
		members[i] = h
		keys[i] = h.key
		h.later = keys[i+1:]
	}
	return members, nil
}

func (h *host) scanAbout(rows pgx.Rows) error {
	a := &h.about
	var importedFrom, importedTo, heard pgtype.Timestamptz // NULL leaves the zero time
	err := rows.Scan(&h.key, &a.ID, &a.Name, &a.Path, &importedFrom, &importedTo, &heard, &a.Upstreams)
	a.Imported = record.Span{From: importedFrom.Time.UTC(), To: importedTo.Time.UTC()}
	a.LastHeard = heard.Time.UTC()
	return err
}
