package exchange

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"
)

// readTable reads the CSV or Markdown below a header. head is the text's first bytes.
func (rd *reading) readTable(text io.Reader, head []byte, h header) error {
	if _, err := io.CopyN(io.Discard, text, int64(h.end)); err != nil {
		return err
	}
	rd.numbers.pointLikely = h.delimiter == ','
	// The first row shows which command to suggest, so the header alone is judged only if there is none.
	sample := head[h.end:]
	if len(head) == headSize {
		sample = sample[:bytes.LastIndexAny(sample, "\r\n")+1]
	}
	_ = h.eachRow(bytes.NewReader(sample), func(w *row) error { // the second pass reports any fault
		rd.preview(w)
		return nil
	})
	if err := h.eachRow(text, rd.take); err != nil {
		return err
	}
	return rd.chooseDialect(h.newRow())
}

func (h *header) newRow() *row {
	return &row{keys: h.names, values: make([]gjson.Result, len(h.names)), table: true, cells: true, counted: "line"}
}

func (h *header) eachRow(text io.Reader, visit func(*row) error) error {
	w := h.newRow()
	take := func(line int, cells []string) error {
		w.number = h.line + line
		if h.isFiller(cells) {
			return nil
		}
		if err := h.fill(w, cells); err != nil {
			return fmt.Errorf("%s: %w", w.place(), err)
		}
		return visit(w)
	}
	if h.markdown {
		return h.eachMarkdownRow(text, take)
	}
	return h.eachCSVRow(text, take)
}

// hiddenCR stands for a CR while encoding/csv reads, which would drop one before a cell's LF. UTF-8 has no such byte.
const hiddenCR = "\xff"

func (h *header) hidesCR() bool { return h.verbatim && h.ending == "\n" }

func (h *header) eachCSVRow(text io.Reader, take func(line int, cells []string) error) error {
	if h.ending == "\r" {
		text = crReplacer{from: text, with: '\n'}
	} else if h.hidesCR() {
		text = crReplacer{from: text, with: hiddenCR[0]}
	}
	limiter := &rowLimiter{from: text}
	rows := csv.NewReader(limiter)
	rows.Comma = h.delimiter
	rows.FieldsPerRecord = -1
	rows.ReuseRecord = true
	rows.TrimLeadingSpace = !h.verbatim && h.delimiter != '\t'
	for line := 0; ; limiter.reset() {
		cells, err := rows.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf(`line %d: %w; put such a cell in quotes, and write each quote in it as ""`,
				h.line+malformed.StartLine, malformed.Err)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", h.line+line+1, err)
		}
		line, _ = rows.FieldPos(0)
		if err := take(line, cells); err != nil {
			return err
		}
	}
}

// eachMarkdownRow goes on past the table's end, to the next one that has its header.
func (h *header) eachMarkdownRow(text io.Reader, take func(line int, cells []string) error) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLine)
	inTable := true
	for line := 1; lines.Scan(); line++ {
		cells := markdownCells(lines.Text())
		inTable = len(cells) > 1 && (inTable || h.isRepeated(cells))
		if !inTable || strings.Trim(lines.Text(), "|-: ") == "" {
			continue
		}
		if err := take(line, cells); err != nil {
			return err
		}
	}
	return lines.Err()
}

// isFiller holds for an empty row, and for the header of a second file that was joined on.
func (h *header) isFiller(cells []string) bool {
	return !slices.ContainsFunc(cells, isFilled) || h.isRepeated(cells)
}

func isFilled(cell string) bool { return trimCell(cell) != "" }

func trimCell(cell string) string {
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(cell, "\uFEFF"), hiddenCR))
}

func (h *header) isRepeated(cells []string) bool {
	return slices.EqualFunc(cells, h.names, func(cell, name string) bool { return trimCell(cell) == name })
}

func (h *header) fill(w *row, cells []string) error {
	shared := min(len(cells), len(h.names))
	if slices.ContainsFunc(cells[shared:], isFilled) || slices.ContainsFunc(h.names[shared:], isFilled) {
		return fmt.Errorf("it has %d cells, and the header %d; complete or remove the row, "+
			"and put quotes around a cell that holds %q", len(cells), len(h.names), h.delimiter)
	}
	for i, cell := range cells[:shared] {
		switch {
		case h.hidesCR():
			cell = strings.ReplaceAll(cell, hiddenCR, "\r")
		case h.verbatim:
		case isNull(cell):
			cell = ""
		default:
			cell = norm.NFC.String(strings.TrimSpace(cell))
		}
		w.values[i] = textValue(unescapeFormula(cell))
	}
	return nil
}

// isNull knows what databases, R, pandas and spreadsheets write for no value.
func isNull(cell string) bool {
	switch strings.TrimSpace(cell) {
	case "", "-", "NULL", "null", `\N`, "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None":
		return true
	}
	return false
}

// A crReplacer puts another byte in the place of each CR.
type crReplacer struct {
	from io.Reader
	with byte
}

func (c crReplacer) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = c.with
		}
	}
	return n, err
}
