package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"tacho/internal/contain"
	"tacho/internal/interval"
	"tacho/internal/wait"
	"tacho/store"
	"tacho/store/internal/roller"
	"tacho/store/record"
	"tacho/store/rollup"
)

const (
	rollEvery = time.Minute
	// rollPatience ends a round whose connection has died unnoticed. The next goes on from there.
	rollPatience = 10 * time.Minute
	// headStart is the time that a file has to make a rollup, before it is made from the store's rows.
	headStart = 3 * time.Minute
	// sampleOverhang is how long after a span a GPU sample that began in it may end.
	sampleOverhang = 5 * time.Minute
)

// KeepRollups gives the store the rollups that it lacks of this host, whose file is at path, until ctx ends.
// So that work is spread over the fleet, and readers need no right to write. It may run beside the other methods.
func (c *Central) KeepRollups(ctx context.Context, path string) {
	panics := contain.NewGuard(c.log, "rolling up in the central store")
	rest := func(length time.Duration) { wait.Sleep(ctx, length) }
	var logged string
	for ; ctx.Err() == nil; rest(rollEvery) {
		err := panics.Run(func() error { return c.RollUp(ctx, path, rest) })
		// The sender reports a store that is away.
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrUnreachable) && err.Error() != logged {
			logged = err.Error()
			c.log.Warn("could not roll up in the central store; its reports are right, but slower", "cause", err)
		}
	}
}

// RollUp is one round of KeepRollups. It waits for a delivery that leaves no request behind, as the next
// would undo its work. rest is told how long each rollup took that had to be made from the store's rows.
func (c *Central) RollUp(ctx context.Context, path string, rest func(worked time.Duration)) error {
	var into cache
	select {
	case <-ctx.Done():
		return ctx.Err()
	case key := <-c.caughtUp:
		into = cache{&host{store: c.reader, key: key}}
	}
	ctx, cancel := context.WithTimeout(ctx, rollPatience)
	defer cancel()
	// The writer reports a file that cannot be read.
	if file, err := store.Open(ctx, path); err == nil {
		if err := errors.Join(into.copyRollups(ctx, file), file.Close()); err != nil {
			return err
		}
	}
	r := roller.New(into, c.reader.codec(), time.Now().Add(-headStart), 0)
	r.Rest = rest
	return r.Run(ctx)
}

// copyRollups takes those of a file that the store lacks, an hour at a time and each day after its hours.
func (c cache) copyRollups(ctx context.Context, file *store.DB) error {
	offered, err := file.Rolled(ctx, record.AllTime())
	if err != nil || len(offered) == 0 {
		return err
	}
	rolled, err := c.Rolled(ctx, record.AllTime())
	if err != nil {
		return err
	}
	has := map[interval.Interval]bool{}
	for _, span := range rolled {
		has[interval.Of(span)] = true
	}
	groups := map[interval.Interval][]interval.Interval{}
	for _, span := range offered {
		wanted := interval.Of(span)
		if !has[wanted] && !has[interval.Step(wanted.From, rollup.Day.Microseconds())] {
			around := interval.Step(wanted.From, max(span.Duration(), rollup.Hour).Microseconds())
			groups[around] = append(groups[around], wanted)
		}
	}
	byEnd := func(a, b interval.Interval) int { return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(b.From, a.From)) }
	for _, around := range slices.SortedFunc(maps.Keys(groups), byEnd) {
		if err := c.copyGroup(ctx, file, around.Span(), groups[around]); err != nil {
			return err
		}
	}
	return nil
}

// copyGroup copies nothing unless both sides have the same rows around the spans. They differ where
// the file was pruned, moved or restored. The claim comes first, so a row that arrives later undoes it.
func (c cache) copyGroup(ctx context.Context, file *store.DB, around record.Span, spans []interval.Interval) error {
	claim := rand.Text()
	if err := c.Claim(ctx, spans, claim); err != nil {
		return err
	}
	rollups := map[interval.Interval]rollup.Encoded{}
	for _, span := range spans {
		encoded, err := file.EncodedRollup(ctx, span.Span())
		if err != nil {
			return err
		}
		if encoded.Main != nil {
			rollups[span] = encoded
		}
	}
	if same, err := c.hasSameRows(ctx, file, around); !same || err != nil {
		return err
	}
	return c.Fill(ctx, rollups, claim)
}

// hasSameRows compares all the rows that may bear on a span.
func (c cache) hasSameRows(ctx context.Context, file *store.DB, span record.Span) (bool, error) {
	var longestMS float64
	err := c.store.pool.read(ctx, scanning(`SELECT least(coalesce(max(latency_ms), 60000), 1e12) FROM tacho.requests
		WHERE host = ? AND latency_ms > 60000`, []any{c.key}, &longestMS))
	if err != nil {
		return false, err
	}
	span.From = span.From.Add(-time.Duration(longestMS)*time.Millisecond - rollup.Afterglow - time.Second)
	span.To = span.To.Add(sampleOverhang)
	var stored store.Checksum
	err = c.store.pool.read(ctx, scanning(`SELECT * FROM
		(SELECT count(*), coalesce(sum(date_part('microseconds', started_at)::bigint % 1000000), 0)::bigint
			FROM tacho.requests WHERE host = ? AND started_at >= ? AND started_at < ?) AS requests,
		(SELECT count(*), coalesce(sum(date_part('microseconds', to_at)::bigint % 1000000), 0)::bigint
			FROM tacho.gpu_samples WHERE host = ? AND to_at >= ? AND to_at < ?) AS samples`,
		[]any{c.key, span.From, span.To, c.key, span.From, span.To},
		&stored.Requests, &stored.RequestSum, &stored.Samples, &stored.SampleSum))
	if err != nil {
		return false, err
	}
	own, err := file.Checksum(ctx, span)
	return own == stored, err
}
