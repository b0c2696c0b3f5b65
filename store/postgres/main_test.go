package postgres

import (
	"fmt"
	"os"
	"testing"

	"tacho/store/postgres/postgrestest"
)

// server is shared by the tests that do not kill it.
var server postgrestest.Shared

func TestMain(m *testing.M) {
	code := m.Run()
	if err := server.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openPool(t testing.TB, url string) *pool {
	t.Helper()
	p, err := newPool(url)
	succeed(t, err)
	t.Cleanup(p.Close)
	return p
}
