package postgres

import (
	"context"
	"embed"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tacho/store"
	"tacho/store/internal/schema"
)

const (
	// migrationLock is the key of an advisory lock. It spells "tacho".
	migrationLock = 0x746163686f
	// oldestServer is as server_version_num has it.
	oldestServer = 14_00_00
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

func migrations() []string { return schema.Migrations(migrationFiles) }

// version returns that of a store which this tacho can use; 0 if it is new.
func (p *pool) version(ctx context.Context, from querier) (version int, err error) {
	var exists bool
	// Unlike to_regclass, a query sees what was committed while the transaction waited for its lock.
	err = from.QueryRow(ctx, `SELECT EXISTS (
		SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'tacho' AND tablename = 'migrations')`).Scan(&exists)
	if err == nil && exists {
		err = from.QueryRow(ctx, "SELECT coalesce(max(version), 0) FROM tacho.migrations").Scan(&version)
	}
	if known := len(migrations()); version > known {
		return 0, failure(store.ErrNewerFormat, "store %s has a newer schema (version %d; this tacho knows up to %d) "+
			"and was left untouched; upgrade tacho", p.name, version, known)
	}
	return version, p.explain(err)
}

// migrate applies the steps that the store lacks, all or none. Any number of hosts may call it at
// once. If none is lacking it takes no lock, and needs no right but to read.
func (p *pool) migrate(ctx context.Context) error {
	steps := migrations()
	if version, err := p.version(ctx, p); err != nil || version == len(steps) {
		return err
	}
	return p.update(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", int64(migrationLock)); err != nil {
			return err
		}
		version, err := p.version(ctx, tx)
		if err != nil {
			return err
		}
		if version == 0 {
			if err := p.createSchema(ctx, tx); err != nil {
				return err
			}
		}
		for i := version; i < len(steps); i++ {
			script := fmt.Sprintf("%s;\nINSERT INTO tacho.migrations (version) VALUES (%d)", steps[i], i+1)
			if _, err := tx.Exec(ctx, script); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *pool) createSchema(ctx context.Context, tx pgx.Tx) error {
	var server int
	var exists bool
	err := tx.QueryRow(ctx, `SELECT current_setting('server_version_num')::integer,
		EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'tacho')`).Scan(&server, &exists)
	if err != nil {
		return err
	}
	if server < oldestServer {
		return failure(store.ErrUnwritable, "store %s is PostgreSQL %d; tacho needs %d or later",
			p.name, server/1_00_00, oldestServer/1_00_00)
	}
	// IF NOT EXISTS would need the right to create it, even where an administrator has done so.
	if !exists {
		if _, err := tx.Exec(ctx, "CREATE SCHEMA tacho"); err != nil {
			return err
		}
	}
	_, err = tx.Exec(ctx, `CREATE TABLE tacho.migrations (
		version    integer PRIMARY KEY,
		applied_at timestamptz NOT NULL DEFAULT now())`)
	return err
}
