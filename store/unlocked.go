package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
)

// errChanged voids what was read without locks.
var errChanged = errors.New("a writer started on the database while it was being read; try again")

// openUnlocked reads without the -shm file. Nothing then holds a writer back, so each
// result counts only if the files are still as they were.
func (c *readConnector) openUnlocked(ctx context.Context) (driver.Conn, error) {
	// SQLite keeps its other files beside a link's target.
	path, err := filepath.EvalSymlinks(c.path)
	if err != nil {
		return nil, err
	}
	before := stateOf(path)
	var options url.Values
	switch {
	case hasContent(path + "-journal"):
		return nil, errors.New("a transaction has yet to be rolled back")
	case before.wal == nil:
		options = url.Values{"immutable": {"1"}}
	case c.alone:
		// In exclusive mode SQLite indexes the WAL in memory. A reader cannot take that
		// lock, so it needs the VFS that takes none. That one closes its descriptor
		// without regard for the POSIX locks of the process's other connections.
		options = url.Values{"vfs": {locklessVFS()}, "_pragma": {"locking_mode(EXCLUSIVE)"}}
	default:
		return nil, errors.New("reading the WAL could cost a writer in this process its locks")
	}
	conn, err := c.open(ctx, options)
	if err != nil {
		return nil, err
	}
	return &unlockedConn{sqliteConn: conn, path: path, before: before}, nil
}

func locklessVFS() string {
	if runtime.GOOS == "windows" {
		return "win32-none"
	}
	return "unix-none"
}

// A diskState tells whether a database was written to. An empty file is nil, as is one
// that is absent: other readers may make an empty -wal.
type diskState struct{ main, wal fs.FileInfo }

func stateOf(path string) diskState {
	return diskState{main: statContent(path), wal: statContent(path + walSuffix)}
}

func statContent(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return nil
	}
	return info
}

func hasContent(path string) bool { return statContent(path) != nil }

func unchanged(before, now fs.FileInfo) bool {
	if before == nil || now == nil {
		return before == now
	}
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// An unlockedConn fails with errChanged once the database has been written to, and
// the pool then replaces it.
type unlockedConn struct {
	sqliteConn
	path   string
	before diskState
}

// verify puts errChanged in place of err, since a torn read may also look like damage.
func (c *unlockedConn) verify(err error) error {
	now := stateOf(c.path)
	if !unchanged(c.before.main, now.main) || !unchanged(c.before.wal, now.wal) {
		return errChanged
	}
	return err
}

func (c *unlockedConn) ResetSession(ctx context.Context) error {
	if c.verify(nil) != nil {
		return driver.ErrBadConn
	}
	return c.sqliteConn.ResetSession(ctx)
}

func (c *unlockedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.sqliteConn.ExecContext(ctx, query, args)
	return result, c.verify(err)
}

func (c *unlockedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := c.sqliteConn.QueryContext(ctx, query, args)
	if err != nil {
		return nil, c.verify(err)
	}
	return unlockedRows{Rows: rows, conn: c}, nil
}

// unlockedRows are verified at their end, however it comes.
type unlockedRows struct {
	driver.Rows
	conn *unlockedConn
}

func (r unlockedRows) Next(row []driver.Value) error {
	if err := r.Rows.Next(row); err != nil {
		return r.conn.verify(err)
	}
	return nil
}

func (r unlockedRows) Close() error { return r.conn.verify(r.Rows.Close()) }
