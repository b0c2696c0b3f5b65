package rollup

import (
	"encoding/binary"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
)

// A Queue holds the signs that one model's requests waited for a slot. Whether they did takes the
// batch limit, or the whole period's quiet requests, so a report judges that.
type Queue struct {
	Model string
	// Floors has a varint for each second: the fewest in flight during it. It is nil if none is above 1.
	Floors []byte
	Lates  []Late
	// Quiet are a few requests that cannot have waited for a slot.
	Quiet []FirstToken
}

// A FirstToken is how long one request's took, beside the prompt tokens that it may have had to read.
type FirstToken struct{ Prompt, MS int32 }

// A Late is a run of requests, each of which saw another end before its own first token, as one does that
// waits for a slot. No request that started at once arrived among them.
type Late struct {
	// The interval is from the first's arrival to the last first token.
	interval.Interval
	// Waited and Prompt are sums over the Requests.
	Requests, Waited, Prompt int64
	// LongestPrompt includes that of any request that was still being read when they arrived.
	LongestPrompt int64
	// Running is the most that were generating during it, or 0 if that was not seen.
	Running int64
}

const second = int64(time.Second / time.Microsecond)

// fewAhead is how many prompts still to be read make a first token no measure of a quiet server.
const fewAhead = 4

// newQueue takes one model's flights, and all the upstream's.
func newQueue(model string, own, all group, span interval.Interval) Queue {
	q := Queue{Model: model, Floors: floorsOf(own.where((*flight).takesSlot), span)}
	var reading, run *flight
	var quiet []FirstToken
	// latest are the last few first tokens of those that came so far, in order.
	var latest [fewAhead]int64
	for _, f := range own.flights {
		awaited, known := f.awaited()
		if !known {
			continue
		}
		if reading == nil || reading.firstToken <= f.From || f.uncached > reading.uncached {
			reading = f
		}
		inRush := latest[0] > f.From
		latest[0] = max(latest[0], f.firstToken)
		slices.Sort(latest[:])
		switch {
		case f.From < span.From:
		case awaited.Length() >= record.MinWait.Microseconds() && all.endsWithin(awaited):
			if run == nil || f.From > q.Lates[len(q.Lates)-1].To {
				q.Lates = append(q.Lates, Late{Interval: awaited})
			}
			run = f
			q.Lates[len(q.Lates)-1].add(f, awaited, reading)
		case f.seen():
			run = nil
			if f.marks.Has(record.PromptKnown) && awaited.Length() < minLull && !inRush {
				quiet = append(quiet, FirstToken{Prompt: f.uncached, MS: int32(awaited.Length() / 1000)})
			}
		}
	}
	q.Quiet = fewOf(quiet)
	countRunning(q.Lates, own.flights)
	return q
}

// awaited is the time in which a stream had no token yet, though its model was loaded.
func (f *flight) awaited() (_ interval.Interval, known bool) {
	if f.starved && f.marks.Has(record.Abandoned|record.Interrupted) {
		return interval.Interval{From: f.ready, To: f.To}, true
	}
	return interval.Interval{From: f.ready, To: f.firstToken}, f.seen()
}

func (l *Late) add(f *flight, awaited interval.Interval, reading *flight) {
	l.To = max(l.To, awaited.To)
	l.Requests++
	l.Waited += awaited.Length()
	l.Prompt += int64(f.uncached)
	l.LongestPrompt = max(l.LongestPrompt, int64(f.uncached), int64(reading.uncached))
}

// countRunning knows only the flights that began before the slot's end, which under a queue are those that run.
func countRunning(lates []Late, flights []*flight) {
	if len(lates) == 0 {
		return
	}
	var firsts, lasts []int64
	for _, f := range flights {
		if f.seen() {
			firsts = append(firsts, f.firstToken)
			lasts = append(lasts, f.lastToken)
		} else if f.completion > 0 {
			return
		}
	}
	slices.Sort(firsts)
	slices.Sort(lasts)
	for i := range lates {
		late := &lates[i]
		next, _ := slices.BinarySearch(firsts, late.From)
		for ; next < len(firsts) && firsts[next] <= late.To; next++ {
			ended, _ := slices.BinarySearch(lasts, firsts[next])
			late.Running = max(late.Running, int64(next+1-ended))
		}
	}
}

// LongPrompt is the shortest prompt whose first token tells the speed of reading.
const LongPrompt = 512

// fewOf takes some evenly, and the slowest to be read: a cache's misses must not be lost among its hits.
func fewOf(all []FirstToken) (few []FirstToken) {
	const kept = 4
	if len(all) <= kept+1 {
		return all
	}
	for i := range kept {
		few = append(few, all[(2*i+1)*len(all)/(2*kept)])
	}
	slowest := FirstToken{Prompt: 1}
	for _, t := range all {
		if t.Prompt >= LongPrompt && int64(t.MS)*int64(slowest.Prompt) > int64(slowest.MS)*int64(t.Prompt) {
			slowest = t
		}
	}
	if slowest.MS > 0 {
		few = append(few, slowest)
	}
	return few
}

func floorsOf(g group, span interval.Interval) (floors []byte) {
	if len(g.flights) < 2 {
		return nil
	}
	secondEnds := interval.Floor(span.From, second) + second
	lowest, highest := len(g.flights), 0
	for during, level := range g.steps(span) {
		lowest = min(lowest, level)
		for ; secondEnds <= during.To; secondEnds += second {
			floors = binary.AppendUvarint(floors, uint64(lowest))
			highest = max(highest, lowest)
			lowest = level
			if secondEnds == during.To {
				lowest = len(g.flights)
			}
		}
	}
	if highest < 2 {
		return nil
	}
	return floors
}

// Above returns the seconds in which the queues together had more than limit in flight throughout.
func (l *Load) Above(limit int64, queues []*Queue) (seconds interval.Set) {
	var sums []uint64
	for _, q := range queues {
		for i, rest := 0, q.Floors; len(rest) > 0; i++ {
			if i == len(sums) {
				sums = append(sums, 0)
			}
			var floor uint64
			floor, rest = nextVarint(rest)
			sums[i] += floor
		}
	}
	for i, sum := range sums {
		if sum > uint64(limit) {
			seconds = seconds.Extend(interval.Step(l.Span.From+int64(i)*second, second))
		}
	}
	return seconds
}
