package exchange

import (
	"encoding/csv"
	"io"
	"strings"
	"unicode"

	"tacho/store/record"
)

type csvWriter struct {
	w   *csv.Writer
	row []string
}

// newCSV writes a header and a row for each request. Unknown is an empty cell.
func newCSV(w io.Writer) Writer {
	c := &csvWriter{w: csv.NewWriter(w)}
	for _, f := range new(record.Request).Fields() {
		c.row = append(c.row, f.Name)
	}
	_ = c.w.Write(c.row) // Close reports it
	return c
}

func (c *csvWriter) Write(r *record.Request) error {
	for i, f := range exported(r).Fields() {
		if f.Text != nil {
			c.row[i] = escapeFormula(*f.Text)
			continue
		}
		value, err := f.MarshalJSON()
		if err != nil {
			return err
		}
		c.row[i] = strings.TrimPrefix(strings.Trim(string(value), `"`), "null")
	}
	return c.w.Write(c.row)
}

// escapeFormula keeps a spreadsheet from running users' text as a formula.
func escapeFormula(text string) string {
	if needsEscape(text) {
		return "'" + text
	}
	return text
}

func unescapeFormula(cell string) string {
	if needsEscape(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

// needsEscape also holds for text that looks as if it had been escaped, so that undoing it is exact.
func needsEscape(text string) bool {
	text = strings.TrimLeft(text, "'")
	visible := strings.TrimLeftFunc(text, unicode.IsSpace)
	return strings.IndexAny(text, "\t\r\n") == 0 || strings.IndexAny(visible, "=+-@＝＋－＠") == 0
}

func (c *csvWriter) Close() error {
	c.w.Flush()
	return c.w.Error()
}
