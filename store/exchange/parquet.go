package exchange

import (
	"io"

	"github.com/parquet-go/parquet-go"

	"tacho/store/record"
)

// rowGroup is how many rows are held before they are written.
const rowGroup = 50_000

type parquetWriter struct {
	w *parquet.GenericWriter[any] // its rows come from Fields, not from a Go type
	// columns gives each field's place, as the schema has them in order of name.
	columns []int
	row     []parquet.Row
}

func newParquet(w io.Writer) Writer {
	fields := new(record.Request).Fields()
	group := parquet.Group{}
	for _, f := range fields {
		node := parquet.String()
		switch {
		case f.Int != nil:
			node = parquet.Int(64)
		case f.Real != nil:
			node = parquet.Leaf(parquet.DoubleType)
		case f.Bool != nil:
			node = parquet.Leaf(parquet.BooleanType)
		case f.Time != nil:
			node = parquet.Timestamp(parquet.Microsecond)
		}
		group[f.Name] = parquet.Optional(node)
	}
	schema := parquet.NewSchema("request", group)
	p := &parquetWriter{
		w: parquet.NewGenericWriter[any](w, schema, parquet.MaxRowsPerRowGroup(rowGroup),
			parquet.Compression(&parquet.Zstd)),
		row: []parquet.Row{make(parquet.Row, len(fields))},
	}
	for _, f := range fields {
		column, _ := schema.Lookup(f.Name) // it was just added
		p.columns = append(p.columns, column.ColumnIndex)
	}
	return p
}

func (p *parquetWriter) Write(r *record.Request) error {
	for i, f := range exported(r).Fields() {
		value := parquet.NullValue()
		defined := 1
		switch {
		case f.Int != nil && f.Int.Known:
			value = parquet.Int64Value(f.Int.V)
		case f.Real != nil && f.Real.Known:
			value = parquet.DoubleValue(f.Real.V)
		case f.Bool != nil && f.Bool.Known:
			value = parquet.BooleanValue(f.Bool.V)
		case f.Time != nil:
			value = parquet.Int64Value(f.Time.UnixMicro())
		case f.Text != nil && *f.Text != "":
			value = parquet.ByteArrayValue([]byte(*f.Text))
		default:
			defined = 0
		}
		p.row[0][p.columns[i]] = value.Level(0, defined, p.columns[i])
	}
	_, err := p.w.WriteRows(p.row)
	return err
}

func (p *parquetWriter) Close() error { return p.w.Close() }
