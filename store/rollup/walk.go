package rollup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
)

// Rows are what rollups are made from. A scan may reuse its record, and may fill in
// only the fields that are named.
type Rows interface {
	// Requests visits those that started in span, oldest first.
	Requests(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error
	// Reaching is Requests for those that started before at, and ended no more than margin before it.
	Reaching(
		ctx context.Context, at time.Time, margin time.Duration, visit func(*record.Request) error, fields ...string,
	) error
	// GPUSamples visits those that ended in span, oldest first.
	GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error
}

// A Source is rows, and whatever rollups of them it has stored.
type Source interface {
	Rows
	// Rolled lists the spans within span that have a rollup.
	Rolled(ctx context.Context, span record.Span) ([]record.Span, error)
	// Rollup returns nil if that span's has gone, or is damaged. It is never out of date.
	Rollup(ctx context.Context, span record.Span, detail bool) (*Rollup, error)
}

// Options say what rollups must be able to tell.
type Options struct {
	// Resolution is the width of the steps that will be asked for. It divides a slot, or is a
	// multiple of one. Zero means that any will do.
	Resolution time.Duration
	// Cuts are times that no rollup may reach across.
	Cuts []time.Time
	// Detail asks for [Rollup.Detail].
	Detail bool
	// Filter is as for a [Merger].
	Filter *record.Query
	// Samples, if set, is how many each load's [Traffic] keeps, of only the requests that pass the filter.
	// That takes reading the rows.
	Samples int
}

// Walk visits rollups that together cover span, in order, leaving out empty ones. What
// is not stored is made from the rows, in the same way, so only the speed depends on that.
func Walk(ctx context.Context, source Source, span record.Span, opts Options, visit func(*Rollup) error) error {
	opts.Resolution = cmp.Or(opts.Resolution, Day)
	w := &walker{source: source, opts: &opts, stored: map[interval.Interval]bool{}}
	if opts.Resolution >= Slot && opts.Samples == 0 {
		rolled, err := source.Rolled(ctx, span)
		if err != nil {
			return err
		}
		for _, s := range rolled {
			w.stored[interval.Of(s)] = true
		}
	}
	for rest := interval.Of(span); rest.Length() > 0; {
		part := w.firstPart(rest)
		empty := true
		err := w.walkPart(ctx, part, func(r *Rollup) error {
			if r.empty() {
				return nil
			}
			empty = false
			return visit(r)
		})
		if err != nil {
			return err
		}
		rest.From = part.To
		if empty {
			if rest.From, err = skipEmptyDays(ctx, source, rest); err != nil {
				return err
			}
		}
	}
	return nil
}

type walker struct {
	source Source
	opts   *Options
	stored map[interval.Interval]bool
}

// firstPart reaches to the end of the day, or to a cut.
func (w *walker) firstPart(rest interval.Interval) interval.Interval {
	part := interval.Step(rest.From, Day.Microseconds()).Within(rest)
	for _, cut := range w.opts.Cuts {
		if at := cut.UnixMicro(); at > part.From {
			part.To = min(part.To, at)
		}
	}
	return part
}

func (w *walker) walkPart(ctx context.Context, part interval.Interval, visit func(*Rollup) error) error {
	if part.Length() < Day.Microseconds() || w.opts.Resolution < Hour {
		return w.walkHours(ctx, part, visit)
	}
	day, err := w.read(ctx, part)
	if err == nil && day == nil {
		day, err = w.mergeDay(ctx, part)
	}
	if err != nil {
		return err
	}
	return visit(day)
}

func (w *walker) mergeDay(ctx context.Context, span interval.Interval) (*Rollup, error) {
	merger := Merger{Step: Hour.Microseconds(), Filter: w.opts.Filter}
	var loads []*Load
	var bursts []Burst
	err := w.walkHours(ctx, span, func(hour *Rollup) error {
		merger.Add(hour)
		loads = append(loads, hour.Loads...)
		bursts = append(bursts, hour.Bursts...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	day := merger.result(span, forStoring(dayPoints))
	day.Loads = loads
	day.Bursts = bursts
	return day, nil
}

func (w *walker) walkHours(ctx context.Context, span interval.Interval, visit func(*Rollup) error) error {
	unread := span
	for at := span.From; at < span.To && len(w.stored) > 0; {
		r, err := w.readAt(ctx, at, span)
		if err != nil {
			return err
		}
		if r == nil {
			at = interval.Step(at, Slot.Microseconds()).To
			continue
		}
		if err := w.scan(ctx, interval.Interval{From: unread.From, To: at}, visit); err != nil {
			return err
		}
		at = r.Span.To
		unread.From = at
		if err := visit(r); err != nil {
			return err
		}
	}
	return w.scan(ctx, unread, visit)
}

// readAt returns the longest stored rollup that starts then and ends within span, or nil.
// A whole hour is never put together from slots, which would not give quite the same.
func (w *walker) readAt(ctx context.Context, at int64, span interval.Interval) (*Rollup, error) {
	hour := interval.Step(at, Hour.Microseconds())
	if hour.Within(span) != hour {
		slot := interval.Interval{From: at, To: at + Slot.Microseconds()}
		return w.read(ctx, slot.Within(span))
	}
	if hour.From == at {
		return w.read(ctx, hour)
	}
	return nil, nil
}

// read returns nil unless a rollup is stored that can tell what is asked.
func (w *walker) read(ctx context.Context, span interval.Interval) (*Rollup, error) {
	if !w.stored[span] {
		return nil, nil
	}
	r, err := w.source.Rollup(ctx, span.Span(), w.opts.Detail)
	if err != nil || r == nil || w.opts.Filter != nil && r.hides(w.opts.Filter) {
		return nil, err
	}
	return r, nil
}

func (w *walker) scan(ctx context.Context, span interval.Interval, visit func(*Rollup) error) error {
	if span.Length() == 0 {
		return nil
	}
	return runSweeps(ctx, w.source, &sweep{
		span:  span,
		width: Hour.Microseconds(),
		grain: min(w.opts.Resolution, Slot).Microseconds(),
		opts:  w.opts,
		emit:  visit,
	})
}

var errFound = errors.New("found")

// skipEmptyDays returns where in rest to go on: the last midnight before its first row.
func skipEmptyDays(ctx context.Context, rows Rows, rest interval.Interval) (int64, error) {
	if rest.Length() <= Day.Microseconds() {
		return rest.From, nil
	}
	first := rest.To
	found := func(at time.Time) error {
		first = min(first, at.UnixMicro())
		return errFound
	}
	errs := []error{
		rows.Requests(ctx, rest.Span(), func(r *record.Request) error { return found(r.StartedAt) }, "started_at"),
		rows.GPUSamples(ctx, rest.Span(), func(s *record.GPUSample) error { return found(s.From) }),
	}
	errs = slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, errFound) })
	return max(rest.From, interval.Floor(first, Day.Microseconds())), errors.Join(errs...)
}

// MakeHour makes the rollups to store for an hour, from one reading of its rows: its own
// and, if asked for, its slots'. It leaves out empty ones.
func MakeHour(ctx context.Context, rows Rows, hour record.Span, withSlots bool) ([]*Rollup, error) {
	var made []*Rollup
	sweepBy := func(width time.Duration) *sweep {
		return &sweep{
			span:  interval.Of(hour),
			width: width.Microseconds(),
			grain: Slot.Microseconds(),
			opts:  &Options{Detail: true},
			emit: func(r *Rollup) error {
				made = append(made, r)
				return nil
			},
		}
	}
	sweeps := []*sweep{sweepBy(Hour)}
	if withSlots {
		sweeps = append(sweeps, sweepBy(Slot))
	}
	err := runSweeps(ctx, rows, sweeps...)
	return made, err
}
