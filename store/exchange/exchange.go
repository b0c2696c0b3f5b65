// Package exchange writes requests in the formats of `tacho export`, and reads
// them back for `tacho import`.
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

// A jsonlWriter writes one JSON object a line.
type jsonlWriter struct{ w io.Writer }

func (j jsonlWriter) Write(r *record.Request) error {
	line, err := r.MarshalJSON()
	if err == nil {
		_, err = j.w.Write(append(line, '\n'))
	}
	return err
}

func (jsonlWriter) Close() error { return nil }
