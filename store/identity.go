package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
)

// Every database is born with a random key of its own, which never changes. Its identity
// follows from that key, so a file of any format has one, and shares it with its copies.
// A fleet's shared key is stored beside it, and takes over the hashing only.

func newKey() []byte { return []byte(rand.Text()) }

// hashKey is the database's own key.
func (db *DB) hashKey(ctx context.Context) (key []byte, err error) {
	err = db.sql.QueryRowContext(ctx, "SELECT value FROM meta WHERE key = 'hash_key'").Scan(&key)
	return key, db.explain(err)
}

// Identity tells one host's database from another's, whatever key their hashes are under.
// Its copies and backups have the same one, as has a file that a [Writer] starts in place of
// it. It is no secret. An empty file has none yet, and gives "".
func (db *DB) Identity(ctx context.Context) (string, error) {
	key, err := db.hashKey(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return newHasher(key).hash("tacho: the identity of this database"), nil
}

// hashKeys are all that the stored hashes may be under: the database's own, then each
// [WriterOptions.HashKey] that it has been written with. An empty file has none.
func (db *DB) hashKeys(ctx context.Context) ([][]byte, error) {
	const query = "SELECT value FROM meta WHERE key = 'hash_key' OR key GLOB 'shared_key *' ORDER BY key"
	return queryColumn[[]byte](ctx, db, query)
}

// noteSharedKey stores the key in the file, so that a person can be looked up by name
// there without the settings, and after they have changed.
func (fb *fileBackend) noteSharedKey(ctx context.Context) error {
	if fb.sharedKey == "" {
		keys, err := fb.file.hashKeys(ctx)
		if len(keys) > 1 {
			fb.log.Warn("this database has been written with a hash_key, and none is set now; " +
				"set it again, or clients and people get other hashes than on the other hosts")
		}
		return err
	}
	return fb.file.addSharedKey(ctx, []byte(fb.sharedKey))
}

func (db *DB) addSharedKey(ctx context.Context, key []byte) error {
	_, err := db.sql.ExecContext(ctx, "INSERT OR IGNORE INTO meta (key, value) VALUES ('shared_key ' || ?, ?)",
		newHasher(key).id(), key)
	return db.explain(err)
}
