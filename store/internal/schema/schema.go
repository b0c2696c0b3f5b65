// Package schema holds what SQLite's tables and PostgreSQL's have in common.
package schema

import (
	"embed"
	"io/fs"
	"slices"
	"time"

	"tacho/store/record"
)

// LongRequest parts the requests that are found by their start from the few that are found
// by their length. So one that took days does not make every scan reach back that far.
const LongRequest = 10 * time.Minute

// A Row is a pointer to a record whose fields are a table's columns.
type Row[T any] interface {
	*T
	Fields() []record.Field
}

// Names returns the fields' columns.
func Names(fields []record.Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// RequestFields returns started_at and the fields of those names, or all if none is named.
func RequestFields(r *record.Request, only []string) []record.Field {
	return slices.DeleteFunc(r.Fields(), func(f record.Field) bool {
		return len(only) > 0 && f.Name != "started_at" && !slices.Contains(only, f.Name)
	})
}

// Migrations returns the scripts in the folder "migrations", in order of name. A database's version
// is the number of them that it has had. A released one never changes.
func Migrations(files embed.FS) []string {
	// Embedded files cannot fail to be read.
	names, _ := fs.Glob(files, "migrations/*.sql")
	steps := make([]string, len(names))
	for i, name := range names {
		step, _ := files.ReadFile(name)
		steps[i] = string(step)
	}
	return steps
}
