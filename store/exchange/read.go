package exchange

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tacho/store/record"
)

// maxLine is a thousand times an exported line.
const maxLine = 1 << 20

// A Reader reads requests in the JSONL that export writes.
type Reader struct {
	// ParseTime reads a time; one without a zone is in the given one.
	ParseTime func(text string, zone *time.Location) (time.Time, error)
	// Unknown collects a few of the keys that were skipped.
	Unknown map[string]bool
}

// Read calls visit with each request. It reuses one record. It stops at the first
// line that is malformed or cannot be true, and names it.
func (in *Reader) Read(from io.Reader, visit func(*record.Request)) error {
	var r record.Request
	fields := map[string]record.Field{}
	for _, f := range r.Fields() {
		fields[f.Name] = f
	}
	in.Unknown = map[string]bool{}
	lines := bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	number := 1
	// After a failed read, the scanner still yields the part of a line that it has.
	for ; lines.Scan() && lines.Err() == nil; number++ {
		// Joining files leaves their byte order marks in the middle.
		if line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))); len(line) > 0 {
			r = record.Request{}
			if err := in.readLine(line, fields); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
			if err := check(&r); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
			deriveCut(&r)
			visit(&r)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: it is over 1 MiB; give one JSON object a line", number)
	}
	return lines.Err()
}

func (in *Reader) readLine(line []byte, fields map[string]record.Field) (err error) {
	switch {
	case !utf8.Valid(line):
		return errors.New("it is not UTF-8; save the file as UTF-8")
	case line[0] != '{' || !json.Valid(line):
		return fmt.Errorf("it is not a JSON object%s; give one a line, as `tacho export --format jsonl` writes them",
			whyNoObject(line))
	}
	gjson.ParseBytes(line).ForEach(func(key, value gjson.Result) bool {
		f, ok := fields[strings.ToLower(strings.TrimSpace(key.Str))]
		if !ok && len(in.Unknown) < 10 {
			in.Unknown[record.Name(key.Str)] = true
		} else if ok && value.Type != gjson.Null {
			err = in.set(f, value)
			if err != nil {
				err = fmt.Errorf("%s %w", f.Name, err)
			}
		}
		return err == nil
	})
	return err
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

func (in *Reader) set(f record.Field, v gjson.Result) error {
	switch {
	case f.Time != nil:
		return in.setTime(f.Time, v.String())
	case f.Text != nil && (v.Type == gjson.String || v.Type == gjson.Number) && len(v.String()) <= record.MaxNameBytes:
		*f.Text = v.String()
	case f.Text != nil:
		return fmt.Errorf("must be a string of at most %d bytes", record.MaxNameBytes)
	case f.Bool != nil && v.IsBool():
		*f.Bool = record.Some(v.Bool())
	case f.Bool != nil:
		return errors.New("must be true, false or null")
	case v.Type == gjson.String:
		return fmt.Errorf("is the text %q; give a number without quotes, or null if unknown", record.Name(v.Str))
	case v.Type != gjson.Number || v.Num < 0:
		return errors.New("must be a number of 0 or more, or null if unknown")
	case f.Real != nil && v.Num <= 1e15:
		*f.Real = record.Some(v.Num)
	case f.Int != nil && v.Num <= record.MaxCount && v.Num == math.Trunc(v.Num):
		*f.Int = record.Some(int64(v.Num))
	default:
		return errors.New("is too large to be true, or a count that is not whole; correct it, or make it null")
	}
	return nil
}

func (in *Reader) setTime(to *time.Time, text string) (err error) {
	*to, err = in.ParseTime(text, time.UTC)
	if err != nil {
		return err
	}
	if other, _ := in.ParseTime(text, time.FixedZone("", 3600)); !other.Equal(*to) {
		return fmt.Errorf("%q has no time zone; add Z for UTC, or an offset like +09:00", text)
	}
	return nil
}

func missing(key string) error {
	return fmt.Errorf("%s is missing or null; each line needs id, started_at and latency_ms", key)
}

// check finds what no single value shows, and settles the spelling of words.
func check(r *record.Request) error {
	words := []*string{
		&r.Purpose,
		&r.Thinking,
		(*string)(&r.API),
		(*string)(&r.Outcome),
		(*string)(&r.CapState),
		(*string)(&r.CompletionSource),
		(*string)(&r.ReasoningSource),
		(*string)(&r.TruncatedBy),
		(*string)(&r.Runtime),
		(*string)(&r.ErrorKind),
		(*string)(&r.PrefixBreak),
	}
	for _, word := range words {
		*word = strings.ToLower(strings.TrimSpace(*word))
	}
	switch {
	case r.ID == "":
		return missing("id")
	case r.StartedAt.IsZero():
		return missing("started_at")
	case !r.LatencyMS.Known:
		return missing("latency_ms")
	case r.LatencyMS.V > record.Millis(record.MaxLatency).V:
		return errors.New("latency_ms is over 30 days; check that it is in milliseconds")
	case r.CompletionTokens.Known && r.ReasoningTokens.V > r.CompletionTokens.V:
		return errors.New("reasoning_tokens is above completion_tokens, which includes them; " +
			"correct one, or make it null")
	}
	return checkPrefix(r)
}

func checkPrefix(r *record.Request) error {
	parts := []record.PromptPart{"", record.InTools, record.InSystem, record.InHistory}
	switch {
	case r.Turn.Is(0):
		return errors.New("turn is 0, but turns count from 1; add 1 to each, or make it null")
	case r.RepeatedShare.V > 1:
		return fmt.Errorf("repeated_share is %v; give a share from 0 to 1, not a percentage", r.RepeatedShare.V)
	case !slices.Contains(parts, r.PrefixBreak):
		return fmt.Errorf("prefix_break is %q; give tools, system or history, or null if the prompt only grew",
			r.PrefixBreak)
	}
	return nil
}
