package store

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"tacho/internal/search"
	"tacho/store/internal/schema"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Member is one host's records, as a [Set] reads them: a [DB], or a host in a central store.
// The methods that say no more are those of a DB.
//
// A Set runs a scan of every member at once, and asks more from within a visit. So a scan
// must not hold a connection that others wait for while visit runs.
type Member interface {
	rollup.Source
	// Host is asked once, when the set is made.
	Host(ctx context.Context) (Host, error)
	Latest(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error
	Sift(ctx context.Context, scan *search.Scan, visit func(*record.Request) error) error
	Request(ctx context.Context, id string) (*record.Request, error)
	ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error
	FirstSeen(ctx context.Context, key record.Sighting) (time.Time, error)
	Facts(ctx context.Context, span record.Span) (*record.Facts, error)
	Background(ctx context.Context, span record.Span) (*record.Facts, error)
	HasUser(ctx context.Context, span record.Span, user string) (bool, error)
}

// A Host describes a [Member].
type Host struct {
	// ID is the identity that a database shares with its copies, and with what it has sent on.
	ID string
	// Name is the one under which it sends its records on. It may be empty, or another's too.
	Name string
	// Path is that of its file, on its own machine.
	Path string
	// Upstreams are all that it has uptime or traits of.
	Upstreams []string
	// Imported covers the runs of uptime whose names start with "import". It is zero without any.
	Imported record.Span
	// LastHeard is the end of the last of its other runs, or zero.
	LastHeard time.Time
	// HashKeys are all that its hashes may be under. A central store keeps none.
	HashKeys [][]byte
	// Finder is the same, by ==, for all the hosts that one query can search.
	Finder Finder
}

// A Finder looks requests up by id.
type Finder interface {
	// Find visits, in any order, each request that one of the hosts has under one of the ids.
	// Hosts are given by [Host.ID]. It may reuse its record, and fill in only the named fields.
	Find(ctx context.Context, hosts, ids []string, visit func(*record.Request) error, fields ...string) error
}

// Host describes the database as a [Member].
func (db *DB) Host(ctx context.Context) (Host, error) {
	h := Host{Path: db.path, Finder: db}
	identity, err := db.Identity(ctx)
	if err != nil {
		return h, err
	}
	// An empty file has none yet, and is a copy of no other.
	h.ID = cmp.Or(identity, db.path)
	if h.HashKeys, err = db.hashKeys(ctx); err != nil {
		return h, err
	}
	var importedFrom, importedTo, heard sql.NullInt64
	err = db.sql.QueryRowContext(ctx, `SELECT
		CAST(min(from_at) FILTER (WHERE run GLOB 'import*') AS INTEGER),
		CAST(max(to_at) FILTER (WHERE run GLOB 'import*') AS INTEGER),
		CAST(max(to_at) FILTER (WHERE run NOT GLOB 'import*') AS INTEGER) FROM uptime`).
		Scan(&importedFrom, &importedTo, &heard)
	if err != nil {
		return h, db.explain(err)
	}
	h.Imported = record.Span{From: momentOf(importedFrom), To: momentOf(importedTo)}
	h.LastHeard = momentOf(heard)
	h.Upstreams, err = queryColumn[string](ctx, db, "SELECT upstream FROM uptime UNION SELECT upstream FROM traits")
	return h, err
}

// momentOf is zero for NULL.
func momentOf(micros sql.NullInt64) time.Time {
	if !micros.Valid {
		return time.Time{}
	}
	return time.UnixMicro(micros.Int64).UTC()
}

// Find is [Finder.Find] for the one host that a file holds.
func (db *DB) Find(ctx context.Context, _, ids []string, visit func(*record.Request) error, fields ...string) error {
	if len(ids) == 0 {
		return nil
	}
	args := make([]any, len(ids))
	for i, id := range ids {
		args[i] = id
	}
	var current record.Request
	return scanFields(ctx, db, schema.RequestFields(&current, fields), func() error { return visit(&current) },
		"requests WHERE id IN ("+repeated("?", len(ids))+")", args...)
}
