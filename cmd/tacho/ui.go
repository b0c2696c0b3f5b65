package main

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/service"
)

func uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ui",
		Short:   "Browse a database without proxying",
		Example: "  tacho ui\n  tacho ui --db backup.db --ui-listen 127.0.0.1:9000",
		Args:    cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
			// Reports make much garbage, and no traffic here waits on its collection.
			debug.SetGCPercent(50)
			if cfg.UIListen == config.Off {
				return usagef("ui_listen is off; give an address, like --ui-listen 127.0.0.1:8485")
			}
			viewer, err := service.StartViewer(cmd.Context(), cfg, databaseNames(cmd, cfg), newLogger())
			if err != nil {
				return err
			}
			defer viewer.Stop()
			fmt.Printf("Web UI: %s\nDatabase: %s\n", viewer.URL, strings.Join(viewer.Databases, ", "))
			<-cmd.Context().Done()
			return nil
		}),
	}
	databasesFlag(cmd)
	uiListenFlag(cmd)
	return cmd
}

func uiListenFlag(cmd *cobra.Command) {
	cmd.Flags().String("ui-listen", string(config.Default().UIListen),
		"the `ADDR` of the web UI, /healthz and /metrics, or off")
}
