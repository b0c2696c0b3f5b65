package postgres

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"tacho/store"
)

const (
	pruneEvery = time.Minute
	// prunePatience is how long pruning may hold up the writer. What it has deleted by then stays deleted.
	prunePatience = 5 * time.Second
)

// BackendOptions configure a [Backend].
type BackendOptions struct {
	URL    string
	Origin Origin
	// HashKey takes the place of a database's own, as the store keeps none. Every process that writes
	// as this origin must have the same one.
	HashKey []byte
	// Log is told of failures to prune. Nil means [slog.Default].
	Log *slog.Logger
}

// A Backend is a [store.Backend] that writes one host's records straight to the store, with no file
// between. It holds the store to the same conformance tests as SQLite, and makes no rollups.
// `tacho serve` uses a [Central] instead, as its file outlasts an outage.
type Backend struct {
	options BackendOptions
	pool    *pool // nil while it is closed
	host    int32
	// healthy is cleared by a failure, after which the store may be another.
	healthy   bool
	nextPrune time.Time
}

// NewBackend fails only for wrong options. It connects later.
func NewBackend(options BackendOptions) (*Backend, error) {
	if options.Origin.Identity == "" || len(options.HashKey) == 0 {
		return nil, errors.New("a PostgreSQL backend needs an identity and a hash key")
	}
	if err := CheckURL(options.URL); err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.Default())
	return &Backend{options: options}, nil
}

// String is the URL without its password.
func (b *Backend) String() string { return Redacted(b.options.URL) }

// Open is [store.Backend.Open].
func (b *Backend) Open(ctx context.Context, keys store.Keyring) error {
	if b.healthy {
		return nil
	}
	keys.Use(b.options.HashKey)
	if err := b.Close(ctx); err != nil {
		return err
	}
	p, err := newPool(b.options.URL)
	if err != nil {
		return err
	}
	b.pool = p
	if err := p.migrate(ctx); err != nil {
		return err
	}
	return b.update(ctx, func(pgx.Tx) error { return nil })
}

// update runs change with the host's row locked.
func (b *Backend) update(ctx context.Context, change func(pgx.Tx) error) error {
	err := b.pool.update(ctx, func(tx pgx.Tx) (err error) {
		if _, err := b.pool.version(ctx, tx); err != nil {
			return err
		}
		if b.host, err = register(ctx, tx, b.options.Origin); err != nil {
			return err
		}
		return change(tx)
	})
	b.healthy = err == nil
	return err
}

// Store is [store.Backend.Store].
func (b *Backend) Store(ctx context.Context, batch *store.Batch) (store.Receipt, error) {
	var in insertion
	err := b.update(ctx, func(tx pgx.Tx) error {
		in.delivery = delivery{tx: tx, host: b.host}
		return in.addBatch(ctx, batch)
	})
	if err != nil {
		return store.Receipt{}, err
	}
	return in.receipt, nil
}

// Sync has nothing to do: a commit is as durable as the server is set to make it.
func (b *Backend) Sync(context.Context) (settled bool) { return true }

// Prune deletes this host's old rows, by the store's clock.
func (b *Backend) Prune(ctx context.Context, retention time.Duration) {
	if retention == 0 || !b.healthy || time.Now().Before(b.nextPrune) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, prunePatience)
	defer cancel()
	_, err := b.pool.Exec(ctx, "CALL tacho.prune($1, $2)", retention, b.host)
	if err != nil && ctx.Err() == nil {
		b.options.Log.Warn("could not apply the retention; tacho will try again", "cause", b.pool.explain(err))
	}
	b.nextPrune = time.Now().Add(min(pruneEvery, retention))
}

// Close is [store.Backend.Close].
func (b *Backend) Close(context.Context) error {
	if b.pool != nil {
		b.pool.Close()
	}
	b.pool = nil
	b.healthy = false
	return nil
}
