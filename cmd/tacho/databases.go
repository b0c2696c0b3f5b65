package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/store"
)

func dbFlag(cmd *cobra.Command) {
	cmd.Flags().String("db", string(config.Default().DB), "the database `FILE`")
}

// databasesFlag is dbFlag for a command that can read several as one.
func databasesFlag(cmd *cobra.Command) {
	const usage = "the database `FILE`; repeat it for one view over several hosts (default %s)"
	cmd.Flags().StringArray("db", nil, fmt.Sprintf(usage, config.Default().DB))
}

// databases returns those that databasesFlag names, or else the settings' one.
func databases(cmd *cobra.Command, cfg *config.Config) []string {
	if given, _ := cmd.Flags().GetStringArray("db"); len(given) > 0 {
		return given
	}
	return []string{string(cfg.DB)}
}

// openDatabases checks the output first, so that a wrong flag is named before anything is read.
func openDatabases(cmd *cobra.Command, cfg *config.Config, out *output) (*store.Set, error) {
	paths := databases(cmd, cfg)
	if err := out.check(paths...); err != nil {
		return nil, err
	}
	return store.OpenSet(cmd.Context(), paths...)
}
