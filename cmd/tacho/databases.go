package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/cmd/internal/databases"
	"tacho/store"
	"tacho/store/postgres"
)

// needsFile is the annotation of a --db flag that takes no URL.
const needsFile = "needs a file"

// dbFlag is for a command that works on this host's file.
func dbFlag(cmd *cobra.Command) {
	cmd.Flags().String("db", string(config.Default().DB), "the database `FILE`")
	_ = cmd.Flags().SetAnnotation("db", needsFile, nil) // the flag exists
}

// checkDBIsFile refuses a URL, wherever it was set, to a command that has dbFlag.
func checkDBIsFile(cmd *cobra.Command, cfg *config.Config) error {
	if flag := cmd.Flags().Lookup("db"); flag != nil {
		if _, needed := flag.Annotations[needsFile]; needed {
			return refuseURL(cmd, string(cfg.DB))
		}
	}
	return nil
}

func refuseURL(cmd *cobra.Command, db string) error {
	if !postgres.IsURL(db) {
		return nil
	}
	step := "give --db a file, like tacho.db; `tacho serve` sends a file's records on to the URL in its setting central"
	if cmd.Name() == "backup" {
		step = "give --db a host's file, or back the store up with pg_dump"
	}
	return usagef("db is a URL, and `%s` works on a file; %s", cmd.CommandPath(), step)
}

// databasesFlag is for a command that can read several as one.
func databasesFlag(cmd *cobra.Command) {
	const usage = "the database `FILE`, or a central store's postgres:// URL; repeat it for one view over " +
		"several (default %s)"
	cmd.Flags().StringArray("db", nil, fmt.Sprintf(usage, config.Default().DB))
}

// databaseNames returns those that databasesFlag names, or else the settings' one.
func databaseNames(cmd *cobra.Command, cfg *config.Config) []string {
	if given, _ := cmd.Flags().GetStringArray("db"); len(given) > 0 {
		return given
	}
	return []string{string(cfg.DB)}
}

// An openSet is a set with the connections that it reads through.
type openSet struct {
	*store.Set
	reader *databases.Reader
}

func (s openSet) Close() error { return errors.Join(s.Set.Close(), s.reader.Close()) }

// openDatabases checks the output first, so that a wrong flag is named before anything is read.
func openDatabases(cmd *cobra.Command, cfg *config.Config, out *output) (openSet, error) {
	names := databaseNames(cmd, cfg)
	if err := out.check(names...); err != nil {
		return openSet{}, err
	}
	reader, err := databases.Connect(cmd.Context(), names, string(cfg.HashKey))
	if err != nil {
		return openSet{}, err
	}
	set, err := reader.Open(cmd.Context())
	if err != nil {
		return openSet{}, errors.Join(err, reader.Close())
	}
	collectSoonerFor(set.Len())
	return openSet{Set: set, reader: reader}, nil
}

// collectSoonerFor keeps the heap from doubling between collections, where what a fleet's report
// holds is large. The limit is soft: past it, a report only takes longer.
func collectSoonerFor(hosts int) {
	const (
		fewestHosts = 10
		mib         = 1 << 20
		lowestLimit = 128 * mib
		perHost     = 2.5 * mib
	)
	if hosts >= fewestHosts && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(lowestLimit, int64(hosts)*perHost))
	}
}

// withoutPasswords mends a message that quotes an argument with a store's URL in it, as
// one does about a URL in the wrong place.
func withoutPasswords(message string, args []string) string {
	for _, arg := range args {
		start := strings.Index(strings.ToLower(arg), "postgres")
		url := arg[max(start, 0):]
		if start < 0 || !postgres.IsURL(url) || !strings.Contains(url, "@") && !strings.Contains(url, "password") {
			continue
		}
		quoted := strconv.Quote(url)
		for _, shown := range []string{url, quoted[1 : len(quoted)-1]} {
			message = strings.ReplaceAll(message, shown, postgres.Redacted(url))
		}
	}
	return message
}
