package store

import (
	"os"
	"slices"
	"testing"

	"tacho/store/record"
)

const fleetKey = "3f9a1c07be52d8464e0b7a91c5d3f268"

func identityOf(t *testing.T, path string) string {
	t.Helper()
	db := must(Open(t.Context(), path))
	defer db.Close()
	return must(db.Identity(t.Context()))
}

func TestAnIdentityOutlastsMigrationBackupAndANewKey(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	succeed(t, os.WriteFile(path, must(os.ReadFile("../testdata/formats/4.db")), 0o600))
	before := identityOf(t, path)
	w := startWriter(t, WriterOptions{Path: path, HashKey: fleetKey})
	w.Request(request(0))
	w.mustClose(t)
	succeed(t, open(t, path).Backup(t.Context(), path+".copy"))
	after, copied := identityOf(t, path), identityOf(t, path+".copy")
	if before == "" || after != before || copied != before {
		t.Errorf("it was %q, is %q, and its copy's is %q", before, after, copied)
	}
}

func TestHostsWithOneKeyShareHashesAndNoIdentity(t *testing.T) {
	t.Parallel()
	var identities, users []string
	for range 2 {
		path := tempPath(t)
		w := startWriter(t, WriterOptions{Path: path, HashKey: fleetKey})
		w.Request(withSecrets(w, 0, "kim"))
		w.mustClose(t)
		identities = append(identities, identityOf(t, path))
		users = append(users, queryOne[string](t, path, "SELECT user FROM requests"))
	}
	if identities[0] == identities[1] || users[0] != users[1] {
		t.Errorf("the identities are %q, and the users %q", identities, users)
	}
}

func TestSettingAKeyLosesNoEarlierHash(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	old := healthyWriter(t, path)
	old.Request(withSecrets(old, 0, "kim"))
	old.mustClose(t)
	// The old process of a handover may leave a kept file, under the database's own key.
	must(old.shelf.put(&batch{requests: []*record.Request{withSecrets(old, 1, "kim")}}, old.keys.keptHeader()))
	w := startWriter(t, WriterOptions{Path: path, HashKey: fleetKey})
	w.Request(withSecrets(w, 2, "kim"))
	w.mustClose(t)
	// And one under a shared key may be left to a process that has none.
	must(w.shelf.put(&batch{requests: []*record.Request{withSecrets(w, 3, "kim")}}, w.keys.keptHeader()))
	healthyWriter(t, path).mustClose(t)

	own, shared := record.HashUser("kim", old.Hash), record.HashUser("kim", w.Hash)
	expectQuery(t, path, "SELECT group_concat(user, ' ' ORDER BY id) FROM requests", own+" "+own+" "+shared+" "+shared)
	found := must(open(t, path).StoredUsers(t.Context(), record.AllTime(), "kim"))
	if own == shared || !slices.Contains(found, own) || !slices.Contains(found, shared) {
		t.Errorf("kim is found as %q, want %q and %q", found, own, shared)
	}
}
