package store

import "log/slog"

// These are for conformance_test.go, which is outside the package as storetest imports it.

func NewFileBackend(path string) Backend {
	return &fileBackend{path: path, log: slog.Default(), lost: func(int64, counters) {}}
}

// ExecOn runs a statement on an open file backend's own connection.
func ExecOn(b Backend, statement string) error {
	_, err := b.(*fileBackend).file.sql.Exec(statement)
	return err
}
