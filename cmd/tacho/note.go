package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/databases"
	"tacho/report/period"
	"tacho/report/unit"
	"tacho/store"
	"tacho/store/postgres"
	"tacho/store/record"
)

func noteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "note TEXT",
		Short: "Add a dated remark to reports: a change made, or a correction",
		Long:  "Notes are never changed or removed. To correct one, add another with --corrects.",
		Example: "  tacho note \"Raised the summariser's cap to 16,000\"\n" +
			"  tacho note --at yesterday \"New system prompt\"\n" +
			"  tacho note --corrects 3 \"It was 12,000\"",
		Args: cobra.MinimumNArgs(1),
	}
	cmd.Flags().String("db", string(config.Default().DB), "the database `FILE`, or a central store's postgres:// URL")
	at := cmd.Flags().String("at", "now", "the `TIME` that it is about")
	corrects := cmd.Flags().Int64("corrects", 0, "the `NUMBER` of the note that this one corrects")

	cmd.RunE = action(func(cmd *cobra.Command, cfg *config.Config, args []string) (err error) {
		note := record.Note{
			Text:     strings.TrimSpace(strings.Join(args, " ")),
			Corrects: record.Opt[int64]{V: *corrects, Known: cmd.Flags().Changed("corrects")},
		}
		// It would be kept for good, password and all.
		if slices.ContainsFunc(args, func(arg string) bool { return postgres.CheckURL(arg) == nil }) {
			return usagef("a store's URL is no note; put --db before it")
		}
		if note.Text == "" || len(note.Text) > record.MaxNoteBytes {
			return usagef("a note takes 1 to %d bytes of text, and this has %d", record.MaxNoteBytes, len(note.Text))
		}
		note.At, err = period.Moment(*at, time.Now())
		if err != nil {
			return usagef("--at: %w", err)
		}
		if postgres.IsURL(string(cfg.DB)) {
			return addCentralNote(cmd.Context(), string(cfg.DB), &note)
		}
		return addNote(cmd.Context(), string(cfg.DB), &note)
	})
	return cmd
}

func addNote(ctx context.Context, path string, note *record.Note) error {
	db, err := store.Create(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	err = db.Load(ctx, func(l *store.Loader) error {
		l.Note(note)
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Printf("Added note %d to %s.\n", note.ID.V, db.Path())
	return nil
}

func addCentralNote(ctx context.Context, url string, note *record.Note) error {
	renumbered, err := databases.AddCentralNote(ctx, url, note)
	if err != nil {
		return err
	}
	fmt.Printf("Added note %d to %s.\n", note.ID.V, postgres.Redacted(url))
	if renumbered > 0 {
		fmt.Printf("A fleet's notes are numbered by time, so %s moved up by one.\n",
			unit.Of(int64(renumbered), "later note"))
	}
	return nil
}
