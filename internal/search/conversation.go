package search

import (
	"context"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
)

// No index has a conversation's id, as one would cost every request a write. So its turns
// are looked for outwards from a moment, in steps, for as long as a page can wait.
const (
	// MaxTurns is the most requests that are read on each side of that moment.
	MaxTurns = 5000
	// pauseWithin is a pause after which a conversation has most likely ended.
	pauseWithin         = time.Hour
	firstStep, lastStep = 5 * time.Minute, 6 * time.Hour
	// quickStep is the time under which the next step may be twice as long.
	quickStep = 50 * time.Millisecond
)

// Patience is how long to look in each direction.
type Patience struct {
	// Likely is for finding a first turn, and those that follow closely. Unlikely is for the rest.
	Likely, Unlikely time.Duration
}

// A Conversation is the requests that were found of one, oldest first.
type Conversation struct {
	Requests []record.Request
	// Searched is where they were looked for. Others can lie only beyond an end that is open.
	Searched               record.Span
	OpenBefore, OpenBeyond bool
}

// FindConversation looks on both sides of a moment.
func FindConversation(
	ctx context.Context, source Source, id string, near time.Time, patience Patience,
) (*Conversation, error) {
	at := near.UnixMicro()
	earlier := &trail{source: source, id: id, edge: at, back: true}
	later := &trail{source: source, id: id, edge: at, lastFound: record.Some(at)}
	// A link's moment is a turn's own, which lies on the later side.
	if err := later.follow(ctx, patience); err != nil {
		return nil, err
	}
	if len(later.found) > 0 {
		earlier.lastFound = record.Some(at)
		earlier.hasFirst = later.found[0].Turn.Is(1)
	}
	if err := earlier.follow(ctx, patience); err != nil {
		return nil, err
	}
	slices.Reverse(earlier.found)
	return &Conversation{
		Requests:   append(earlier.found, later.found...),
		Searched:   interval.Interval{From: earlier.edge, To: later.edge}.Span(),
		OpenBefore: earlier.open,
		OpenBeyond: later.open,
	}, nil
}

// A trail is the search in one direction.
type trail struct {
	source Source
	id     string
	back   bool
	// edge is how far it has come, and open is set if it gave up there.
	edge      int64
	open      bool
	found     []record.Request
	lastFound record.Opt[int64]
	hasFirst  bool
}

func (t *trail) follow(ctx context.Context, patience Patience) error {
	began := time.Now()
	for step := firstStep; ; {
		next, err := t.nextRow(ctx)
		if err != nil || !next.Known {
			return err
		}
		stepBegan := time.Now()
		if err := t.read(ctx, next.V, step.Microseconds()); err != nil {
			return err
		}
		if time.Since(stepBegan) < quickStep {
			step = min(2*step, lastStep)
		}
		limit := patience.Likely
		if t.lastFound.Known && max(t.edge-t.lastFound.V, t.lastFound.V-t.edge) > pauseWithin.Microseconds() {
			if t.back && t.hasFirst {
				return nil
			}
			limit = patience.Unlikely
		}
		if len(t.found) == MaxTurns || time.Since(began) > limit {
			next, err = t.nextRow(ctx)
			t.open = next.Known
			return err
		}
	}
}

// nextRow is the start of the nearest request of any kind beyond the edge. It lets a step skip empty time.
func (t *trail) nextRow(ctx context.Context) (next record.Opt[int64], err error) {
	rest := interval.Of(record.AllTime())
	scan := &Scan{NewestFirst: t.back, Fields: []string{"started_at"}}
	if t.back {
		rest.To = t.edge
	} else {
		rest.From = t.edge
	}
	scan.Query.Span = rest.Span()
	err = sift(ctx, t.source, scan, func(r *record.Request) error {
		next = record.Some(r.StartedAt.UnixMicro())
		return errEnough
	})
	return next, unlessEnough(err)
}

// read takes a step that begins with a moment.
func (t *trail) read(ctx context.Context, at, length int64) error {
	step := interval.Interval{From: at, To: at + length}
	t.edge = step.To
	if t.back {
		step = interval.Interval{From: at - length, To: at + 1}
		t.edge = step.From
	}
	scan := &Scan{Query: record.Query{Span: step.Span(), Conversation: t.id}, NewestFirst: t.back}
	return unlessEnough(sift(ctx, t.source, scan, func(r *record.Request) error {
		if !scan.Query.Matches(r) {
			return nil
		}
		if len(t.found) == MaxTurns {
			t.edge = r.StartedAt.UnixMicro()
			if t.back {
				t.edge++
			}
			return errEnough
		}
		t.found = append(t.found, *r)
		t.lastFound = record.Some(r.StartedAt.UnixMicro())
		t.hasFirst = t.hasFirst || r.Turn.Is(1)
		return nil
	}))
}

// Recent visits the matches newest first, until it has seen the most or its time is up. It reports
// whether that was all of them.
func (s *Search) Recent(
	ctx context.Context, most int, patience time.Duration, visit func(*record.Request),
) (all bool, err error) {
	began := time.Now()
	s.Pause = func() error {
		if time.Since(began) > patience {
			return errEnough
		}
		return nil
	}
	err = s.each(ctx, s.span, Scan{NewestFirst: true, Fields: append(record.KindFields(), "id")},
		func(r *record.Request) error {
			if most == 0 {
				return errEnough
			}
			most--
			visit(r)
			return nil
		})
	return err == nil, unlessEnough(err)
}
