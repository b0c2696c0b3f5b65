// Package weekly sends the report on a schedule.
package weekly

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/robfig/cron/v3"

	"tacho/cmd/internal/webhook"
	"tacho/internal/contain"
	"tacho/internal/wait"
	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

const (
	// tries is how often a delivery is attempted: for about ten minutes.
	tries = 10
	// lookEvery is the longest sleep. A timer does not notice a suspend, or a
	// clock that was set.
	lookEvery = time.Minute
	// retryEvery is the wait for the database, or for another process's delivery.
	retryEvery = time.Second
	// exitPatience is how long a delivery under way may delay the exit.
	exitPatience = 2 * time.Second
	// handoverPatience outlasts any one delivery.
	handoverPatience = webhook.Timeout + 5*time.Second
)

// ErrHandedOver is the cause of a context's end that tells [Scheduler.Run] that a
// successor is serving, so that nobody is waiting for this process to exit.
var ErrHandedOver = errors.New("another process has taken over")

// A DeliverFunc sends a report to one place.
type DeliverFunc func(context.Context, *report.Report) error

// A Scheduler sends the report to one place. Each keeps its own bookmark, so that
// one that fails neither holds back nor repeats another.
type Scheduler struct {
	// Name is its key in the database, and its name in the log.
	Name     string
	Deliver  DeliverFunc
	Schedule cron.Schedule
	DB       string
	Report   report.Options
	Log      *slog.Logger

	now   func() time.Time
	guard *contain.Guard
	last  time.Time // the bookmark, as last seen
}

// Run delivers until ctx ends. What came due while tacho was down is delivered
// once, as one report.
//
// A delivery that is cut off may or may not have arrived, and the next process
// sends it again. So Run waits a little for one that is under way.
func (s *Scheduler) Run(ctx context.Context) {
	s.now = time.Now
	s.guard = contain.NewGuard(s.Log, "the scheduled report")
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.loop(ctx)
	}()
	<-ctx.Done()
	patience := exitPatience
	if errors.Is(context.Cause(ctx), ErrHandedOver) {
		patience = handoverPatience
	}
	wait.Closed(done, patience)
}

func (s *Scheduler) loop(ctx context.Context) {
	for ctx.Err() == nil {
		pause := lookEvery
		s.guard.Do(func() { pause = min(pause, s.step(ctx)) })
		wait.Sleep(ctx, pause)
	}
}

// step sends the report if it is due, and returns how long nothing else will be.
func (s *Scheduler) step(ctx context.Context) time.Duration {
	now := s.now()
	if clockIsUnset(now) {
		return lookEvery
	}
	if plausible(s.last, now) {
		next := s.Schedule.Next(s.last)
		if next.IsZero() {
			return lookEvery
		}
		if next.After(now) {
			return next.Sub(now)
		}
	}

	turn, ok := takeTurn(s.DB + "-" + s.Name + ".lock")
	if !ok {
		return retryEvery
	}
	defer turn.end()
	last, err := s.loadBookmark(ctx, turn, now)
	if err != nil {
		return retryEvery // the writer logs what is wrong with the database
	}
	due := latestDue(s.Schedule, last, now)
	if due.After(last) {
		s.send(ctx, turn, period(s.Schedule, last, due))
	}
	s.last = due
	return 0
}

func (s *Scheduler) send(ctx context.Context, turn turn, span record.Span) {
	err := s.deliverWithRetries(ctx, span)
	if err != nil && ctx.Err() != nil {
		return // the next process sends it
	}
	saveErr := s.saveBookmark(context.WithoutCancel(ctx), turn, span.To)
	turn.end() // the log may block
	if err == nil {
		s.Log.Info("delivered the scheduled report", "to", s.Name)
	} else {
		s.Log.Error("gave up on the scheduled report", "to", s.Name, "cause", err)
	}
	if saveErr != nil {
		s.Log.Warn("the scheduled report may be sent again after a restart", "cause", saveErr)
	}
}

func (s *Scheduler) deliverWithRetries(ctx context.Context, span record.Span) error {
	var r *report.Report
	deliver := func() (err error) {
		if r == nil {
			if r, err = s.build(ctx, span); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return s.Deliver(context.WithoutCancel(ctx), r)
	}
	try := func() (_ struct{}, err error) {
		err = s.guard.Run(deliver)
		if _, panicked := errors.AsType[*contain.Panic](err); panicked {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}
	warn := func(err error, pause time.Duration) {
		// A log that blocks must not keep the turn from a successor.
		go s.Log.Warn("the scheduled report was not delivered; trying again",
			"to", s.Name, "in", pause.Round(time.Second), "cause", err)
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = time.Second
	pauses.Multiplier = 2
	pauses.MaxInterval = 5 * time.Minute
	_, err := backoff.Retry(ctx, try,
		backoff.WithBackOff(pauses),
		backoff.WithMaxTries(tries),
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(warn))
	return err
}

func (s *Scheduler) build(ctx context.Context, span record.Span) (*report.Report, error) {
	db, err := store.Open(ctx, s.DB)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	opts := s.Report
	opts.Span = span
	return report.Build(ctx, db, opts)
}
