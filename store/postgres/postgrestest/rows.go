package postgrestest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"tacho/store"
)

// Rows are those of one host, each spelt as its table and its values, in sorted order.
type Rows []string

// sentTables are what a host sends.
func sentTables() []string {
	return strings.Fields("requests server_samples gpu_samples uptime counters traits calibrations sightings notes")
}

// SentRows reads every column of the SQLite file at path, and the same of its host in the store. It
// does so in plain SQL, and shares no code with what it is used to check.
func (d *Database) SentRows(ctx context.Context, path string) (local, central Rows, err error) {
	db, err := store.Open(ctx, path)
	if err != nil {
		return nil, nil, err
	}
	identity, err := db.Identity(ctx)
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, nil, err
	}
	// Open fails only for an unknown driver.
	uri := url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(5000)"}
	file, _ := sql.Open("sqlite", uri.String())
	defer file.Close() //nolint:errcheck // it was only read
	server, _ := sql.Open("pgx", d.AdminURL)
	defer server.Close() //nolint:errcheck // likewise
	for _, table := range sentTables() {
		columns, err := local.read(ctx, file, table, "SELECT * FROM "+table)
		if err != nil {
			return nil, nil, err
		}
		query := fmt.Sprintf(`SELECT "%s" FROM tacho.%s
			WHERE host = (SELECT id FROM tacho.hosts WHERE identity = '%s')`,
			strings.Join(columns, `", "`), table, identity)
		if _, err := central.read(ctx, server, table, query); err != nil {
			return nil, nil, err
		}
	}
	slices.Sort(local)
	slices.Sort(central)
	return local, central, nil
}

func (r *Rows) read(ctx context.Context, from *sql.DB, table, query string) (columns []string, err error) {
	rows, err := from.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if columns, err = rows.Columns(); err != nil {
		return nil, err
	}
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new(spelt)
	}
	for rows.Next() {
		if err := rows.Scan(values...); err != nil {
			return nil, err
		}
		*r = append(*r, fmt.Sprint(table, values))
	}
	return columns, rows.Err()
}

// A spelt value is as SQLite would have it.
type spelt struct{ text string }

func (s *spelt) String() string { return s.text }

func (s *spelt) Scan(value any) error {
	switch v := value.(type) {
	case time.Time:
		value = v.UnixMicro()
	case bool:
		value = map[bool]int{true: 1}[v]
	case []byte:
		value = string(v)
	}
	s.text = fmt.Sprintf("%#v", value)
	return nil
}
