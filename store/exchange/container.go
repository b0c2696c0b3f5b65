package exchange

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxLine is a thousand times an exported line.
	maxLine = 1 << 20
	// maxLogRow bounds any other row, which may hold a whole prompt.
	maxLogRow = 32 << 20
	// headSize is how much of a file shows what it is, and how it writes numbers and dates.
	headSize = 256 << 10
)

var errRowTooLong = fmt.Errorf("it is over %d MiB; look for a quote that is not closed, or export without the prompts",
	maxLogRow>>20)

// readContainer finds out what the bytes are, and hands their rows to take.
func (rd *reading) readContainer(from io.Reader) error {
	raw, head, err := peek(from)
	if err == nil && bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		raw, head, err = peek(&gunzipper{from: raw})
	}
	if err != nil {
		return err
	}
	if bytes.HasPrefix(head, []byte("PAR1")) {
		if err := rd.expect("parquet"); err != nil {
			return err
		}
		return rd.readParquet(raw)
	}
	if err := refuseForeign(head); err != nil {
		return err
	}
	text, head, err := peek(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	start := bytes.TrimLeft(head, " \t\r\n\uFEFF")
	if len(start) == 0 || start[0] == '{' || startsArray(start) {
		return rd.readJSON(text, start)
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return errors.New("it is not text that tacho can read; save it as UTF-8")
	}
	header, found := rd.findHeader(head)
	if !found && rd.askedFormat() != "csv" {
		return rd.readJSON(text, start)
	}
	if err := rd.expect("csv"); err != nil {
		return err
	}
	return rd.readTable(text, head, header)
}

// peek returns a copy of the first bytes, and a reader that still has them.
func peek(from io.Reader) (io.Reader, []byte, error) {
	head, err := io.ReadAll(io.LimitReader(from, headSize))
	if len(head) < headSize {
		// A terminal would wait for a second end.
		return bytes.NewReader(head), head, err
	}
	return io.MultiReader(bytes.NewReader(head), bufio.NewReader(from)), head, err
}

// startsArray tells one from a title in brackets.
func startsArray(text []byte) bool {
	rest, opens := bytes.CutPrefix(text, []byte("["))
	rest = bytes.TrimSpace(rest)
	return opens && (len(rest) == 0 || bytes.ContainsAny(rest[:1], `{[]"`))
}

// A gunzipper says what its errors mean for the file.
type gunzipper struct {
	from  io.Reader
	plain *gzip.Reader
}

func (g *gunzipper) Read(p []byte) (n int, err error) {
	if g.plain == nil {
		g.plain, err = gzip.NewReader(g.from)
	}
	if err == nil {
		n, err = g.plain.Read(p)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		// It is not wrapped, or a parser would take an unexpected EOF for its own.
		return n, errors.New("its gzip is damaged or cut short (" + err.Error() + "); copy the file again")
	}
	return n, err
}

// refuseForeign knows the files that people are likely to try.
func refuseForeign(head []byte) error {
	for magic, problem := range map[string]string{
		"PK\x03\x04":       "it is a workbook or a zip archive; save the sheet as CSV, or unpack it",
		"\xd0\xcf\x11\xe0": "it is a workbook; save the sheet as CSV",
		"\x28\xb5\x2f\xfd": "it is packed with zstd; try zstd -dc FILE | tacho import -",
		"\xfd7zXZ":         "it is packed with xz; try xz -dc FILE | tacho import -",
		"BZh9":             "it is packed with bzip2; try bzip2 -dc FILE | tacho import -",
		"SQLite format 3": "it is a SQLite database; for tacho's, pipe in tacho export --db FILE, and for " +
			"llama-swap's, sqlite3 -json FILE 'SELECT * FROM activity'",
	} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return errors.New(problem)
		}
	}
	return nil
}

// askedFormat is the container that the option or else the file's name gives, if any.
func (rd *reading) askedFormat() string {
	if rd.asksForLog() {
		return ""
	}
	format := rd.Format
	if format == "" {
		format = strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(strings.ToLower(rd.Name), ".gz")), ".")
	}
	switch format {
	case "jsonl", "json", "ndjson":
		return "jsonl"
	case "csv", "tsv":
		return "csv"
	case "parquet":
		return format
	}
	return ""
}

// expect refuses contents other than those that were asked for.
func (rd *reading) expect(found string) error {
	switch asked := rd.askedFormat(); {
	case asked == "" || asked == found:
		return nil
	case rd.Format != "":
		return fmt.Errorf("it is not %s; try --format %s", rd.Format, found)
	case found == "jsonl":
		// Scripts may rely on JSON lines being read under any name.
		return nil
	default:
		return fmt.Errorf("its name says %s, but it looks like %s; try --format %[2]s", asked, found)
	}
}

// A rowLimiter fails once more than maxLogRow has been read since its last reset.
type rowLimiter struct {
	from io.Reader
	read int
}

func (l *rowLimiter) reset() { l.read = 0 }

func (l *rowLimiter) Read(p []byte) (int, error) {
	if l.read > maxLogRow {
		return 0, errRowTooLong
	}
	n, err := l.from.Read(p[:min(len(p), headSize)])
	l.read += n
	return n, err
}
