package store

import (
	"context"
	"time"

	"tacho/store/record"
)

// A Backend is a database as a [Writer] sees it. It queues nothing and retries
// nothing: the writer does. Package storetest checks that one keeps this contract.
//
// Its methods are called one at a time, and may block. After an error the writer
// keeps its records, and starts again with Open. Errors should be of this package's
// kinds: at exit, the writer waits a little for an [ErrLocked] to pass.
type Backend interface {
	// Open connects, and creates or migrates the database as needed. It is called before
	// every batch, and does nothing while all is well, even once ctx has ended.
	Open(ctx context.Context, keys Keyring) error
	// Store writes all of b but the rows that it refuses for good or, with an error,
	// nothing. It does not change b.
	Store(ctx context.Context, b *Batch) (Receipt, error)
	// Sync makes what was stored outlast a power cut, if it can. It is called in pauses,
	// and reports false if an exit should wait for another try.
	Sync(ctx context.Context) (settled bool)
	// Prune may delete some of what is older than retention, where zero means forever.
	// It is called after every good write, so it paces itself, and logs its own failures.
	Prune(ctx context.Context, retention time.Duration)
	// Close lets go of the database. It may be called at any time, and Open may follow.
	Close(ctx context.Context) error
}

// A Keyring holds the key under which secrets are hashed. Each database has one for life.
type Keyring interface {
	// Key is the one in use, which a new database adopts.
	Key() []byte
	// Use gives it the database's. That should come as early as the key can be read, even if
	// Open then fails: records that are kept in files are hashed under the key in use.
	Use(key []byte)
}

// A Batch is what one transaction stores. Times are kept to the microsecond.
type Batch struct {
	// ID is set for a batch that was kept in a file, and so may come twice, or late. It is
	// stored once, and without those traits for which a later value is stored.
	ID string
	// Requests whose ID is stored already are skipped. One that lacks its ID or its latency
	// is refused. Each generation that the server took is also a [record.Sighting].
	Requests      []*record.Request
	ServerSamples []record.ServerSample
	GPUSamples    []record.GPUSample
	// Traits are stored in order, each only if it differs from the last of its name.
	Traits []record.Trait
	// Counts add to those that are stored.
	Counts []Count
	// Runs widen the stored run of that upstream and ID to cover them.
	Runs []Run
}

// A Count is an upstream's counters for one minute.
type Count struct {
	Minute time.Time
	record.Counters
}

// A Run is some of a stretch of unbroken uptime.
type Run struct {
	ID string
	record.Uptime
}

// A Receipt says what of a [Batch] was not stored.
type Receipt struct {
	// Duplicate is set if a batch of that ID was stored before. Nothing has changed.
	Duplicate bool
	// RefusedRequests are counted as lost in the batch's own transaction.
	RefusedRequests int64
	// RefusedOthers counts the rows of every other kind.
	RefusedOthers int64
	// Refusal is why one of them was refused, or nil.
	Refusal error
}
