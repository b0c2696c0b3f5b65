package main

import (
	"encoding/json"
	"io"

	"tacho/report/view"
)

// reportFormats are those that render writes.
func reportFormats() []string { return []string{"text", "markdown", "html", "json"} }

// show writes a result where, and as, the flags say.
func show[T any](out *output, result *T, doc view.Document) error {
	return out.write(func(w io.Writer) error { return render(w, result, doc, out.format, out.colour()) })
}

// render writes a result as JSON, or else the document that lays it out.
func render[T any](w io.Writer, result *T, doc view.Document, format string, colour bool) error {
	switch format {
	case "json":
		return writeJSON(w, result)
	case "markdown":
		return doc.Markdown(w)
	case "html":
		return doc.HTML(w)
	}
	return doc.Text(w, colour)
}

func writeJSON[T any](w io.Writer, value *T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
