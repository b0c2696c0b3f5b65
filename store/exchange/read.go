package exchange

import (
	"errors"
	"fmt"
	"io"
	"time"

	"tacho/store/record"
)

// A Reader reads requests from what export writes, or from another program's log. Only ParseTime must be set.
type Reader struct {
	// ParseTime reads a time; one without a zone is in the given one.
	ParseTime func(text string, zone *time.Location) (time.Time, error)
	// Unknown collects a few of the keys that were skipped.
	Unknown map[string]bool

	// Name is the file's, and Format one of the [ReadFormats]. Without them the contents decide.
	Name, Format string
	// Columns say where a file that has its own names keeps a record's keys.
	Columns []Column
	// Constants are the same for every request, whatever its row says.
	Constants []Constant

	// Zone is that of times which name none, and Start what relative times count from.
	Zone  *time.Location
	Start time.Time
	// Dates and Decimal settle what the file's own values leave open.
	Dates   DateOrder
	Decimal DecimalMark

	// Hash is the database's keyed hash. Without it, a log's keys and people are left unknown.
	Hash func(secret string) string
	// UserNames keeps people's names as the log gives them.
	UserNames bool
	// Upstreams are the names of the servers behind a gateway, by host and port.
	Upstreams map[string]string
	// Hosted keeps the requests that a gateway sent to a hosted provider.
	Hosted bool

	// Notes are set by Read.
	Notes Notes
}

// Notes are what someone who imports a file should know about it.
type Notes struct {
	// Rows counts all that were read, and Total is how many a paged reply says that there are.
	Rows, Total int64
	// LeftOut counts the rows that are no request to the user's own servers.
	LeftOut map[Omission]int64
	// AssumedUTC is set if a workload's times had no zone.
	AssumedUTC bool
	// WholeSeconds is set if the log's clock is too coarse to tell what ran together.
	WholeSeconds bool
}

// An Omission is why a row is left out. It goes on from "3 rows".
type Omission string

// The omissions.
const (
	CacheHit     Omission = "that the gateway's cache answered, and no server"
	HostedModel  Omission = "for hosted providers, which --hosted keeps"
	NotInference Omission = "that did not generate text, embed or rerank"
)

func (o Omission) Error() string { return "a row " + string(o) }

// The formats that only import has.
const (
	formatLiteLLM   = "litellm"
	formatLlamaSwap = "llama-swap"
)

// ReadFormats lists the formats that a [Reader] takes.
func ReadFormats() []string { return append(Formats(), "json", formatLiteLLM, formatLlamaSwap) }

// A reading is one pass of a [Reader] over a file.
type reading struct {
	*Reader
	visit   func(*record.Request)
	request record.Request
	// fields point into request.
	fields map[string]record.Field
	// dialect is chosen at the first row, and with it the most bytes that a row may have.
	dialect dialect
	limit   int
	numbers numbers
	times   times
	// lastUpstream is the user's own server that a gateway's log named last.
	lastUpstream string
}

// Read calls visit with each request. It reuses one record, whose ID is empty if the file has none.
// It stops at the first row that is malformed or cannot be true, and names it.
func (in *Reader) Read(from io.Reader, visit func(*record.Request)) error {
	in.Unknown = map[string]bool{}
	in.Notes = Notes{LeftOut: map[Omission]int64{}}
	rd := &reading{
		Reader:  in,
		visit:   visit,
		limit:   maxLogRow,
		numbers: numbers{decimal: in.Decimal, told: in.Decimal != 0},
		times:   times{parse: in.ParseTime, zone: in.Zone, order: in.Dates, told: in.Dates != ""},
	}
	rd.fields = fieldsByName(&rd.request)
	return rd.readContainer(from)
}

func fieldsByName(r *record.Request) map[string]record.Field {
	fields := map[string]record.Field{}
	for _, f := range r.Fields() {
		fields[f.Name] = f
	}
	return fields
}

// take is what a container calls with each row.
func (rd *reading) take(w *row) error {
	if err := rd.chooseDialect(w); err != nil {
		return err
	}
	rd.Notes.Rows++
	err := rd.convert(w)
	if why, omitted := errors.AsType[Omission](err); omitted {
		rd.Notes.LeftOut[why]++
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", w.place(), err)
	}
	rd.visit(&rd.request)
	return nil
}

// preview learns from a later row how the file writes numbers and dates, which its first may leave open.
func (rd *reading) preview(w *row) {
	if rd.chooseDialect(w) == nil {
		_ = rd.convert(w) // take comes to the row, and to its fault, in turn
	}
}

func (rd *reading) convert(w *row) error {
	r := &rd.request
	*r = record.Request{}
	// A dialect may go by a constant, and must not overrule one.
	if err := rd.setConstants(); err != nil {
		return err
	}
	if err := rd.dialect(w, r); err != nil {
		return err
	}
	if err := rd.setConstants(); err != nil {
		return err
	}
	if err := check(r); err != nil {
		return err
	}
	deriveCut(r)
	return nil
}
