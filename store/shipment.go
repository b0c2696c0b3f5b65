package store

import (
	"context"
	"errors"
	"time"

	"tacho/store/record"
)

// A Central is a fleet's store, as a [Sender] sees it. Its methods are called one at a time,
// and must return soon after ctx ends.
type Central interface {
	// Connect does nothing while all is well.
	Connect(ctx context.Context) error
	// Deliver stores all of s or nothing. Any row may have come before, even in a later state, and
	// then changes nothing. It fails with [ErrForgotten] if the store lacks the shipment s.After.
	Deliver(ctx context.Context, s *Shipment) (Mark, error)
}

// ErrForgotten says that a central store is another than the file was sent to, or was restored
// from a backup.
var ErrForgotten = errors.New("the central store lacks some of what was sent")

// A Mark names a delivered shipment. A store that has it also has all the earlier ones of that
// session. One with no serial stands for none.
type Mark struct {
	Session string
	Serial  int64
}

// A Shipment is rows of one database as they now stand.
type Shipment struct {
	// Identity and Path are the database's, and HashKeyID tells the key in use from others.
	Identity, Path, HashKeyID string
	// After is the last shipment that the database knows to have arrived.
	After Mark
	// Unsent counts the requests that wait behind this one.
	Unsent int64

	Requests      []record.Request
	ServerSamples []record.ServerSample
	GPUSamples    []record.GPUSample
	Runs          []Run
	// Counts are totals, and so is Pruned, whose Lost are requests that were deleted unsent.
	Counts, Pruned []Count
	Sightings      []Seen
	Calibrations   []record.Calibration
	// Traits and Notes are all of them in order, or none.
	Traits []record.Trait
	Notes  []record.Note

	readAt time.Time
	// lastRow is the last request's rowid, and lastEntry the last number in the outbox.
	lastRow, lastEntry int64
	// more is set if it was cut short.
	more bool
}

// Seen is when a sighting was first and last made.
type Seen struct {
	Key record.Sighting
	record.Span
}

// Fields lists s's columns.
func (s *Seen) Fields() []record.Field {
	return []record.Field{
		{Name: "key", Text: (*string)(&s.Key)},
		{Name: "first_at", Time: &s.From},
		{Name: "last_at", Time: &s.To},
	}
}

func (s *Shipment) empty() bool { return len(s.Requests) == 0 && s.lastEntry == 0 && !s.more }
