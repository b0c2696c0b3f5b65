package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// An output is the --format and --out flags.
type output struct {
	formats      []string
	format, path string
}

// addOutputFlags makes the first of formats the default.
func addOutputFlags(cmd *cobra.Command, formats ...string) *output {
	o := &output{formats: formats}
	cmd.Flags().StringVar(&o.format, "format", "", fmt.Sprintf("`FORMAT`: %s (default %s, or by the ending of --out)", strings.Join(formats, ", "), formats[0]))
	cmd.Flags().StringVar(&o.path, "out", "", "write to this `FILE` instead of standard output")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return o
}

// check settles the format, and keeps the output off the databases being read.
func (o *output) check(databases ...string) error {
	spell := func(s string) string {
		if s = strings.ToLower(s); s == "md" {
			return "markdown"
		}
		return s
	}
	if o.format = spell(o.format); o.format == "" {
		if o.format = spell(strings.TrimPrefix(filepath.Ext(o.path), ".")); !slices.Contains(o.formats, o.format) {
			o.format = o.formats[0]
		}
	}
	if !slices.Contains(o.formats, o.format) {
		return usagef("--format: %q is not one of %s", o.format, strings.Join(o.formats, ", "))
	}
	out, _ := os.Stat(o.path) // nil if it is new
	for _, path := range databases {
		if db, err := os.Stat(path); err == nil && os.SameFile(db, out) {
			return usagef("--out names the database itself; choose another file")
		}
	}
	return nil
}

func (o *output) toStdout() bool { return o.path == "" || o.path == "-" }

func (o *output) colour() bool { return o.toStdout() && wantsColour(os.Stdout) }

func (o *output) write(produce func(io.Writer) error) error {
	if o.toStdout() {
		return buffered(os.Stdout, produce)
	}
	return writeFile(o.path, produce)
}

func buffered(w io.Writer, produce func(io.Writer) error) error {
	b := bufio.NewWriterSize(w, 64<<10)
	if err := produce(b); err != nil {
		return err
	}
	return b.Flush()
}

// writeFile replaces path only once produce has succeeded, so that a failure
// does not cost last week's file.
func writeFile(path string, produce func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		// A pipe, a device or a link must be written to, not replaced.
		f, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(buffered(f, produce), f.Close())
	}
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	f, err := os.Create(partial)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; check that its folder exists and is writable", path, errors.Unwrap(err))
	}
	if err = errors.Join(buffered(f, produce), f.Close()); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return os.Rename(partial, path)
}

func writeJSON[T any](w io.Writer, value *T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
