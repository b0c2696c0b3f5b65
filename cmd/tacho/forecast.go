package main

import (
	"github.com/spf13/cobra"

	"tacho/cmd/internal/config"
	"tacho/internal/question"
	"tacho/report/view"
)

func forecastCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forecast",
		Short: "Say how much more traffic the server can take, and what people would then wait",
		Long: "Replays the period with more requests in the same hours, through a model of the server that is\n" +
			"fitted to its own traffic. The targets are for the busiest hour's p95. With neither, a first token\n" +
			"may come 2 s later than on an idle server, and an answer take three times as long.",
		Example: `  tacho forecast
  tacho forecast --scale 3 --client chat --target-first-token 1.5s
  tacho forecast --replicas 2 --batch-limit 64 --out forecast.html`,
		Args: cobra.NoArgs,
	}
	databasesFlag(cmd)
	period := addPeriodFlags(cmd, "7d")
	asked := addQuestionFlags(cmd)
	filter := addFilterFlags(cmd, "scale")
	out := addOutputFlags(cmd, reportFormats()...)

	cmd.RunE = action(func(cmd *cobra.Command, cfg *config.Config, _ []string) error {
		err := refuseEmpty(cmd, "scale", "batch-limit", "replicas", "target-first-token", "target-latency")
		if err != nil {
			return err
		}
		q, err := asked.Question()
		if err != nil {
			return usageError(err)
		}
		opts := cfg.ReportOptions()
		if opts.Span, err = spanOf(period); err != nil {
			return err
		}
		db, err := openDatabases(cmd, cfg, out)
		if err != nil {
			return err
		}
		defer db.Close()
		if opts, err = narrowed(cmd.Context(), db.Set, opts, filter); err != nil {
			return err
		}
		replayed := q
		if out.format == "html" {
			replayed = question.ForCharts(q)
		}
		r, err := asked.Answer(cmd.Context(), db.Set, opts, replayed)
		if err != nil {
			return asUsageError(err)
		}
		return show(out, r, view.ForecastDocument(r, q))
	})
	return cmd
}

func addQuestionFlags(cmd *cobra.Command) *question.Forecast {
	asked := &question.Forecast{Prefix: "--"}
	flags := cmd.Flags()
	flags.Var((*commaList)(&asked.Scales), "scale", "these `MULTIPLES` of the period's traffic (default 1,2,5)")
	flags.StringVar(&asked.BatchLimit, "batch-limit", "", "as if `N` requests could run at once (default today's)")
	flags.StringVar(&asked.Replicas, "replicas", "", "as if `N` such servers shared each one's traffic (default 1)")
	flags.StringVar(&asked.TargetFirstToken, "target-first-token", "", "the longest `TIME` to a first token, like 2s")
	flags.StringVar(&asked.TargetLatency, "target-latency", "", "the longest `TIME` to a whole answer, like 60s")
	return asked
}

// A commaList is a flag that may be repeated, and keeps its values as they were typed.
type commaList string

func (l *commaList) String() string { return string(*l) }

func (l *commaList) Type() string { return "list" }

func (l *commaList) Set(value string) error {
	if *l != "" {
		*l += ", "
	}
	*l += commaList(value)
	return nil
}
