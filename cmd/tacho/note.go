package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/report/period"
	"tacho/store"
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
	dbFlag(cmd)
	at := cmd.Flags().String("at", "now", "the `TIME` that it is about")
	corrects := cmd.Flags().Int64("corrects", 0, "the `NUMBER` of the note that this one corrects")

	cmd.RunE = action(func(cmd *cobra.Command, cfg *config.Config, args []string) (err error) {
		note := record.Note{
			Text:     strings.TrimSpace(strings.Join(args, " ")),
			Corrects: record.Opt[int64]{V: *corrects, Known: cmd.Flags().Changed("corrects")},
		}
		if note.Text == "" || len(note.Text) > record.MaxNoteBytes {
			return usagef("a note takes 1 to %d bytes of text, and this has %d", record.MaxNoteBytes, len(note.Text))
		}
		note.At, err = period.Moment(*at, time.Now())
		if err != nil {
			return usagef("--at: %w", err)
		}
		db, err := store.Create(cmd.Context(), string(cfg.DB))
		if err != nil {
			return err
		}
		defer db.Close()
		err = db.Load(cmd.Context(), func(l *store.Loader) error {
			l.Note(&note)
			return nil
		})
		if err != nil {
			return err
		}
		fmt.Printf("Added note %d to %s.\n", note.ID.V, db.Path())
		return nil
	})
	return cmd
}
