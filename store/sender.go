package store

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"tacho/internal/contain"
	"tacho/internal/wait"
)

const (
	// sendEvery is the pause after a round, good or bad.
	sendEvery = 2 * time.Second
	// DeliveryPatience is how long a store may take over one shipment. With the time to connect
	// again, it bounds how late a store that hung is found to be back.
	DeliveryPatience = 15 * time.Second
	// A shipment that takes too long is followed by a smaller one, as the link may just be slow.
	largestShipment, smallestShipment = 5000, 100
)

// A Sender copies all that a [Writer]'s file holds to a central store, whoever put it there. It
// is off the path of the records: nothing waits for it or for the store.
//
// A row leaves the file's outbox only after the store has committed it, and the store takes a row
// twice without harm. So each arrives exactly once, wherever either side is killed.
type Sender struct {
	writer  *Writer
	central Central
	log     *slog.Logger
	panics  *contain.Guard

	every, patience time.Duration
	limit           int

	mu      sync.Mutex
	tried   bool
	fault   error
	backlog *backlog // nil until it has been read

	loggedFaults map[string]bool
	// prunedBefore is the count that this process found, and loggedPruned is of those since.
	prunedBefore, loggedPruned int64
}

// A fileAccess runs work on the database that is being sent. ctx ends the wait for it, and must not
// end work: interrupting a statement would cost the writer its connection.
type fileAccess func(ctx context.Context, work func(*DB) error) error

// NewSender returns one for a writer that has [WriterOptions.Sent].
func NewSender(w *Writer, central Central) *Sender {
	return &Sender{
		writer:       w,
		central:      central,
		log:          w.opts.Log,
		panics:       contain.NewGuard(w.opts.Log, "sending to the central store"),
		every:        sendEvery,
		patience:     DeliveryPatience,
		limit:        largestShipment,
		loggedFaults: map[string]bool{},
	}
}

// Run sends until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var measuring sync.WaitGroup
	defer measuring.Wait()
	// The lag must go on rising while a delivery hangs.
	measuring.Go(func() {
		for ; ctx.Err() == nil; wait.Sleep(ctx, s.every) {
			s.measure(ctx)
		}
	})
	for ; ctx.Err() == nil; wait.Sleep(ctx, s.every) {
		err := s.panics.Run(func() error { return s.Send(ctx) })
		if ctx.Err() == nil {
			s.report(err)
		}
	}
}

// Send returns once the store has everything. It must not be called during Run.
func (s *Sender) Send(ctx context.Context) error {
	if err := s.sendMoved(ctx); err != nil {
		return err
	}
	if err := s.drain(ctx, s.writer.withFile); err != nil {
		return err
	}
	s.measure(ctx)
	return nil
}

// SendLast is for what the writer stored as it closed, and gives up when ctx ends. The
// next start sends whatever is left.
func (s *Sender) SendLast(ctx context.Context) {
	db, err := OpenExisting(ctx, s.writer.opts.Path)
	if err != nil {
		return // the writer has said why
	}
	defer db.Close()
	if err := s.panics.Run(func() error { return s.drain(ctx, db.access) }); err != nil {
		s.log.Info("the central store lacks the last records; the next start sends them")
	}
}

func (db *DB) access(_ context.Context, work func(*DB) error) error { return work(db) }

// sendMoved finishes the files that were moved away from under the writer.
func (s *Sender) sendMoved(ctx context.Context) error {
	uncut := context.WithoutCancel(ctx)
	for {
		var path string
		err := s.writer.withFile(ctx, func(db *DB) (err error) {
			path, err = db.movedFile(uncut)
			return err
		})
		if err != nil || path == "" {
			return err
		}
		if err := s.sendMovedFile(ctx, path); err != nil {
			return err
		}
		if err := s.writer.withFile(ctx, func(db *DB) error { return db.forgetMovedFile(uncut, path) }); err != nil {
			return err
		}
	}
}

// sendMovedFile fails only where another try may do better.
func (s *Sender) sendMovedFile(ctx context.Context, path string) error {
	if path == s.writer.opts.Path {
		return nil
	}
	db, fileFault := OpenExisting(ctx, path)
	err := fileFault
	if err == nil {
		defer db.Close()
		err = s.drain(ctx, func(_ context.Context, work func(*DB) error) error {
			fileFault = work(db)
			return fileFault
		})
	}
	if fileFault == nil || errors.Is(fileFault, ErrLocked) || ctx.Err() != nil {
		return err
	}
	s.log.Error("the central store may lack the last records of a database that was moved; "+
		"run `tacho serve --db FILE --central URL` on it for a moment", "file", path, "cause", fileFault)
	return nil
}

func (s *Sender) drain(ctx context.Context, withFile fileAccess) error {
	for {
		// While the store is away, nothing is read.
		if err := s.withPatience(ctx, s.central.Connect); err != nil {
			return err
		}
		more, err := s.ship(ctx, withFile)
		if errors.Is(err, ErrForgotten) {
			s.log.Warn("the central store is new or was restored from a backup, so all is sent again")
			err = withFile(ctx, func(db *DB) error { return db.restartOutbox(context.WithoutCancel(ctx)) })
			more = true
		}
		if err != nil || !more {
			return err
		}
		s.writer.holdPruning()
		s.report(nil)
	}
}

// ship delivers one shipment, and reports whether more is waiting.
func (s *Sender) ship(ctx context.Context, withFile fileAccess) (more bool, err error) {
	uncut := context.WithoutCancel(ctx)
	var shipment *Shipment
	err = withFile(ctx, func(db *DB) (err error) {
		shipment, err = db.nextShipment(uncut, s.limit)
		return err
	})
	if err != nil {
		return false, err
	}
	// The first contact tells the store of this host, and this host of a store that was restored.
	if shipment.empty() && s.Lag().State == Sending {
		return false, nil
	}
	shipment.HashKeyID = s.writer.keys.current.Load().id()
	var delivered Mark
	began := time.Now()
	err = s.withPatience(ctx, func(ctx context.Context) (err error) {
		delivered, err = s.central.Deliver(ctx, shipment)
		return err
	})
	if took := time.Since(began); took > s.patience/2 {
		s.limit = max(s.limit/2, smallestShipment)
	} else if err == nil && took < s.patience/8 {
		s.limit = min(s.limit*2, largestShipment)
	}
	if err != nil {
		return false, err
	}
	return shipment.more, withFile(ctx, func(db *DB) error { return db.acknowledge(uncut, shipment, delivered) })
}

func (s *Sender) withPatience(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	return call(ctx)
}
