package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/store"
	"tacho/store/exchange"
	"tacho/store/record"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Add requests from an export, a gateway's log or any CSV, all or none",
		Long: `Reads what ` + "`tacho export`" + ` writes, a JSON array, LiteLLM's spend logs and llama-swap's activity,
gzipped or not; - is standard input. Requests that are already there are skipped.

For any other file, name its columns. A request needs started_at, and latency_ms or ended_at.
A trace that has only prompt_tokens and completion_tokens is a workload, which ` + "`tacho forecast`" + `
replays against a calibration.`,
		Example: `  tacho import requests.parquet
  ssh gpu1 tacho export | tacho import -
  tacho import spend_logs.json --format litellm
  tacho import log.csv --column started_at=Time --column latency_ms=Duration:s --zone UTC
  tacho import trace.csv.gz --column started_at=TIMESTAMP \
      --column prompt_tokens=ContextTokens --column completion_tokens=GeneratedTokens`,
		Args: cobra.ExactArgs(1),
	}
	dbFlag(cmd)
	flags := addImportFlags(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, cfg *config.Config, args []string) error {
		if err := refuseEmpty(cmd, "format", "zone", "start", "dates", "decimal"); err != nil {
			return err
		}
		reader, err := flags.reader(args[0], cfg)
		if err != nil {
			return usageError(err)
		}
		return importFile(cmd.Context(), reader, cfg)
	})
	return cmd
}

func importFile(ctx context.Context, reader *exchange.Reader, cfg *config.Config) error {
	var size int64
	if reader.Name != "-" {
		info, err := os.Stat(reader.Name)
		if err != nil {
			return fmt.Errorf("%w; name a file of requests, or - for standard input", err)
		}
		size = info.Size()
	}
	progress := startImportProgress(os.Stderr, isTerminal(os.Stderr), size)
	defer progress.stop()
	var contents importContents
	imported, err := importRequests(ctx, reader, cfg, progress, &contents)
	if err != nil {
		return fmt.Errorf("%w. Nothing was imported", cmp.Or(context.Cause(ctx), err))
	}
	progress.enter("Summing them up for reports")
	rollErr := rollUp(ctx, imported.Path)
	progress.stop()
	contents.print(os.Stdout, imported)
	contents.warn(os.Stderr, reader)
	if rollErr != nil {
		fmt.Fprintf(os.Stderr, "Reports will be slower until `tacho serve` has summed the requests up: %v\n", rollErr)
	}
	return nil
}

func importRequests(
	ctx context.Context, reader *exchange.Reader, cfg *config.Config,
	progress *importProgress, contents *importContents,
) (_ store.Imported, err error) {
	reader.Hash, err = store.ImportHash(ctx, string(cfg.DB), string(cfg.HashKey))
	if err != nil {
		return store.Imported{}, err
	}
	return store.Import(ctx, string(cfg.DB), func(ctx context.Context, add func(*record.Request)) error {
		input := openInput(ctx, reader.Name, &progress.bytes)
		defer input.Close()
		err := reader.Read(input, func(r *record.Request) {
			progress.requests.Add(1)
			contents.add(r)
			add(r)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", reader.Name, err)
		}
		progress.enter("Storing them")
		return nil
	})
}

func rollUp(ctx context.Context, path string) error {
	db, err := store.OpenExisting(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.RollUp(ctx)
}

// openInput returns a reader of the file, or of standard input for "-", that fails
// when ctx ends. Opening or reading a pipe cannot itself be interrupted.
func openInput(ctx context.Context, name string, read *atomic.Int64) io.ReadCloser {
	from, to := io.Pipe()
	context.AfterFunc(ctx, func() { to.CloseWithError(context.Cause(ctx)) })
	go func() { to.CloseWithError(copyInput(countingWriter{to: to, written: read}, name)) }()
	return from
}

func copyInput(to io.Writer, name string) (err error) {
	file := io.ReadCloser(os.Stdin)
	if name != "-" {
		file, err = os.Open(name)
		if err != nil {
			return err
		}
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
