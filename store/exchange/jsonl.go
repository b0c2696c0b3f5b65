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

type jsonlWriter struct{ w io.Writer }

// NewJSONL writes one JSON object a line.
func NewJSONL(w io.Writer) Writer { return jsonlWriter{w} }

func (j jsonlWriter) Write(r *record.Request) error {
	line, err := r.MarshalJSON()
	if err == nil {
		_, err = j.w.Write(append(line, '\n'))
	}
	return err
}

func (jsonlWriter) Close() error { return nil }
