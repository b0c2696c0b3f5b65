package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/tidwall/gjson"

	"tacho/internal/contain"
)

// readParquet copies the file first: its index is at its end, and a pipe cannot go back.
func (rd *reading) readParquet(from io.Reader) error {
	copied, err := os.CreateTemp("", "tacho-import-")
	if err != nil {
		return fmt.Errorf("%w; name another folder in TMPDIR", err)
	}
	// Where an open file can lose its name, even a kill then leaves nothing.
	if os.Remove(copied.Name()) != nil {
		defer os.RemoveAll(copied.Name())
	}
	defer copied.Close() //nolint:errcheck // it is thrown away
	size, err := io.Copy(copied, from)
	if err != nil {
		return err
	}
	err = contain.Catch(func() error { return rd.readParquetFile(copied, size) })
	if _, panicked := errors.AsType[*contain.Panic](err); panicked {
		return damagedParquet(errors.New("it cannot be decoded"))
	}
	return err
}

func damagedParquet(cause error) error {
	return fmt.Errorf("its Parquet is damaged or cut short (%w); export or copy it again", cause)
}

func (rd *reading) readParquetFile(from io.ReaderAt, size int64) error {
	file, err := parquet.OpenFile(from, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return damagedParquet(err)
	}
	w := row{table: true, counted: "row"}
	var columns []parquet.LeafColumn
	for _, path := range file.Schema().Columns() {
		column, _ := file.Schema().Lookup(path...) // it was just listed
		columns = append(columns, column)
		w.keys = append(w.keys, strings.Join(path, "."))
	}
	w.values = make([]gjson.Result, len(columns))
	for _, group := range file.RowGroups() {
		if err := rd.readRowGroup(group.Rows(), columns, &w); err != nil {
			return err
		}
	}
	return nil
}

func (rd *reading) readRowGroup(rows parquet.Rows, columns []parquet.LeafColumn, w *row) error {
	defer func() { _ = rows.Close() }() // they were only read
	batch := make([]parquet.Row, 64)
	for {
		n, readErr := rows.ReadRows(batch)
		for _, values := range batch[:n] {
			w.number++
			for _, v := range values {
				w.values[v.Column()] = parquetValue(v, columns[v.Column()])
			}
			if err := rd.take(w); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return damagedParquet(readErr)
		}
	}
}

func parquetValue(v parquet.Value, column parquet.LeafColumn) gjson.Result {
	logical := cmp.Or(column.Node.Type().LogicalType(), &format.LogicalType{}).Value
	timestamp, isTime := logical.(*format.TimestampType)
	decimal, isDecimal := logical.(*format.DecimalType)
	whole := v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64
	switch {
	case v.IsNull():
		return gjson.Result{}
	case column.MaxRepetitionLevel > 0:
		return gjson.Parse("[]")
	case isTime:
		at := time.Unix(0, v.Int64()*int64(timestamp.Unit.Value.Duration()))
		if !timestamp.IsAdjustedToUTC {
			return textValue(at.UTC().Format("2006-01-02 15:04:05.999999"))
		}
		return textValue(at.UTC().Format(time.RFC3339Nano))
	case isDecimal && whole:
		return numberValue(float64(v.Int64()) / math.Pow10(int(decimal.Scale)))
	case whole:
		return gjson.Parse(strconv.FormatInt(v.Int64(), 10))
	case v.Kind() == parquet.Double:
		return numberValue(v.Double())
	case v.Kind() == parquet.Float:
		return numberValue(float64(v.Float()))
	case v.Kind() == parquet.Boolean:
		return gjson.Parse(strconv.FormatBool(v.Boolean()))
	case v.Kind() == parquet.ByteArray:
		return textValue(string(v.ByteArray()))
	}
	// No key takes an object, so a column of another type is refused if it is used.
	return gjson.Parse("{}")
}

// numberValue takes NaN for unknown, as pandas does.
func numberValue(x float64) gjson.Result {
	if math.IsNaN(x) {
		return gjson.Result{}
	}
	return gjson.Result{Type: gjson.Number, Num: x}
}
