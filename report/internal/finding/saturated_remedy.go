package finding

import (
	"fmt"
	"math"

	"tacho/report/internal/summary"
	"tacho/store/record"
)

const addReplica = "Spread the load over time, or add a replica."

// remedies returns the one thing to do about a queue, and another for a server that has no memory to spare.
// others are the requests that waited, but for the filler's.
func (c queueCause) remedies(m *summary.Machine, others summary.Set) (best, withoutMemory string) {
	flags := flagsOf(m.RuntimeOf(m.Queue.Incidents.Arrived()))
	if was := m.Queue.Limit; c.bound == batchLimit && was.Known && c.limit.V > was.V {
		raised := fmt.Sprintf("That has since been raised to %d; see whether it happens again.", c.limit.V)
		return raised, raised
	}
	withoutMemory = addReplica
	if throttle := c.throttle(m, flags); throttle != "" {
		// Four times the slots at once is a batch, which no setting of the server would take in.
		rush := int64(m.PeakConcurrency()) >= 4*c.slots.V
		if others.Count() >= summary.MinCases || rush && c.bound != kvCache && c.bound != likelyKVCache {
			return throttle, throttle
		}
		withoutMemory = throttle
	}
	switch c.bound {
	case batchLimit:
		return c.raiseLimit(m, flags), withoutMemory
	case kvCache, likelyKVCache:
		return flags.moreKV, withoutMemory
	}
	return withoutMemory, withoutMemory
}

// throttle is empty if holding the filler back would not leave the others enough.
func (c queueCause) throttle(m *summary.Machine, flags serverFlags) string {
	switch {
	case c.filler == "":
		return ""
	case !c.slots.Known:
		return fmt.Sprintf("Have %s send fewer at once, under %s.", c.filler, flags.batchLimit)
	}
	most := c.slots.V
	if c.shared {
		most = min(c.slots.V/2, c.slots.V-c.slotsOfOthers(m))
	} else if c.bound != batchLimit {
		most = c.slots.V * 3 / 4
	}
	if most < 1 {
		return ""
	}
	text := fmt.Sprintf("Have %s send at most %d at once", c.filler, most)
	if c.shared {
		return fmt.Sprintf("%s, which leaves the others room under %s.", text, flags.batchLimit)
	}
	return fmt.Sprintf("%s, within %s: the rest only wait, and may time out.", text, flags.batchLimit)
}

// slotsOfOthers is what the other clients would nearly always have made do with, at the rate that they came.
func (c queueCause) slotsOfOthers(m *summary.Machine) int64 {
	isOther := func(k *record.Kind) bool { return k.Client != c.filler }
	arrived := m.Queue.Incidents.Arrived().Where(isOther).Count()
	seconds := m.Requests.Where(isOther).Succeeded().Latency().Median().V / 1000
	mean := summary.Ratio(float64(arrived)*seconds, m.Queue.Incidents.Time().Seconds()).V
	return int64(math.Ceil(mean + 2*math.Sqrt(mean)))
}

// raiseLimit goes no further than the KV cache has room for, or than twice where that is not known.
func (c queueCause) raiseLimit(m *summary.Machine, flags serverFlags) string {
	const kvToFill = 0.85
	kv := m.Queue.KVUse
	room := 2 * c.slots.V
	if kv.V > 0 {
		room = int64(float64(c.slots.V) * kvToFill / kv.V)
	}
	limit := min(room, max(int64(m.PeakConcurrency()), 2*c.slots.V), 4*c.slots.V)
	if 4*limit < 5*c.slots.V {
		return addReplica
	}
	text := fmt.Sprintf("Raise %s to %d", flags.batchLimit, limit)
	switch {
	case flags.perSlot != "":
		return text + ", " + flags.perSlot + "."
	case kv.V == 0:
		return text + ", if its KV cache has room."
	}
	return text + ", for which its KV cache has room."
}
