package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tacho/store/postgres"
)

// An output is the --format and --out flags.
type output struct {
	cmd          *cobra.Command
	formats      []string
	format, path string
}

// addOutputFlags makes the first of formats the default.
func addOutputFlags(cmd *cobra.Command, formats ...string) *output {
	o := &output{cmd: cmd, formats: formats}
	usage := fmt.Sprintf("`FORMAT`: %s (default %s, or by the ending of --out)", strings.Join(formats, ", "),
		formats[0])
	cmd.Flags().StringVar(&o.format, "format", "", usage)
	cmd.Flags().StringVar(&o.path, "out", "", "write to this `FILE` instead of standard output")
	completions := cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("format", completions) // the flag exists
	return o
}

// formatNamed takes a format as a flag or a file's ending spells it.
func formatNamed(text string) string {
	if strings.EqualFold(text, "md") {
		return "markdown"
	}
	return strings.ToLower(text)
}

// check settles the format, and keeps the output off the databases being read.
func (o *output) check(databases ...string) error {
	byEnding := formatNamed(strings.TrimPrefix(filepath.Ext(o.path), "."))
	switch {
	case o.format != "":
		o.format = formatNamed(o.format)
	case slices.Contains(o.formats, byEnding):
		o.format = byEnding
	default:
		o.format = o.formats[0]
	}
	if !slices.Contains(o.formats, o.format) {
		return usagef("--format: %q is not one of %s", o.format, strings.Join(o.formats, ", "))
	}
	if postgres.IsURL(o.path) {
		return usagef("--out is a URL; give it a file, and name a store to read with --db")
	}
	out, _ := os.Stat(o.path) // nil if it is new
	for _, path := range databases {
		for _, part := range []string{path, path + "-wal", path + "-shm"} {
			if db, err := os.Stat(part); err == nil && os.SameFile(db, out) {
				return usagef("--out names the database itself; choose another file")
			}
		}
	}
	return nil
}

func (o *output) toStdout() bool { return o.path == "" || o.path == "-" }

func (o *output) colour() bool { return o.toStdout() && wantsColour(os.Stdout) }

// write gives up at a signal, unless that came before: an interrupted calibration
// still has results to show.
func (o *output) write(produce func(io.Writer) error) error {
	ctx := o.cmd.Context()
	if ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	if o.toStdout() {
		return abandonAtEnd(ctx, func() error { return buffered(os.Stdout, produce) })
	}
	if isStream(o.path) {
		// Opening a FIFO waits too.
		return abandonAtEnd(ctx, func() error { return writeStream(o.path, produce) })
	}
	return writeFile(o.path, func(w io.Writer) error {
		err := produce(w)
		if ctx.Err() != nil {
			return fmt.Errorf("%w; %s was not written", context.Cause(ctx), o.path)
		}
		return err
	})
}

// abandonAtEnd leaves write behind when ctx ends, as a write to a pipe that nobody
// reads cannot be interrupted. The process is about to exit.
func abandonAtEnd(ctx context.Context, write func() error) error {
	result := make(chan error, 1)
	go func() { result <- write() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("%w; the output is incomplete", context.Cause(ctx))
	}
}
