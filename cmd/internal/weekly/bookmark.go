package weekly

import (
	"context"
	"time"

	"tacho/store"
)

// A bookmark says when the last report was due. If it is in the future, either
// it or the clock is wrong, and only time will tell which. So it is left as it
// is, for a clock that comes back, and the schedule goes on from a spare.
const spareSuffix = " spare"

// loadBookmark returns when the last report was due, or when the schedule began.
func (s *Scheduler) loadBookmark(ctx context.Context, turn turn, now time.Time) (time.Time, error) {
	db, err := store.OpenExisting(ctx, s.DB)
	if err != nil {
		return time.Time{}, err
	}
	defer db.Close()
	first := now
	if plausible(s.last, now) {
		first = s.last // the database may be a new one
	}
	last, err := db.Bookmark(ctx, s.Name, first)
	if err == nil && !plausible(last, now) {
		last, err = db.Bookmark(ctx, s.Name+spareSuffix, first)
	}
	if err == nil && !plausible(last, now) {
		last = first
		err = db.SetBookmark(ctx, s.Name+spareSuffix, first)
	}
	if sent := turn.receipt(); plausible(sent, now) && sent.After(last) {
		last = sent
	}
	return last, err
}

// saveBookmark notes that the report due then is dealt with. The receipt stands
// in while the database is locked or away, or a successor has migrated it.
func (s *Scheduler) saveBookmark(ctx context.Context, turn turn, due time.Time) error {
	receiptErr := turn.writeReceipt(due)
	err := s.storeBookmark(ctx, due)
	if err == nil {
		turn.dropReceipt()
	} else if receiptErr != nil {
		return err
	}
	return nil
}

func (s *Scheduler) storeBookmark(ctx context.Context, due time.Time) error {
	db, err := store.OpenExisting(ctx, s.DB)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.SetBookmark(ctx, s.Name, due); err != nil {
		return err
	}
	// It would otherwise be out of date when it is next needed.
	return db.SetBookmark(ctx, s.Name+spareSuffix, due)
}
