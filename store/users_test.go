package store

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tacho/store/record"
)

func TestOneUserHasOneHashWhenTheDatabaseComesLate(t *testing.T) {
	path, _ := absentFolder(t)
	elsewhere := filepath.Join(t.TempDir(), "tacho.db")
	healthyWriter(t, elsewhere).mustClose(t)
	w := startWriter(t, WriterOptions{Path: path})
	w.Request(withSecrets(w, 0, "kim"))
	named := request(1)
	named.User = "hash:brown"
	w.Request(named)
	succeed(t, os.Rename(filepath.Dir(elsewhere), filepath.Dir(path)))
	w.drain(t)
	w.Request(withSecrets(w, 2, "kim"))
	w.mustClose(t)

	kim := "hash:" + releasedHash(t, path, "user\x00kim")
	expectQuery(t, path, "SELECT group_concat(user, ',' ORDER BY id) FROM requests", kim+",hash:brown,"+kim)
}

func TestAFileKeptUnderAnotherKeyLosesHashedUsersOnly(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	healthyWriter(t, path).mustClose(t)
	other := newHasher(newKey())
	hashed, named := request(0), request(1)
	hashed.User = record.HashUser("kim", other.hash)
	named.User = "kim"
	w := healthyWriter(t, path)
	must(w.shelf.put(&batch{requests: []*record.Request{hashed, named}}, keptHeader{Format: keptFormat, KeyID: other.id()}))
	w.mustClose(t)
	healthyWriter(t, path).mustClose(t)
	expectQuery(t, path, "SELECT group_concat(quote(user), ',' ORDER BY id) FROM requests", "NULL,'kim'")
}

func TestAUserIsFoundUnderEachDatabasesKey(t *testing.T) {
	t.Parallel()
	var paths, hashes []string
	for range 2 {
		path := tempPath(t)
		w := healthyWriter(t, path)
		w.Request(withSecrets(w, 0, "kim@example.com"))
		named := request(1)
		named.User = "Zoë"
		w.Request(named)
		w.mustClose(t)
		paths = append(paths, path)
		hashes = append(hashes, queryOne[string](t, path, "SELECT user FROM requests WHERE id = '0'"))
	}
	slices.Sort(hashes)
	set := must(OpenSet(t.Context(), paths...))
	defer set.Close()
	for name, want := range map[string][]string{"Kim@Example.com": hashes, "Zoë": {"Zoë"}, "kim": nil} {
		if got := must(set.StoredUsers(t.Context(), record.AllTime(), name)); !slices.Equal(got, want) {
			t.Errorf("%s is stored as %q, want %q", name, got, want)
		}
	}
}
