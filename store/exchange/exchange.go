// Package exchange writes requests in the formats of `tacho export`, and reads
// them back for `tacho import`, along with other programs' logs.
//
// Reading has two steps. A container (JSON, a table, Parquet) yields rows of named values, and
// a dialect (tacho's own keys, named columns, LiteLLM, llama-swap) makes a request of each row.
package exchange

import (
	"io"

	"tacho/store/record"
)

// A Writer writes requests in one format. Close ends the format, not the file.
type Writer interface {
	Write(*record.Request) error
	Close() error
}

// Formats lists the formats, the default first.
func Formats() []string { return []string{"jsonl", "csv", "parquet"} }

// New returns a writer of one of the [Formats].
func New(format string, w io.Writer) Writer {
	switch format {
	case "csv":
		return newCSV(w)
	case "parquet":
		return newParquet(w)
	}
	return jsonlWriter{w: w}
}

// exported returns r as every format writes it.
func exported(r *record.Request) *record.Request {
	if !r.Untimed() {
		return r
	}
	untimed := *r
	untimed.LatencyMS = record.Opt[float64]{}
	return &untimed
}

// A jsonlWriter writes one JSON object a line.
type jsonlWriter struct{ w io.Writer }

func (j jsonlWriter) Write(r *record.Request) error {
	line, err := exported(r).MarshalJSON()
	if err == nil {
		_, err = j.w.Write(append(line, '\n'))
	}
	return err
}

func (jsonlWriter) Close() error { return nil }
