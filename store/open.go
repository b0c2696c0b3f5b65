package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Open opens an existing database for reading. It never creates or changes one, and
// needs neither room nor write access. An older format reads as the current one.
//
// It is safe beside a [Writer] in the same process, at the price of one case that
// [OpenAlone] can read: a -wal file whose -shm is missing and cannot be made.
func Open(ctx context.Context, path string) (*DB, error) {
	return openReader(ctx, &readConnector{path: path, steps: migrations()})
}

// OpenAlone is [Open] for a process that will not write to the database before it
// has closed the result. Other processes may.
func OpenAlone(ctx context.Context, path string) (*DB, error) {
	return openReader(ctx, &readConnector{path: path, steps: migrations(), alone: true})
}

func openReader(ctx context.Context, c *readConnector) (_ *DB, err error) {
	if c.path, err = filepath.Abs(c.path); err != nil {
		return nil, err
	}
	c.file, err = os.Stat(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no database at %s; name one with --db, or start `tacho serve` to create it",
			c.path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the database: %w; check --db, and that this user may enter its folder", err)
	}
	if !c.file.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; name the database's file with --db", c.path)
	}
	db := &DB{sql: sql.OpenDB(c), path: c.path}
	if _, err := db.version(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// A readConnector makes each connection in the best way that the disk then allows.
type readConnector struct {
	path string
	// file is what path named at first. A scan must not go on in another database.
	file  fs.FileInfo
	steps []string
	alone bool
}

// A sqliteConn is what this package uses of the driver's connection.
type sqliteConn interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	sqlite.FileControl
}

func (c *readConnector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c *readConnector) Connect(ctx context.Context) (driver.Conn, error) {
	if now, err := os.Stat(c.path); err != nil || !os.SameFile(now, c.file) {
		return nil, fmt.Errorf("%s was moved or replaced while it was being read; start again", c.path)
	}
	conn, err := c.open(ctx, url.Values{})
	switch code(err) {
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL:
		// Readers and writers keep in step through the -shm file, and it cannot be made.
		if unlocked, unlockedErr := c.openUnlocked(ctx); unlockedErr == nil {
			return unlocked, nil
		}
	}
	return conn, err
}

// open returns a connection that has proved able to read.
func (c *readConnector) open(ctx context.Context, options url.Values) (sqliteConn, error) {
	options.Set("mode", "ro")
	options.Add("_pragma", "busy_timeout(5000)")
	options.Add("_pragma", "temp_store(MEMORY)")
	opened, err := c.Driver().Open(sqliteURI(c.path, options))
	if err != nil {
		return nil, err
	}
	conn, ok := opened.(sqliteConn)
	if !ok {
		return nil, errors.Join(errors.New("the SQLite driver lacks a method that reading needs"), opened.Close())
	}
	if err := c.prepare(ctx, conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (c *readConnector) prepare(ctx context.Context, conn sqliteConn) error {
	// Without locks, SQLite would think itself the last to close, and remove the -wal.
	if _, err := conn.FileControlPersistWAL("main", 1); err != nil {
		return err
	}
	version, err := userVersion(ctx, conn)
	if err != nil || version < 0 || version >= len(c.steps) {
		return err
	}
	views, err := standInViews(ctx, c.steps, version)
	if err != nil || views == "" {
		return err
	}
	_, err = conn.ExecContext(ctx, views, nil)
	return err
}

func userVersion(ctx context.Context, conn sqliteConn) (int, error) {
	rows, err := conn.QueryContext(ctx, "PRAGMA user_version", nil)
	if err != nil {
		return 0, err
	}
	row := make([]driver.Value, 1)
	err = rows.Next(row)
	version, _ := row[0].(int64)
	return int(version), errors.Join(err, rows.Close())
}
