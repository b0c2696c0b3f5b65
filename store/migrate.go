package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"

	"tacho/store/internal/schema"
)

// applicationID marks a file as tacho's in SQLite's header. It spells "tach".
const applicationID = 0x74616368

//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrations returns the steps in order. A new format is a new file.
//
// The version lives in SQLite's user_version and moves inside the migration's
// own write transaction. Migration libraries take no such lock on SQLite, and
// two tachos may start on one file at once.
func migrations() []string { return schema.Migrations(migrationFiles) }

// version returns the format of a file that this tacho can use; 0 if it is new.
func (db *DB) version(ctx context.Context) (int, error) {
	var id, version, objects int
	err := db.sql.QueryRowContext(ctx, `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &version, &objects)
	switch {
	case err != nil:
		return 0, db.explain(err)
	case id != applicationID && (id != 0 || version != 0 || objects != 0), version < 0:
		return 0, db.foreign()
	case version > len(migrations()):
		return 0, db.newer(version)
	}
	return version, nil
}

// checkFormat fails if a newer tacho has migrated the file since it was opened.
func (db *DB) checkFormat(ctx context.Context, tx *sql.Tx) error {
	var version int
	if err := tx.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > len(migrations()) {
		return db.newer(version)
	}
	return nil
}

// migrate applies the steps that the file lacks, all or none.
func (db *DB) migrate(ctx context.Context, steps []string, hashKey []byte) error {
	return db.update(ctx, func(tx *sql.Tx) error {
		var version int
		if err := tx.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil || version >= len(steps) {
			return err
		}
		for i, step := range steps[version:] {
			if _, err := tx.ExecContext(ctx, step); err != nil {
				return fmt.Errorf("migrating to format %d: %w", version+i+1, err)
			}
		}
		const addKey = "INSERT OR IGNORE INTO meta (key, value) VALUES ('hash_key', ?)"
		if _, err := tx.ExecContext(ctx, addKey, hashKey); err != nil {
			return err
		}
		stamp := fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, len(steps))
		_, err := tx.ExecContext(ctx, stamp)
		return err
	})
}
