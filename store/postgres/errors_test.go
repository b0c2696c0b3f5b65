package postgres

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"tacho/store"
	"tacho/store/postgres/postgrestest"
)

func expectFailure(t *testing.T, err, kind error, step string, secrets ...string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), step) {
		t.Errorf("the error is %q, want one of the kind %q that says %q", err, kind, step)
	}
	for _, secret := range secrets {
		if text := fmt.Sprintf("%v %+v %#v", err, err, err); strings.Contains(text, secret) {
			t.Errorf("%q is in %s", secret, text)
		}
	}
}

func TestNoPartOfAPasswordIsShown(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"postgres://u:4711/sesame@127.0.0.1/db",
		"postgres://u:4711?sesame@127.0.0.1/db",
		"postgres://u:4711#sesame@127.0.0.1/db",
		"postgres://u:4711@sesame@127.0.0.1/db",
		"postgres://u:4711%sesame@127.0.0.1/db",
		"postgres://u:sesame",
		"postgres://u:sesame/db",
		"postgres://u:sesame@127.0.0.1:port/db",
		"postgres://u:sesame@[::1/db",
		"postgres://u:sesame@127.0.0.1/db?sslmode=sure",
		"postgres://u:sesame@127.0.0.1/db?sslmode=verify-ca&sslrootcert=/no/such/file",
		"postgres://127.0.0.1/db?password=4711#sesame",
		"postgres://127.0.0.1/db?password=4711&sesame",
		"postgres://127.0.0.1/db?password=4711%sesame",
		"postgres:/u:sesame@127.0.0.1/db",
		"postgress://u:sesame@127.0.0.1/db",
		" postgres://u:sesame@127.0.0.1/db",
		"host=127.0.0.1 password=sesame",
	} {
		if !IsURL(url) {
			t.Errorf("%q would be taken for a path", url)
		}
		expectFailure(t, CheckURL(url), ErrURL, "URL", "4711", "sesame")
		expect(t, "the redacted "+url, Redacted(url), "postgres://…")
	}
	for _, url := range []string{
		"postgres://u:sesame@db.example:5433/fleet",
		"postgresql://u:s%40%2F:e!$&'()*+,;=same@db.example:5433/fleet?sslmode=require",
		"postgres://db.example:5433/fleet?user=u&password=sesame&sslpassword=sesame",
	} {
		expect(t, "the redacted "+url, Redacted(url), "postgres://u@db.example:5433/fleet")
	}
	for _, path := range []string{"tacho.db", "postgres", "postgres/tacho.db", `C:\tacho.db`} {
		if IsURL(path) {
			t.Errorf("%q is taken for a URL", path)
		}
	}
}

func TestEachFailureIsNamedWithTheNextStep(t *testing.T) {
	t.Parallel()
	d := server.Database(t)
	const password = "p@ss/w:rd? #%'"
	stranger, err := d.NewRole(password)
	succeed(t, err)
	reader, err := d.NewRole(password, "pg_read_all_data")
	succeed(t, err)
	reading := func(url string, kind error, step string) {
		t.Helper()
		_, err := Open(t.Context(), url)
		expectFailure(t, err, kind, step, d.Password, "sesame", "p@ss", "p%40ss")
	}
	writing := func(url string, kind error, step string) {
		t.Helper()
		expectFailure(t, openPool(t, url).migrate(t.Context()), kind, step, d.Password, "p@ss", "p%40ss")
	}
	reading(strings.Replace(d.URL, d.Password, "sesame", 1), ErrLogin, "check the user and the password")
	reading(d.URL+"_typo", ErrNoDatabase, "createdb")
	reading(d.URL+"?password="+d.Password+"&sesame=1", ErrURL, "option")
	reading(d.URL+"?sslmode=require", ErrUnreachable, "TLS")
	reading(reader, ErrEmpty, "tacho serve")
	writing(reader, ErrRights, "owns the database")
	writing(d.URL+"?default_transaction_read_only=on", store.ErrUnwritable, "primary")

	succeed(t, postgrestest.Exec(d.URL, "CREATE SCHEMA tacho", "CREATE TABLE tacho.notes ()"))
	writing(d.URL, store.ErrForeign, "another database")
	succeed(t, postgrestest.Exec(d.URL, "DROP TABLE tacho.notes"))
	succeed(t, openPool(t, d.URL).migrate(t.Context()))
	reading(reader, ErrEmpty, "tacho serve")
	reading(stranger, ErrRights, "GRANT USAGE ON SCHEMA tacho")

	succeed(t, postgrestest.Exec(d.URL, "INSERT INTO tacho.migrations (version) VALUES (1000)"))
	reading(reader, store.ErrNewerFormat, "upgrade tacho")
	writing(d.URL, store.ErrNewerFormat, "upgrade tacho")
}

func TestAServerThatIsSilentOrGoneIsNamed(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	succeed(t, err)
	url := "postgres://u:sesame@" + silent.Addr().String() + "/db"
	if got := openPool(t, url).Config().ConnConfig.ConnectTimeout; got != connectTimeout {
		t.Errorf("the timeout is %v by default", got)
	}
	_, err = Open(t.Context(), url+"?connect_timeout=1")
	expectFailure(t, err, ErrUnreachable, "no answer in time", "sesame")
	succeed(t, silent.Close())
	_, err = Open(t.Context(), url)
	expectFailure(t, err, ErrUnreachable, "refused", "sesame")
}
