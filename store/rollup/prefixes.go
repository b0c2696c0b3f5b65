package rollup

import "tacho/store/record"

// Prefixes sum up what some prompts had in common with earlier ones, in tokens.
type Prefixes struct {
	// Repeated is what a cache could have served, and Missed the part that the replies say it did not.
	Repeated, Missed int64
	// Resent is what the turns before had held, and Reread the part of that after a break.
	Resent, Reread int64
	// RereadTime is the part of the first tokens' time that went to Reread, where that was seen.
	RereadTime int64
	// HeldBack counts the streams whose first token says nothing of reading, as thoughts or text were held back.
	HeldBack int64
	// Turns are the turns' numbers. Growth is by how much each was longer than the last, if it was.
	Turns, Growth, BreaksAt Counts
}

func (c *Cell) prefixes() *Prefixes {
	if c.Prefixes == nil {
		c.Prefixes = &Prefixes{}
	}
	return c.Prefixes
}

// add takes the length of the turn before, if that is known.
func (p *Prefixes) add(e *entry, before record.Opt[int64]) {
	p.Repeated += e.repeated.V
	if e.cached.Known {
		p.Missed += max(e.repeated.V-e.cached.V, 0)
	}
	if e.firstTokenMS.known && e.firstToken == 0 {
		p.HeldBack++
	}
	p.Turns.addKnown(e.turn)
	again, known := resendingOf(e, before)
	if !known {
		return
	}
	p.Resent += again.Resent
	p.Growth.addKnown(again.growth)
	if e.kind.Marks.Has(record.Broke) {
		p.BreaksAt.addKnown(e.breakAt)
	}
	p.Reread += again.Reread
	if again.Reread > 0 && e.firstToken > 0 {
		reading := e.firstToken - e.server.From - e.loadTime - e.queueTime
		p.RereadTime += int64(float64(max(reading, 0)) * float64(again.Reread) / float64(e.prompt.V-e.kept()))
	}
}

// A Resending is one turn's share of the [Prefixes] of the same names.
type Resending struct {
	Resent, Reread int64
	growth         record.Opt[int64]
}

// kept is the start of the prompt that no break has cost.
func (e *entry) kept() int64 { return max(e.repeated.V, e.cached.V) }

// resendingOf is unknown for a first turn, and for a prompt that was not compared.
func resendingOf(e *entry, before record.Opt[int64]) (again Resending, known bool) {
	if !e.kind.Marks.HasAll(record.Follows | record.RepeatKnown) {
		return again, false
	}
	broke := e.kind.Marks.Has(record.Broke)
	if !broke && e.repeated.V < e.prompt.V {
		// A turn that only grew repeats the one before, even if that lies in an earlier rollup.
		before = before.Or(e.repeated)
	}
	// Failing that, the conversation is taken to have grown evenly.
	again.Resent = min(before.Or(record.Some(e.prompt.V*(e.turn.V-1)/max(e.turn.V, 1))).V, e.prompt.V)
	again.growth = record.Opt[int64]{V: e.prompt.V - again.Resent, Known: before.Known && before.V <= e.prompt.V}
	if broke {
		again.Reread = max(again.Resent-e.kept(), 0)
	}
	return again, true
}

// Resendings judges a conversation's requests, oldest first, as a rollup does. An unknown one is nil.
func Resendings(requests []record.Request) []*Resending {
	all := make([]*Resending, len(requests))
	var latest turns
	for i := range requests {
		e := newEntry(&requests[i])
		if again, known := resendingOf(&e, latest.follow(&e)); known {
			all[i] = &again
		}
	}
	return all
}

// Merge adds other to p.
func (p *Prefixes) Merge(other *Prefixes) {
	p.Repeated += other.Repeated
	p.Missed += other.Missed
	p.Resent += other.Resent
	p.Reread += other.Reread
	p.RereadTime += other.RereadTime
	p.HeldBack += other.HeldBack
	p.Turns = append(p.Turns, other.Turns...)
	p.Growth = append(p.Growth, other.Growth...)
	p.BreaksAt = append(p.BreaksAt, other.BreaksAt...)
}

func (p *Prefixes) pack(using *tally, how packing) {
	p.Turns.pack(using, nil)
	p.Growth.pack(using, how.counts)
	p.BreaksAt.pack(using, how.counts)
}

// turns remember the latest prompt of each conversation in a rollup.
type turns map[string]latestTurn

type latestTurn struct{ number, prompt int64 }

// follow returns the length of the turn before e.
func (t *turns) follow(e *entry) record.Opt[int64] {
	if e.conversation == "" || !e.prompt.Known {
		return record.Opt[int64]{}
	}
	if *t == nil || len(*t) > 4*MaxKinds {
		*t = turns{}
	}
	last, found := (*t)[e.conversation]
	(*t)[e.conversation] = latestTurn{number: e.turn.V, prompt: e.prompt.V}
	return record.Opt[int64]{V: last.prompt, Known: found && last.number == e.turn.V-1}
}
