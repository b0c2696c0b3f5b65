package exchange

import (
	"bytes"
	"encoding/csv"
	"regexp"
	"slices"
	"strings"
)

// A header is a table's line of names, and what that shows of the table.
type header struct {
	names     []string
	delimiter rune
	// markdown is set for rows that stand between bars.
	markdown bool
	// verbatim is set if it is as export wrote it. No space in a cell is then padding, and no word means null.
	verbatim bool
	// ending ends the line, which is line number line and is followed by the byte at offset end.
	ending    string
	line, end int
}

// maxTitle is how many lines may stand above a header.
const maxTitle = 50

var (
	// delimiterLine is Excel's way to name the delimiter.
	delimiterLine = regexp.MustCompile(`(?i)^"?sep=([[:punct:]\t])"?[,;\t]*$`)
	firstLine     = regexp.MustCompile(`^([^\r\n]*)(\r*\n|\r|$)`)
)

// findHeader takes the first line that names a column of times. Without one it takes the first of the
// widest lines, for the message that asks which column that is.
func (rd *reading) findHeader(head []byte) (h header, found bool) {
	delimiters := ",;\t|"
	widest := header{delimiter: ','}
	for line, end := 1, 0; line <= maxTitle && end < len(head); line++ {
		m := firstLine.FindSubmatch(head[end:])
		end += len(m[0])
		if named := delimiterLine.FindSubmatch(m[1]); named != nil {
			delimiters = string(named[1])
			continue
		}
		for _, delimiter := range delimiters {
			h := splitHeader(m[1], delimiter)
			h.ending = string(m[2])
			h.line = line
			h.end = end
			if len(h.names) > 1 && rd.holdsTime(h.names) && h.width() > widest.width()/2 {
				return h, true
			}
			if h.width() > widest.width() {
				widest = h
			}
		}
	}
	return widest, widest.width() > 1
}

func (h *header) width() int {
	return len(slices.DeleteFunc(slices.Clone(h.names), func(name string) bool { return name == "" }))
}

func splitHeader(line []byte, delimiter rune) header {
	h := header{delimiter: delimiter, markdown: delimiter == '|' && bytes.HasPrefix(line, []byte("| "))}
	if h.markdown {
		h.names = markdownCells(string(line))
	} else {
		cells := csv.NewReader(bytes.NewReader(line))
		cells.Comma = delimiter
		cells.TrimLeadingSpace = delimiter != '\t'
		cells.LazyQuotes = true
		h.names, _ = cells.Read() // a line that cannot be read has no names
	}
	// Every release's export has these, in this order.
	h.verbatim = len(h.names) > 3 && slices.Equal(h.names[:4], []string{"id", "started_at", "upstream", "model"}) &&
		slices.Contains(h.names, "usage_injected") && !bytes.Contains(line, []byte(" "))
	for i, name := range h.names {
		h.names[i] = strings.TrimSpace(strings.TrimLeft(name, "\uFEFF#"))
	}
	return h
}

func (rd *reading) holdsTime(names []string) bool {
	first := row{keys: names}
	return logOf(names) != "" || first.index(rd.sourceOf("started_at")) >= 0 || first.index(rd.sourceOf(endedAt)) >= 0
}

// markdownCells splits a row, in which \| is a bar that parts nothing.
func markdownCells(line string) []string {
	line = strings.ReplaceAll(strings.TrimSpace(line), `\|`, "\n")
	cells := strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|"), "|")
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "\n", "|")
	}
	return cells
}
