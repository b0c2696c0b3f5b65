package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tacho/store/internal/schema"
	"tacho/store/internal/sieve"
	"tacho/store/record"
)

// pageRows is how many requests are read in one transaction.
const pageRows = 512

// A direction is the order of a scan, in SQL.
type direction struct{ order, beyond string }

func oldestFirst() direction { return direction{order: "ASC", beyond: ">"} }
func newestFirst() direction { return direction{order: "DESC", beyond: "<"} }

// A pager reads requests a page at a time, and visits them only once the page's
// transaction has ended. So a visitor may take as long as it likes: it does not keep
// the WAL from being reused.
type pager struct {
	db    *DB
	dir   direction
	visit func(*record.Request) error
	// sieve, if set, is asked before each page which rows to leave out.
	sieve func() sieve.Sieve
	// newest is the highest rowid at the start. What is added later is left out, so that
	// a scan ends, and sees all of an import or none.
	newest int64

	// fields point into current and rowid, which is the last row read.
	fields  []record.Field
	current record.Request
	rowid   record.Opt[int64]
	page    []record.Request
}

func (db *DB) pageRequests(
	ctx context.Context, dir direction, span record.Span, visit func(*record.Request) error, only []string,
) error {
	p := &pager{db: db, dir: dir, visit: visit}
	return p.run(ctx, span, only)
}

func (p *pager) run(ctx context.Context, span record.Span, only []string) error {
	p.fields = slices.DeleteFunc(schema.RequestFields(&p.current, only), func(f record.Field) bool {
		return f.Name == "started_at"
	})
	p.fields = append(p.fields,
		// A fraction, from an edit by hand, would read as 1970 and start the scan over.
		record.Field{Name: "CAST(started_at AS INTEGER)", Time: &p.current.StartedAt},
		record.Field{Name: "rowid", Int: &p.rowid},
	)
	err := p.db.sql.QueryRowContext(ctx, "SELECT coalesce(max(rowid), 0) FROM requests").Scan(&p.newest)
	if err != nil {
		return p.db.explain(err)
	}
	return p.scan(ctx, span.From.UnixMicro(), span.To.UnixMicro())
}

func (p *pager) scan(ctx context.Context, from, to int64) error {
	for {
		full, err := p.next(ctx, "started_at >= ? AND started_at < ?", from, to)
		if err != nil || !full {
			return err
		}
		// The rest of that moment has a query of its own. SQLite would answer a condition
		// on both keys at once by reading the moment from its start, for every page.
		moment := p.current.StartedAt.UnixMicro()
		for full {
			full, err = p.next(ctx, "started_at = ? AND rowid "+p.dir.beyond+" ?", moment, p.rowid.V)
			if err != nil {
				return err
			}
		}
		if p.dir == oldestFirst() {
			from = moment + 1
		} else {
			to = moment
		}
	}
}

// next visits the first page of the rows that meet a condition with two arguments.
func (p *pager) next(ctx context.Context, condition string, a, b int64) (full bool, err error) {
	var wanted sieve.Sieve
	if p.sieve != nil {
		wanted = p.sieve()
	}
	args := append([]any{a, b, p.newest}, wanted.Args...)
	// The plus keeps SQLite from choosing the rowid over the index.
	from := fmt.Sprintf("requests WHERE %s AND +rowid <= ?%s ORDER BY started_at %s, rowid %[3]s LIMIT %d",
		condition, wanted.SQL, p.dir.order, pageRows)
	read := func() error {
		p.page = p.page[:0]
		return scanFields(ctx, p.db, p.fields, p.keep, from, args...)
	}
	err = read()
	if errors.Is(err, errChanged) {
		// With a writer there, the next connection can take locks.
		err = read()
	}
	if err != nil {
		return false, err
	}
	for i := range p.page {
		if err := p.visit(&p.page[i]); err != nil {
			return false, err
		}
	}
	return len(p.page) == pageRows, nil
}

func (p *pager) keep() error {
	p.page = append(p.page, p.current)
	return nil
}
