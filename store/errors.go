package store

import (
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Why a database cannot be used, for [errors.Is]. A lock or a full disk may pass
// by itself. The others last until someone changes the file or its folder.
var (
	ErrLocked      = errors.New("the database is locked")
	ErrDisk        = errors.New("the database's disk is full or failing")
	ErrUnwritable  = errors.New("the database cannot be created or written to")
	ErrCorrupt     = errors.New("the database is corrupt")
	ErrForeign     = errors.New("the file is not a tacho database")
	ErrNewerFormat = errors.New("the database has a newer format")
)

// A kindError gives an error one of the kinds above, and keeps its words.
type kindError struct {
	kind error
	err  error
}

func (e *kindError) Error() string   { return e.err.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.err} }

func errorOfKind(kind error, format string, args ...any) error {
	return &kindError{kind: kind, err: fmt.Errorf(format, args...)}
}

// code is err's primary SQLite result code, or 0.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// refused reports whether SQLite turned down one statement for what it holds or
// names. Trying again is no use, and the transaction goes on without it.
func refused(err error) bool {
	switch code(err) {
	case sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_ERROR:
		return true
	}
	return false
}

// schemaMismatch reports whether a refusal is for a missing table or column, and so
// says nothing against the row.
func schemaMismatch(err error) bool { return code(err) == sqlite3.SQLITE_ERROR }

// explain adds the file and the next step to an error from SQLite.
func (db *DB) explain(err error) error {
	if _, explained := errors.AsType[*kindError](err); explained {
		return err
	}
	switch code(err) {
	case 0:
		return err
	case sqlite3.SQLITE_NOTADB:
		return db.foreign()
	case sqlite3.SQLITE_CORRUPT:
		return db.damaged()
	case sqlite3.SQLITE_BUSY:
		return errorOfKind(ErrLocked, "database %s: %w; another program holds its write lock", db.path, err)
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return errorOfKind(ErrDisk, "database %s: %w; check the disk and its free space", db.path, err)
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return errorOfKind(ErrUnwritable,
			"database %s: %w; check that it is a file, and that this user may write to it and to its folder",
			db.path, err)
	}
	return fmt.Errorf("database %s: %w", db.path, err)
}

func (db *DB) foreign() error {
	return errorOfKind(ErrForeign,
		"%s is not a tacho database and was left untouched; move it, or choose another file with --db", db.path)
}

func (db *DB) damaged() error {
	return errorOfKind(ErrCorrupt,
		"%s is corrupt and was left untouched; move it away and restore a backup, or try `sqlite3 FILE .recover`",
		db.path)
}

func (db *DB) newer(version int) error {
	return errorOfKind(ErrNewerFormat,
		"%s was written by a newer tacho (format %d; this one knows up to %d) and was left untouched; upgrade tacho",
		db.path, version, len(migrations()))
}
