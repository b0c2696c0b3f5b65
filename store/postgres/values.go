package postgres

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"tacho/store/internal/schema"
	"tacho/store/record"
)

// Fields travel in PostgreSQL's binary format, in which a value is its length and its bytes. Going
// through pgx's codecs would allocate for each of a request's sixty.

const (
	nullLength = math.MaxUint32
	// epoch is where PostgreSQL's times start, 2000-01-01, in microseconds since 1970.
	epoch = 946_684_800_000_000
)

// columns quotes the names, as "user" is reserved.
func columns(fields []record.Field) string {
	return `"` + strings.Join(schema.Names(fields), `", "`) + `"`
}

// storable replaces what PostgreSQL refuses in text: NUL, and bytes that are not UTF-8.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func typeOf(f *record.Field) (name string, oid uint32) {
	switch {
	case f.Int != nil:
		return "bigint", pgtype.Int8OID
	case f.Real != nil:
		return "double precision", pgtype.Float8OID
	case f.Bool != nil:
		return "boolean", pgtype.BoolOID
	case f.Time != nil:
		return "timestamptz", pgtype.TimestamptzOID
	}
	return "text", pgtype.TextOID
}

func appendWords(to []byte, words ...uint32) []byte {
	for _, word := range words {
		to = binary.BigEndian.AppendUint32(to, word)
	}
	return to
}

// appendValue writes NaN as NULL, as SQLite does.
func appendValue(to []byte, f *record.Field) []byte {
	switch {
	case f.Text != nil && *f.Text != "":
		text := storable(*f.Text)
		return append(appendWords(to, uint32(len(text))), text...)
	case f.Int != nil && f.Int.Known:
		return binary.BigEndian.AppendUint64(appendWords(to, 8), uint64(f.Int.V))
	case f.Real != nil && f.Real.Known && !math.IsNaN(f.Real.V):
		return binary.BigEndian.AppendUint64(appendWords(to, 8), math.Float64bits(f.Real.V))
	case f.Time != nil:
		return binary.BigEndian.AppendUint64(appendWords(to, 8), uint64(f.Time.UnixMicro()-epoch))
	case f.Bool != nil && f.Bool.Is(true):
		return append(appendWords(to, 1), 1)
	case f.Bool != nil && f.Bool.Is(false):
		return append(appendWords(to, 1), 0)
	}
	return appendWords(to, nullLength)
}

// packed are rows that have been read and not yet decoded: their values, one after another.
type packed []byte

func (p *packed) add(values [][]byte) {
	for _, value := range values {
		// No empty value means more than NULL does.
		*p = append(binary.AppendUvarint(*p, uint64(len(value))), value...)
	}
}

// next decodes the first row into fields, and returns the others.
func (p packed) next(fields []record.Field) packed {
	for i := range fields {
		length, n := binary.Uvarint(p)
		end := n + int(length)
		setValue(&fields[i], p[n:end])
		p = p[end:]
	}
	return p
}

// setValue reads a value of the wrong size, which only a column altered by hand can give, as unknown.
func setValue(f *record.Field, value []byte) {
	var word uint64
	isWord := len(value) == 8
	if isWord {
		word = binary.BigEndian.Uint64(value)
	}
	switch {
	case f.Text != nil:
		// Most text is that of the row before, and then costs no allocation.
		if *f.Text != string(value) {
			*f.Text = string(value)
		}
	case f.Int != nil:
		*f.Int = record.Opt[int64]{V: int64(word), Known: isWord}
	case f.Real != nil:
		*f.Real = record.Opt[float64]{V: math.Float64frombits(word), Known: isWord}
	case f.Bool != nil:
		*f.Bool = record.Opt[bool]{V: slices.Equal(value, []byte{1}), Known: len(value) == 1}
	case f.Time != nil:
		*f.Time = time.UnixMicro(int64(word) + epoch).UTC()
	}
}
