package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
)

// Open opens an existing database for reading. It never creates or changes one.
func Open(ctx context.Context, path string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no database at %s; name one with --db, or start `tacho serve` to create it", path)
	}
	db := connect(path, url.Values{"mode": {"ro"}, "_pragma": {"busy_timeout(5000)"}})
	version, err := db.version(ctx)
	if err == nil && version == len(migrations()) {
		return db, nil
	}
	defer db.Close()
	if err != nil {
		return nil, err
	}
	return db.migratedCopy(ctx)
}

// migratedCopy lets a reader see an older format without changing the file.
func (db *DB) migratedCopy(ctx context.Context) (_ *DB, err error) {
	scratch, err := os.MkdirTemp("", "tacho")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(scratch))
		}
	}()
	path := filepath.Join(scratch, "copy.db")
	if err := db.Backup(ctx, path); err != nil {
		return nil, err
	}
	copied, err := Create(ctx, path)
	if err != nil {
		return nil, err
	}
	copied.path, copied.scratch = db.path, scratch
	return copied, nil
}
