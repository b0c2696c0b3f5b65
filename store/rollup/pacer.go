package rollup

import (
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
}

// soon is less than a person takes to read and type.
const soon = time.Second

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
	switch {
	case pause >= 0:
		cell.Alone++
		caller.alone = cell
		if known && pause <= limit {
			cell.BackToBack++
		}
	case caller.alone != nil:
		caller.alone.Alone--
		caller.alone = nil
	}
	caller.end = max(caller.end, e.client.To)

	if marks.Has(record.Generated) && !marks.Has(record.Failed) {
		from := max(caller.held[e.kind.Served], e.server.From)
		cell.HeldTime += max(e.server.To-from, 0)
		caller.held[e.kind.Served] = max(from, e.server.To)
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
	caller := &pace{end: now, held: map[string]int64{}}
	p.callers[key] = caller
	return caller, false
}

// settle lets go of the cells.
func (p *pacer) settle() {
	for _, caller := range p.callers {
		caller.alone = nil
	}
}
