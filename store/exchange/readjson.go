package exchange

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

var errNotUTF8 = errors.New("it is not UTF-8; save the file as UTF-8")

// pageStart matches an API's reply up to its list of rows.
var pageStart = regexp.MustCompile(`^\{\s*("\w+"\s*:[^,{\[]*,\s*)*"(data|requests)"\s*:\s*\[`)

// readJSON takes start to be the text's first bytes, less any space.
func (rd *reading) readJSON(text io.Reader, start []byte) error {
	if len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		if err := rd.expect("jsonl"); err != nil {
			return err
		}
	}
	line, _, _ := bytes.Cut(start, []byte("\n"))
	paged := pageStart.Match(start) && !gjson.GetBytes(line, "started_at").Exists()
	indented := string(bytes.TrimSpace(line)) == "{"
	if !paged && !indented && !startsArray(start) {
		return rd.readLines(text)
	}
	limiter := &rowLimiter{from: text}
	s := jsonStream{reading: rd, limiter: limiter, decoder: json.NewDecoder(limiter), row: row{counted: "item"}}
	s.decoder.UseNumber()
	return s.readAll(paged)
}

func (rd *reading) readLines(text io.Reader) error {
	limiter := &rowLimiter{from: text}
	lines := bufio.NewReader(limiter)
	for w := (row{counted: "line", number: 1}); ; w.number++ {
		limiter.reset()
		line, readErr := lines.ReadBytes('\n')
		if len(line) > rd.limit {
			return fmt.Errorf("%s: it is over %d MiB; give one JSON object a line", w.place(), rd.limit>>20)
		}
		ended := errors.Is(readErr, io.EOF)
		if readErr != nil && !ended {
			return fmt.Errorf("%s: %w", w.place(), readErr)
		}
		if err := rd.readLine(line, &w); err != nil || ended {
			return err
		}
	}
}

func (rd *reading) readLine(line []byte, w *row) error {
	// Joining files leaves their byte order marks in the middle.
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	switch {
	case len(line) == 0:
		return nil
	case !utf8.Valid(line):
		return fmt.Errorf("%s: %w", w.place(), errNotUTF8)
	case line[0] != '{' || !json.Valid(line):
		return fmt.Errorf("%s: it is not a JSON object%s; give one a line, "+
			"as `tacho export --format jsonl` writes them", w.place(), whyNoObject(line))
	}
	w.setObject(gjson.ParseBytes(line))
	return rd.take(w)
}

// whyNoObject names the cause where it can, to follow "it is not a JSON object".
func whyNoObject(line []byte) string {
	switch {
	case line[0] == '[':
		return ", but starts an array (jq -c '.[]' takes that apart)"
	case line[0] != '{':
		return ", as it does not start with {"
	case bytes.ContainsRune(line, '\r'):
		return ", as the file's lines end in CR alone (save it with LF or CRLF)"
	}
	var object json.RawMessage
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(line, &object)); ok {
		return fmt.Sprintf(" (at byte %d: %v)", syntax.Offset, syntax)
	}
	return ""
}

// A jsonStream reads arrays, pages or indented objects, one after another. It holds one row at a time.
type jsonStream struct {
	*reading
	limiter *rowLimiter
	decoder *json.Decoder
	row     row
}

func (s *jsonStream) readAll(paged bool) error {
	for s.decoder.More() {
		var next [1]byte
		_, _ = s.decoder.Buffered().Read(next[:]) // More has skipped to it
		var err error
		switch {
		case next[0] == '[':
			err = s.readArray()
		case next[0] == '{' && paged:
			err = s.readPage()
		default:
			err = s.readItem()
		}
		if err != nil {
			return err
		}
	}
	if _, err := s.decoder.Token(); !errors.Is(err, io.EOF) {
		return s.explain(err)
	}
	return nil
}

func (s *jsonStream) readArray() error {
	if opening, err := s.decoder.Token(); opening != json.Delim('[') {
		return s.explain(err)
	}
	for s.decoder.More() {
		if err := s.readItem(); err != nil {
			return err
		}
	}
	return s.skipDelimiter()
}

func (s *jsonStream) readPage() error {
	if err := s.skipDelimiter(); err != nil {
		return err
	}
	listed := false
	for s.decoder.More() {
		key, err := s.decoder.Token()
		if err != nil {
			return s.explain(err)
		}
		if key == "data" || key == "requests" {
			listed = true
			if err := s.readArray(); err != nil {
				return err
			}
			continue
		}
		var value json.RawMessage
		if err := s.decoder.Decode(&value); err != nil {
			return s.explain(err)
		}
		if key == "total" {
			s.Notes.Total = max(s.Notes.Total, gjson.ParseBytes(value).Int())
		}
	}
	if !listed {
		return fmt.Errorf("after %s: a page has no list of rows, and may be an error; fetch it again", s.row.place())
	}
	return s.skipDelimiter()
}

func (s *jsonStream) skipDelimiter() error {
	if _, err := s.decoder.Token(); err != nil {
		return s.explain(err)
	}
	return nil
}

func (s *jsonStream) readItem() error {
	s.limiter.reset()
	var item json.RawMessage
	if err := s.decoder.Decode(&item); err != nil {
		return s.explain(err)
	}
	s.row.number++
	switch {
	case !utf8.Valid(item):
		return fmt.Errorf("%s: %w", s.row.place(), errNotUTF8)
	case item[0] != '{':
		return fmt.Errorf("%s: it is not a JSON object; give one for each request", s.row.place())
	}
	s.row.setObject(gjson.ParseBytes(item))
	return s.take(&s.row)
}

// explain takes nil for a token that is out of place.
func (s *jsonStream) explain(err error) error {
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the file ends in the middle of its JSON; export or copy it again")
	case malformed:
		err = fmt.Errorf("it is not JSON (%w); mend it after byte %d", err, s.decoder.InputOffset())
	case err == nil:
		err = fmt.Errorf("an array of objects should be at byte %d", s.decoder.InputOffset())
	}
	return fmt.Errorf("item %d: %w", s.row.number+1, err)
}
