package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	sqlite3 "modernc.org/sqlite/lib"

	"tacho/internal/atomicfile"
)

// Backup writes a consistent copy to a new file, while others go on writing. The
// copy has the format of the original, and is whole or absent under its name.
func (db *DB) Backup(ctx context.Context, to string) error {
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(to); err == nil {
		return nameTaken(to)
	}
	// SQLite would take what another database left there for a part of the copy.
	if hasContent(to + walSuffix) {
		return nameTaken(to + walSuffix)
	}
	file, err := atomicfile.Begin(to, 0o600)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; check that its folder exists and is writable", to, errors.Unwrap(err))
	}
	defer file.Discard()
	err = db.copyInto(ctx, file.Name())
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = file.Add()
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrExist):
		return nameTaken(to)
	case code(err) == sqlite3.SQLITE_CORRUPT:
		return db.explain(err)
	case code(err) == sqlite3.SQLITE_FULL, code(err) == sqlite3.SQLITE_IOERR:
		return fmt.Errorf("no backup was made: copying to %s: %w; check that disk and its free space", to, err)
	}
	return fmt.Errorf("no backup was made: copying to %s: %w", to, err)
}

func nameTaken(path string) error {
	return fmt.Errorf("%s already exists and was left as it is; choose a new name", path)
}

func (db *DB) copyInto(ctx context.Context, emptyFile string) error {
	conn, err := db.sql.Conn(ctx)
	if err != nil {
		return err
	}
	// Changing temp_store drops an older format's stand-in views, which VACUUM would
	// mistake for the tables. So the connection is not used again.
	defer conn.Raw(func(any) error { return driver.ErrBadConn }) //nolint:errcheck // it returns that error
	if _, err := conn.ExecContext(ctx, "PRAGMA temp_store = FILE"); err != nil {
		return err
	}
	_, err = conn.ExecContext(ctx, "VACUUM INTO ?", emptyFile)
	return err
}
