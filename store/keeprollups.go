package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"time"

	"tacho/internal/contain"
	"tacho/internal/interval"
	"tacho/internal/wait"
	"tacho/store/internal/roller"
	"tacho/store/record"
	"tacho/store/rollup"
)

const (
	// rollEvery is the time between looks for rollups to make. Each reads the list of them all.
	rollEvery = time.Minute
	// checkEvery is the time between checks of one day's rollups for damage. The first takes
	// the latest firstChecked days at once.
	checkEvery   = 10 * time.Minute
	firstChecked = 15
)

// RollupOptions configure [KeepRollups].
type RollupOptions struct {
	Path string
	// Retention is the writer's.
	Retention time.Duration
	// Log is told of lasting failures. Nil means [slog.Default].
	Log *slog.Logger
}

// KeepRollups makes the rollups that are missing or damaged, until ctx ends. It works
// half of the time at most, and holds the write lock only to store one hour's. Reports
// are right without it, only slower.
func KeepRollups(ctx context.Context, opts RollupOptions) {
	k := &keeper{RollupOptions: opts, rollEvery: rollEvery, checkEvery: checkEvery}
	k.run(ctx)
}

// A keeper is [KeepRollups], with intervals that tests can shorten.
type keeper struct {
	RollupOptions
	rollEvery, checkEvery time.Duration
	checkedAt             time.Time
	// checked is the start of the day that was last checked.
	checked int64
}

func (k *keeper) run(ctx context.Context) {
	k.Log = cmp.Or(k.Log, slog.Default())
	panics := contain.NewGuard(k.Log, "rolling up")
	var logged string
	for ctx.Err() == nil {
		err := panics.Run(func() error { return k.round(ctx) })
		// The writer reports a database that cannot be written.
		if refused(err) && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			k.Log.Warn("could not roll up; reports are right, but slower", "cause", err)
		}
		wait.Sleep(ctx, k.pauseAfter(err))
	}
}

// pauseAfter is short after a failure. Most are over soon: the file is being created or is locked.
func (k *keeper) pauseAfter(err error) time.Duration {
	if err != nil {
		return k.rollEvery / 6
	}
	return k.rollEvery
}

// round opens the file anew, as it may have been moved or replaced.
func (k *keeper) round(ctx context.Context) error {
	db, err := OpenExisting(ctx, k.Path)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.mendRollups(ctx); err != nil {
		return err
	}
	cache, err := newFileCache(db)
	if err != nil {
		return err
	}
	if time.Since(k.checkedAt) >= k.checkEvery {
		if err := k.check(ctx, cache); err != nil {
			return err
		}
		k.checkedAt = time.Now()
	}
	r := roller.New(cache, db.codec(), time.Now(), k.Retention)
	r.Rest = func(worked time.Duration) { wait.Sleep(ctx, worked) }
	return r.Run(ctx)
}

// check takes the days in turn, the latest first.
func (k *keeper) check(ctx context.Context, cache *fileCache) error {
	rolled, err := cache.Rolled(ctx, record.AllTime())
	if err != nil {
		return err
	}
	byDay := map[int64][]record.Span{}
	var days []int64
	for _, span := range rolled {
		day := interval.Floor(span.From.UnixMicro(), rollup.Day.Microseconds())
		if byDay[day] == nil {
			days = append(days, day)
		}
		byDay[day] = append(byDay[day], span)
	}
	slices.Sort(days)
	count := 1
	if k.checkedAt.IsZero() {
		count = firstChecked
	}
	if earlier, _ := slices.BinarySearch(days, k.checked); earlier > 0 {
		days = days[:earlier]
	}
	var errs []error
	for _, day := range slices.Backward(days[max(len(days)-count, 0):]) {
		k.checked = day
		began := time.Now()
		errs = append(errs, cache.discardDamaged(ctx, day, byDay[day]))
		wait.Sleep(ctx, time.Since(began))
	}
	return errors.Join(errs...)
}

// discardDamaged deletes all of a day's rollups if one is damaged, so that they are made again.
func (c *fileCache) discardDamaged(ctx context.Context, at int64, spans []record.Span) error {
	for _, span := range spans {
		stored, err := c.Rollup(ctx, span, true)
		if err != nil {
			return err
		}
		if stored != nil {
			continue
		}
		day := interval.Step(at, rollup.Day.Microseconds())
		return c.forEach(ctx, []interval.Interval{day}, func(tx *sql.Tx, day interval.Interval) error {
			_, err := tx.ExecContext(ctx, "DELETE FROM rollups WHERE to_at > ? AND to_at <= ?", day.From, day.To)
			return err
		})
	}
	return nil
}
