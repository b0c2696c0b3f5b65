package search

import (
	"context"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
)

// A Position says where a page lies: at an offset, or next to a key.
type Position struct {
	// Offset is ignored if there is a key.
	Offset int
	// Key is that of the row before the page or, with Back, of the one after it.
	Key  *Key
	Back bool
}

// A Page is some of the matches, in order.
type Page struct {
	Requests []*record.Request
	// More is set if there are others in the direction in which it was reached.
	More bool
}

// Page returns up to limit matches. Its memory grows with the limit and the offset only.
func (s *Search) Page(ctx context.Context, at Position, limit int) (Page, error) {
	keys, more, err := s.keysAt(ctx, at, limit)
	if err != nil {
		return Page{}, err
	}
	page := Page{Requests: []*record.Request{}, More: more}
	err = s.lookUp(ctx, keys, func(r *record.Request) error {
		page.Requests = append(page.Requests, r)
		return nil
	})
	if at.Back {
		slices.Reverse(page.Requests)
	}
	return page, err
}

// keysAt returns those of a page, the nearest to the position first.
func (s *Search) keysAt(ctx context.Context, at Position, limit int) (keys []Key, more bool, err error) {
	p := &pageFinder{Search: s, at: at, limit: limit, window: Window{Order: s.order, First: at.Key}}
	if at.Back {
		p.window = Window{Order: s.order, Last: at.Key}
	}
	if at.Key != nil {
		p.at.Offset = 0
	}
	if err := p.search(ctx); err != nil {
		return nil, false, err
	}
	p.trim()
	keys = p.keys[min(p.at.Offset, len(p.keys)):]
	return keys[:min(len(keys), limit)], len(keys) > limit, nil
}

// lookUp leaves out a request that has been pruned since its key was found.
func (s *Search) lookUp(ctx context.Context, keys []Key, visit func(*record.Request) error) error {
	for _, key := range keys {
		r, err := s.source.Request(ctx, key.ID)
		if r != nil && err == nil {
			err = visit(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A pageFinder keeps the keys that are nearest to a position.
type pageFinder struct {
	*Search
	// at loses from its offset the matches that are skipped unread.
	at     Position
	limit  int
	keys   []Key
	window Window
}

// wanted has one to spare, which shows whether there are more.
func (p *pageFinder) wanted() int { return p.at.Offset + p.limit + 1 }

// nearer compares in the direction of travel.
func (p *pageFinder) nearer(a, b Key) int {
	if p.at.Back {
		return p.order.compare(b, a)
	}
	return p.order.compare(a, b)
}

// trim drops the keys that are too far, and narrows the window to the rest.
func (p *pageFinder) trim() {
	slices.SortFunc(p.keys, p.nearer)
	if len(p.keys) < p.wanted() {
		return
	}
	p.keys = p.keys[:p.wanted()]
	farthest := new(p.keys[len(p.keys)-1])
	if p.at.Back {
		p.window.First = farthest
	} else {
		p.window.Last = farthest
	}
}

// inWindow leaves out its ends, which are the position's key and one that is kept already.
func (p *pageFinder) inWindow(key Key) bool {
	return (p.window.First == nil || p.order.compare(key, *p.window.First) > 0) &&
		(p.window.Last == nil || p.order.compare(key, *p.window.Last) < 0)
}

// reachable returns the part of span that the window leaves, in the order of time.
func (p *pageFinder) reachable(span interval.Interval) interval.Interval {
	if p.order.Column != ByTime {
		return span
	}
	oldest, newest := p.window.Last, p.window.First
	if p.order.Ascending {
		oldest, newest = newest, oldest
	}
	if oldest != nil {
		span.From = max(span.From, oldest.At)
	}
	if newest != nil && newest.At < span.To {
		span.To = newest.At + 1
	}
	return span
}

// search takes the likeliest span first, so that the window narrows early and rules out the rest.
func (p *pageFinder) search(ctx context.Context) error {
	pending := []interval.Interval{p.span}
	for len(pending) > 0 {
		span := pending[0]
		pending = pending[1:]
		skip, err := p.skips(ctx, span)
		if err != nil {
			return err
		}
		if skip {
			continue
		}
		if pieces := p.stored.split(span); pieces != nil {
			pending, err = p.enqueue(ctx, pieces, pending)
		} else {
			err = p.collect(ctx, p.reachable(span))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// skips reports whether none of a span's matches can be on the page.
func (p *pageFinder) skips(ctx context.Context, span interval.Interval) (bool, error) {
	if p.reachable(span).Length() == 0 {
		return true, nil
	}
	t, err := p.tally(ctx, span)
	if err != nil {
		return false, err
	}
	if p.order.Column == ByTime && len(p.keys) == 0 && t.matches <= int64(p.at.Offset) {
		p.at.Offset -= int(t.matches)
		return true, nil
	}
	last := p.window.Last
	return t.matches == 0 || last != nil && p.order.compareMoments(p.leadingKey(span, t), *last) > 0, nil
}

// leadingKey returns a key, without an id, that none of a span's matches comes before.
func (p *pageFinder) leadingKey(span interval.Interval, t tally) Key {
	if p.order.Ascending {
		return Key{Value: t.lead, At: span.From}
	}
	return Key{Value: t.lead, At: span.To - 1}
}

func (p *pageFinder) newestFirst() bool { return p.order.Ascending == p.at.Back }

// enqueue adds the pieces of the span that came before all that are pending.
func (p *pageFinder) enqueue(ctx context.Context, pieces, pending []interval.Interval) ([]interval.Interval, error) {
	if p.newestFirst() {
		slices.Reverse(pieces)
	}
	pending = slices.Concat(pieces, pending)
	if p.order.Column == ByTime || p.at.Back {
		return pending, nil
	}
	leads := map[interval.Interval]Key{}
	for _, span := range pending {
		t, err := p.tally(ctx, span)
		if err != nil {
			return nil, err
		}
		leads[span] = p.leadingKey(span, t)
	}
	slices.SortFunc(pending, func(a, b interval.Interval) int { return p.order.compare(leads[a], leads[b]) })
	return pending, nil
}

func (p *pageFinder) collect(ctx context.Context, span interval.Interval) error {
	scan := p.scanOf(span, append(p.fields(), "id", p.order.Column))
	scan.NewestFirst = p.newestFirst()
	scan.Window = &p.window
	err := p.read(ctx, p.source, scan, func(r *record.Request) error {
		key := p.order.KeyOf(r)
		// The rows of one moment come in no order, so only a later moment ends the scan.
		if p.reachable(interval.Interval{From: key.At, To: key.At + 1}).Length() == 0 {
			return errEnough
		}
		if !p.inWindow(key) {
			return nil
		}
		p.keys = append(p.keys, key)
		if len(p.keys) == p.wanted() || len(p.keys) >= 2*p.wanted() {
			p.trim()
		}
		return nil
	})
	if len(p.keys) > p.wanted() {
		p.trim()
	}
	return unlessEnough(err)
}
