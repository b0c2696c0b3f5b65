package summary

import (
	"cmp"
	"slices"
	"sort"

	"tacho/internal/interval"
	"tacho/store/rollup"
)

// These bound the work of going back to stretches of one kind, and the length of a link to their requests.
const (
	maxStretches = 500
	maxRowsRead  = 30_000
)

// arrivals are the number of a machine's requests in each load, in order. They tell what a stretch will cost to read.
type arrivals []slotArrivals

type slotArrivals struct {
	interval.Interval
	requests int64
}

// during estimates the requests that arrived in a stretch, and those of them that no whole rollup holds.
func (slots arrivals) during(stretch interval.Interval) (requests, rows float64) {
	first := sort.Search(len(slots), func(i int) bool { return slots[i].To > stretch.From })
	for _, slot := range slots[first:] {
		if slot.From >= stretch.To {
			break
		}
		part := float64(slot.Within(stretch).Length()) / float64(slot.Length())
		requests += part * float64(slot.requests)
		hour := interval.Step(slot.From, rollup.Hour.Microseconds())
		if hour.Within(stretch) != hour && (part < 1 || slot.requests < rollup.BusySlot) {
			rows += part * float64(slot.requests)
		}
	}
	return requests, rows
}

// largest returns as many stretches as the bounds allow, and their share of the arrivals in all of them.
func (slots arrivals) largest(stretches interval.Set) (_ interval.Set, covered float64) {
	type sized struct {
		interval.Interval
		requests, rows float64
	}
	list := make([]sized, len(stretches))
	var all float64
	for i, stretch := range stretches {
		list[i].Interval = stretch
		list[i].requests, list[i].rows = slots.during(stretch)
		all += list[i].requests
	}
	slices.SortStableFunc(list, func(a, b sized) int { return cmp.Compare(b.requests, a.requests) })
	var kept []interval.Interval
	var rows, requests float64
	for _, s := range list {
		if len(kept) == maxStretches || rows > maxRowsRead {
			return interval.Union(kept), requests / max(all, 1)
		}
		kept = append(kept, s.Interval)
		rows += s.rows
		requests += s.requests
	}
	return stretches, 1
}
