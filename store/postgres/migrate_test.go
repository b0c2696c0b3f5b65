package postgres

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"tacho/store/postgres/postgrestest"
)

func TestHostsRaceToMigrate(t *testing.T) {
	database := server.Database(t)
	var hosts errgroup.Group
	for range 6 {
		p := openPool(t, database.URL)
		hosts.Go(func() error { return p.migrate(t.Context()) })
	}
	succeed(t, hosts.Wait())
	p := openPool(t, database.URL)
	version, err := p.version(t.Context(), p)
	if err != nil || version != len(migrations()) {
		t.Errorf("the version is %d (%v), want %d", version, err, len(migrations()))
	}
}

func TestAHostKeepsItsKeyAcrossACrash(t *testing.T) {
	own := postgrestest.New(t)
	url := own.Database(t).URL
	keyOf := func(o Origin) (host int32) {
		p := openPool(t, url)
		succeed(t, p.migrate(t.Context()))
		succeed(t, p.update(t.Context(), func(tx pgx.Tx) (err error) {
			host, err = register(t.Context(), tx, o)
			return err
		}))
		return host
	}
	first := keyOf(Origin{Identity: "one", Name: "gpu-1"})
	own.Kill()
	succeed(t, own.Restart())
	if other := keyOf(Origin{Identity: "two", Name: "gpu-1"}); other == first {
		t.Errorf("two databases share the key %d", first)
	}
	if again := keyOf(Origin{Identity: "one", Name: "renamed"}); again != first {
		t.Errorf("the key was %d and is %d", first, again)
	}
}
