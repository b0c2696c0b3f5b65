package store_test

import (
	"path/filepath"
	"testing"

	"tacho/store"
	"tacho/store/storetest"
)

func TestSQLiteConforms(t *testing.T) {
	t.Parallel()
	storetest.TestBackend(t, func(t *testing.T) storetest.Database {
		path := filepath.Join(t.TempDir(), "tacho.db")
		return storetest.Database{
			NewBackend: func() store.Backend { return store.NewFileBackend(path) },
			NewReader: func() storetest.Reader {
				db, err := store.Open(t.Context(), path)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { db.Close() })
				return db
			},
			Fill: func(b store.Backend) func() {
				// SQLite raises this limit to the file's size, so the pages in use still take some rows.
				if err := store.ExecOn(b, "PRAGMA max_page_count = 1"); err != nil {
					t.Fatal(err)
				}
				// The limit ends with the connection, which the backend must drop by itself.
				return func() {}
			},
		}
	})
}
