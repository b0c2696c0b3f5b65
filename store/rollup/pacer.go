package rollup

import (
	"slices"
	"sort"
	"time"

	"tacho/store/record"
)

// A pacer follows how each caller's requests succeed one another.
type pacer struct {
	callers map[callerKey]*pace
}

type callerKey struct {
	upstream string
	record.Caller
	test bool
}

type pace struct {
	// end is the latest end so far.
	end int64
	// alone is the cell that counts the last request as alone, which the next may disprove.
	alone *Cell
	// held is the latest end of a success, by model.
	held map[string]int64
	// start is the latest start.
	start int64
	// running are in order of their ends, and ended is the last that left them.
	running []exchange
	ended   exchange
}

// An exchange is what the request after it is compared with.
type exchange struct {
	end int64
	// extendedAt is the shortest prompt that could be its next turn, or 0 if that is not known.
	extendedAt int64
}

func exchangeOf(e *entry) exchange {
	// The next turn leaves out the thought, whose length may be unknown, so little is asked for.
	const enough = 32
	x := exchange{end: e.client.To}
	if e.prompt.Known {
		x.extendedAt = e.prompt.V + 1 + min((e.completion.V-e.reasoning.V)/2, enough)
	}
	return x
}

// retire lets go of those that had ended by now.
func (p *pace) retire(now int64) {
	for len(p.running) > 0 && p.running[0].end <= now {
		p.ended = p.running[0]
		p.running = p.running[1:]
	}
}

func (p *pace) begin(e *entry) {
	x := exchangeOf(e)
	place := sort.Search(len(p.running), func(i int) bool { return p.running[i].end > x.end })
	p.running = slices.Insert(p.running, place, x)
	p.start = e.client.From
	p.end = max(p.end, x.end)
}

// soon is less than a person takes to read and type.
const soon = time.Second

// atOnce is how soon a pool of workers sends its next request. It is short, so that the
// requests of many people behind one gateway seldom meet it by chance.
const atOnce = 100 * time.Millisecond

// add takes requests in order of arrival. The cell is nil for one from before the span.
func (p *pacer) add(e *entry, cell *Cell) {
	marks := e.kind.Marks
	if !record.ShowTaken.Holds(marks) {
		return
	}
	if cell == nil {
		cell = &Cell{}
	}
	caller, known := p.paceOf(&e.kind, e.client.From)
	pause := e.client.From - caller.end
	limit := soon.Microseconds()
	if marks.Has(record.DeliberatelyCapped | record.Scoring) {
		// A health check on a timer is soon too, but spends most of its time waiting.
		limit = min(limit, e.client.Length())
	}
	caller.retire(e.client.From)
	sinceEnd := e.client.From - caller.ended.end
	var follows bool
	if pause >= 0 {
		cell.Alone++
		caller.alone = cell
		follows = known && pause <= limit
		if follows {
			cell.BackToBack++
		}
	} else {
		caller.notAlone()
		follows = sinceEnd <= atOnce.Microseconds()
		if follows || e.client.From-caller.start <= atOnce.Microseconds() {
			cell.Refills++
		}
	}
	if follows && caller.ended.extendedAt > 0 && e.prompt.V >= caller.ended.extendedAt {
		cell.Extending++
	}
	caller.begin(e)

	if marks.Has(record.Generated) && !marks.Has(record.Failed) {
		from := max(caller.held[e.kind.Served], e.server.From)
		cell.HeldTime += max(e.server.To-from, 0)
		caller.held[e.kind.Served] = max(from, e.server.To)
	}
}

// notAlone takes back the count of the last request as alone, as another has joined it.
func (p *pace) notAlone() {
	if p.alone != nil {
		p.alone.Alone--
		p.alone = nil
	}
}

func (p *pacer) paceOf(k *record.Kind, now int64) (_ *pace, known bool) {
	key := callerKey{upstream: k.Upstream, Caller: k.Caller, test: k.Marks.Has(record.Test)}
	if caller := p.callers[key]; caller != nil {
		return caller, true
	}
	// Forgetting costs each caller the pace of one request.
	if p.callers == nil || len(p.callers) > 4*MaxKinds {
		p.callers = map[callerKey]*pace{}
	}
	caller := &pace{end: now, ended: exchange{end: now - Afterglow.Microseconds()}, held: map[string]int64{}}
	p.callers[key] = caller
	return caller, false
}

// settle lets go of the cells.
func (p *pacer) settle() {
	for _, caller := range p.callers {
		caller.alone = nil
	}
}
