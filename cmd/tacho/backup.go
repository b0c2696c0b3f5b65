package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/store"
	"tacho/store/postgres"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup TO",
		Short:   "Write a consistent copy of the database, also while serving",
		Example: "  tacho backup tacho-$(date +%F).db",
		Args:    cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, cfg *config.Config, args []string) error {
			if postgres.IsURL(args[0]) {
				return usagef("a backup goes to a file; to send records to a store, set central for `tacho serve`")
			}
			db, err := store.OpenAlone(cmd.Context(), string(cfg.DB))
			if err != nil {
				return err
			}
			defer db.Close()
			if err := db.Backup(cmd.Context(), args[0]); err != nil {
				return err
			}
			fmt.Printf("Copied %s to %s.\n", db.Path(), args[0])
			return nil
		}),
	}
	dbFlag(cmd)
	return cmd
}
