package postgrestest

import (
	"errors"
	"os"
	"sync"
	"testing"
)

// New starts a server for one test, which may kill it. Where PostgreSQL is missing the test is
// skipped, or fails if CI=true.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start(Options{})
	require(t, err)
	t.Cleanup(func() { require(t, s.Close()) })
	return s
}

// Database is [Server.NewDatabase] for a test.
func (s *Server) Database(t testing.TB) *Database {
	t.Helper()
	d, err := s.NewDatabase()
	require(t, err)
	return d
}

// A Shared is one server for all of a package's tests, started by the first that needs it.
// The zero Shared is ready. TestMain should close it.
type Shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Database returns a new one. It skips or fails as [New] does.
func (s *Shared) Database(t testing.TB) *Database {
	t.Helper()
	s.once.Do(func() { s.server, s.err = Start(Options{}) })
	require(t, s.err)
	return s.server.Database(t)
}

// Close ends the server, if it was started.
func (s *Shared) Close() error {
	if s.server == nil {
		return nil
	}
	return s.server.Close()
}

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrMissing) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}
