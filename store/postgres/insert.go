package postgres

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"tacho/store/internal/schema"
	"tacho/store/record"
)

// fewestCopied is the number of rows from which COPY's speed is worth the risk of sending them twice.
const fewestCopied = 200

// A table is where rows go, and what becomes of one whose key is taken.
type table struct {
	name string
	// onConflict follows ON CONFLICT, and calls the row that is there "stored". Empty means DO NOTHING.
	// With it, no two rows of one insert may share a key.
	onConflict string
	// json names the column, if any, whose text is stored as JSON.
	json string
}

// An outcome says what became of some rows. The rest had a key that was taken.
type outcome struct {
	// added counts those that were inserted, or that changed a stored one.
	added int64
	// refused are the indexes of those that PostgreSQL will never take, and refusal is why for one.
	refused []int
	refusal error
}

// insertRows adds a host's rows to a table, in order, with a column for each field. A row that is
// refused holds back no other, and leaves tx usable. Text that PostgreSQL cannot hold is made [storable].
func insertRows[T any, P schema.Row[T]](
	ctx context.Context, tx pgx.Tx, into table, host int32, rows []T,
) (outcome, error) {
	var current T
	in := &inserter{
		tx:     tx,
		table:  into,
		host:   host,
		fields: P(&current).Fields(),
		load:   func(i int) { current = rows[i] },
	}
	if len(rows) >= fewestCopied && into.onConflict == "" {
		// COPY is twice as fast, but fails if any row is refused or is there already.
		if err := in.try(ctx, in.copy, 0, len(rows)); !refused(err) {
			return in.outcome, err
		}
	}
	err := in.insertGood(ctx, 0, len(rows))
	return in.outcome, err
}

type inserter struct {
	tx    pgx.Tx
	table table
	host  int32
	// fields point into the row that was last loaded.
	fields  []record.Field
	load    func(i int)
	outcome outcome
}

// insertGood halves the rows until it has found those that are refused.
func (in *inserter) insertGood(ctx context.Context, from, to int) error {
	if from == to {
		return nil
	}
	err := in.try(ctx, in.insert, from, to)
	if !refused(err) {
		return err
	}
	if to-from == 1 {
		in.outcome.refused = append(in.outcome.refused, from)
		in.outcome.refusal = fmt.Errorf("table %s refused a row: %s", in.table.name, err.Error())
		return nil
	}
	middle := (from + to) / 2
	if err := in.insertGood(ctx, from, middle); err != nil {
		return err
	}
	return in.insertGood(ctx, middle, to)
}

// try sends rows under a savepoint, as an error would otherwise end the transaction.
func (in *inserter) try(ctx context.Context, send func(context.Context, int, int) (int64, error), from, to int) error {
	if _, err := in.tx.Exec(ctx, "SAVEPOINT rows"); err != nil {
		return err
	}
	added, failed := send(ctx, from, to)
	end := "RELEASE rows"
	if refused(failed) {
		end = "ROLLBACK TO rows; RELEASE rows"
	} else if failed != nil {
		return failed
	}
	if _, err := in.tx.Exec(ctx, end); err != nil {
		return err
	}
	in.outcome.added += added
	return failed
}

func (in *inserter) copy(ctx context.Context, from, to int) (int64, error) {
	const flags, extensionLength, trailer = 0, 0, 0xffff
	data := make([]byte, 0, (to-from)*len(in.fields)*12)
	data = appendWords(append(data, "PGCOPY\n\xff\r\n\x00"...), flags, extensionLength)
	for i := from; i < to; i++ {
		in.load(i)
		data = binary.BigEndian.AppendUint16(data, uint16(1+len(in.fields)))
		data = appendWords(data, 4, uint32(in.host))
		for column := range in.fields {
			data = appendValue(data, &in.fields[column])
		}
	}
	data = binary.BigEndian.AppendUint16(data, trailer)
	sql := fmt.Sprintf("COPY tacho.%s (host, %s) FROM STDIN (FORMAT binary)", in.table.name, columns(in.fields))
	tag, err := in.tx.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(data), sql)
	return tag.RowsAffected(), err
}

// insert sends each column as an array. A temporary table would need a right of its own, and would
// bloat the catalog with every batch.
func (in *inserter) insert(ctx context.Context, from, to int) (int64, error) {
	const dimensions, hasNulls, lowerBound = 1, 1, 1
	arrays := make([][]byte, len(in.fields))
	selected := make([]string, len(in.fields))
	for column := range in.fields {
		name, oid := typeOf(&in.fields[column])
		arrays[column] = appendWords(nil, dimensions, hasNulls, oid, uint32(to-from), lowerBound)
		selected[column] = "unnest($" + strconv.Itoa(column+1) + "::" + name + "[])"
		if in.fields[column].Name == in.table.json {
			selected[column] += "::json"
		}
	}
	for i := from; i < to; i++ {
		in.load(i)
		for column := range in.fields {
			arrays[column] = appendValue(arrays[column], &in.fields[column])
		}
	}
	sql := fmt.Sprintf("INSERT INTO tacho.%s AS stored (host, %s) SELECT %d, %s ON CONFLICT %s", in.table.name,
		columns(in.fields), in.host, strings.Join(selected, ", "), cmp.Or(in.table.onConflict, "DO NOTHING"))
	formats := []int16{pgx.BinaryFormatCode}
	tag, err := in.tx.Conn().PgConn().ExecParams(ctx, sql, arrays, nil, formats, nil).Close()
	return tag.RowsAffected(), err
}
