// Package weekly sends the report on a schedule.
package weekly

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/robfig/cron/v3"

	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

// tries is how often a delivery is attempted: for about ten minutes.
const tries = 10

// A Habit is one place that the report goes to. Each keeps its own place in the
// schedule, so that one that fails neither holds back nor repeats another.
type Habit struct {
	// Name is its key in the database, and its name in the log.
	Name     string
	Deliver  func(context.Context, *report.Report) error
	Schedule cron.Schedule
	DB       string
	Report   report.Options
	Log      *slog.Logger
}

// Keep delivers until ctx ends. What came due while tacho was down is delivered
// once, as one report.
func (h *Habit) Keep(ctx context.Context) {
	var last time.Time
	for {
		wait := time.Minute // by the wall clock, which a long timer would miss in a suspend
		if last.IsZero() {
			last = h.start(ctx)
		}
		if due := h.latestDue(last); due.After(last) {
			if h.send(ctx, last, due); ctx.Err() == nil {
				last = due
			}
		}
		if next := h.Schedule.Next(last); !last.IsZero() && !next.IsZero() {
			wait = min(wait, time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// start returns when the last report was due, or now if there never was one. It
// returns the zero time while the database cannot be used, which the writer logs.
func (h *Habit) start(ctx context.Context) time.Time {
	db, err := store.Create(ctx, h.DB)
	if err != nil {
		return time.Time{}
	}
	defer db.Close()
	last, _ := db.Bookmark(ctx, h.Name, time.Now()) // zero on an error
	return last
}

func (h *Habit) latestDue(last time.Time) time.Time {
	for now := time.Now(); !last.IsZero(); {
		next := h.Schedule.Next(last)
		if next.IsZero() || next.After(now) {
			break
		}
		last = next
	}
	return last
}

func (h *Habit) send(ctx context.Context, last, due time.Time) {
	opts := h.Report
	// Even the first report covers a whole turn of the schedule, and so can be
	// compared with the turn before.
	first := h.Schedule.Next(last)
	if opts.Span = (record.Span{From: last, To: due}); !h.Schedule.Next(last.Add(-time.Second)).Equal(last) {
		opts.Span.From = first.Add(-h.Schedule.Next(first).Sub(first))
	}
	var r *report.Report
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = time.Second, 2, 5*time.Minute
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		if r == nil {
			r, err = h.build(ctx, opts)
		}
		if err == nil {
			err = h.Deliver(ctx, r)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(tries), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(err error, pause time.Duration) {
		h.Log.Warn("the scheduled report was not delivered; trying again", "to", h.Name, "in", pause.Round(time.Second), "cause", err)
	}))
	switch {
	case err == nil:
		h.Log.Info("delivered the scheduled report", "to", h.Name)
	case ctx.Err() != nil:
		return // the next start sends it
	default:
		h.Log.Error("gave up on the scheduled report", "to", h.Name, "cause", err)
	}
	if err := h.mark(context.WithoutCancel(ctx), due); err != nil {
		h.Log.Warn("the scheduled report may be sent again after a restart", "cause", err)
	}
}

func (h *Habit) build(ctx context.Context, opts report.Options) (*report.Report, error) {
	db, err := store.Open(ctx, h.DB)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return report.Build(ctx, db, opts)
}

func (h *Habit) mark(ctx context.Context, due time.Time) error {
	db, err := store.Create(ctx, h.DB)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.SetBookmark(ctx, h.Name, due)
}
