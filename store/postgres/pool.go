// Package postgres keeps a fleet's records in one PostgreSQL database, in the schema "tacho".
//
// Each host writes its own rows, and any number may do so at once. Reading writes nothing. The URL's
// password is in no error and in no String.
package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// connectTimeout applies unless the URL has a connect_timeout.
	connectTimeout = 5 * time.Second
	// poolSize applies unless the URL has a pool_max_conns. Connections are made as they are needed.
	poolSize = 4
)

// A pool is the connections to a store. No call holds one while it waits for another.
type pool struct {
	*pgxpool.Pool
	// name is the URL without its password.
	name string
	// readOnly chooses the advice for a missing right.
	readOnly bool
}

// newPool fails only for a wrong URL. It connects later.
func newPool(url string) (*pool, error) {
	config, err := poolConfig(url)
	if err != nil {
		return nil, err
	}
	return poolOf(config)
}

func poolConfig(url string) (*pgxpool.Config, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = poolSize
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "tacho"
	}
	switch config.ConnConfig.DefaultQueryExecMode {
	case pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol:
		// They give rows as text. This one needs no named statement either, so it suits the same poolers.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	default:
	}
	return config, nil
}

func poolOf(config *pgxpool.Config) (p *pool, err error) {
	p = &pool{name: describe(config)}
	p.Pool, err = pgxpool.NewWithConfig(context.Background(), config)
	return p, p.explain(err)
}

// String is the URL without its password.
func (p *pool) String() string { return p.name }

// update runs change in a transaction. Whatever the server's default, each statement sees what
// was committed before it, which everything that waits for a lock relies on.
func (p *pool) update(ctx context.Context, change func(pgx.Tx) error) error {
	return p.explain(pgx.BeginTxFunc(ctx, p.Pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, change))
}

// A querier is a pool or a transaction.
type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}
