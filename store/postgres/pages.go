package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tacho/store/internal/sieve"
	"tacho/store/record"
)

const (
	// Many scans stop at their first rows, so pages start small and grow.
	firstPage, largestPage = 512, 4096
	// rowsInPages is what the scans that are under way share. A set runs one for every host at once.
	rowsInPages = 32768
)

// A pager reads a host's rows in the order of an index, a page at a time. It visits them only once
// the connection is free again, so a visitor may take as long as it likes, and may read too.
type pager struct {
	host  *host
	table string
	// fields are what is read, and key those of them that order the rows.
	fields, key []record.Field
	newestFirst bool
	// start and end are conditions on the first of the key, in the order of the scan.
	start, end bound
	// sieve, if set, is asked before each page which rows to leave out.
	sieve func() sieve.Sieve
	// visit is called when fields hold a row, and must not change them.
	visit func() error
}

// A bound is a condition with its arguments.
type bound struct {
	sql  string
	args []any
}

func (p *pager) run(ctx context.Context) error {
	scans := &p.host.store.scans
	scans.Add(1)
	defer scans.Add(-1)
	var page packed
	for size := firstPage; ; size = max(firstPage, min(4*size, largestPage, rowsInPages/int(scans.Load()))) {
		page = page[:0]
		if err := p.host.store.pool.read(ctx, p.nextPage(&page, size)); err != nil {
			return err
		}
		rows := 0
		for rest := page; len(rest) > 0; rows++ {
			rest = rest.next(p.fields)
			if err := p.visit(); err != nil {
				return err
			}
		}
		if rows < size {
			return nil
		}
		// Beside the first start, the index might be read from there for every page.
		p.start = p.beyondLastRow()
	}
}

func (p *pager) nextPage(into *packed, size int) query {
	var wanted sieve.Sieve
	if p.sieve != nil {
		wanted = p.sieve()
	}
	order := columns(p.key)
	if p.newestFirst {
		order = strings.ReplaceAll(order, ",", " DESC,") + " DESC"
	}
	from := fmt.Sprintf("%s WHERE host = ? AND %s AND %s%s ORDER BY %s LIMIT ?",
		p.table, p.start.sql, p.end.sql, wanted.SQL, order)
	args := slices.Concat([]any{p.host.key}, p.start.args, p.end.args, wanted.Args, []any{size})
	return packing(into, p.fields, from, args...)
}

func (p *pager) beyondLastRow() bound {
	var args []any
	for _, f := range p.key {
		switch {
		case f.Time != nil:
			args = append(args, *f.Time)
		case f.Int != nil:
			args = append(args, f.Int.V)
		default:
			args = append(args, *f.Text)
		}
	}
	beyond := ">"
	if p.newestFirst {
		beyond = "<"
	}
	sql := fmt.Sprintf("(%s) %s (?%s)", columns(p.key), beyond, strings.Repeat(", ?", len(args)-1))
	return bound{sql: sql, args: args}
}

// named returns the fields of those names, in that order.
func named(fields []record.Field, names ...string) (chosen []record.Field) {
	for _, name := range names {
		chosen = append(chosen, fields[slices.IndexFunc(fields, func(f record.Field) bool { return f.Name == name })])
	}
	return chosen
}

// visitCopy gives visit a copy of *current, which it may change.
func visitCopy[T any](current *T, visit func(*T) error) func() error {
	var visited T
	return func() error {
		visited = *current
		return visit(&visited)
	}
}
