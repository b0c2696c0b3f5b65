package alert

import (
	"maps"
	"slices"
	"time"

	"tacho/store/record"
)

const (
	// maxRequests is how many of an upstream's latest requests are kept without a gap.
	maxRequests = 20_000
	// A busy client must not push a quiet one's failures out of sight. So older requests are
	// spared until their client has sparedPerClient in the window, up to maxSpared in all.
	sparedPerClient = 200
	maxSpared       = 10_000
	// maxSamples is more than a day of one engine's.
	maxSamples = 10_000
)

// A window is one upstream's recent past, in bounded memory.
type window struct {
	upstream string
	rules    record.Rules
	started  time.Time
	// wholeFrom is the time from which no request is missing. Before it, only each
	// client's latest are there.
	wholeFrom time.Time

	// ended and samples are in order of their end.
	ended   []*record.Request
	samples []record.ServerSample
	traits  map[traitID]record.Trait
	// inFlight is by id. leaving are those that were in flight at the last look, and whose
	// records are still on their way.
	inFlight map[string]*record.Request
	leaving  []*record.Request
}

type traitID struct {
	model  string
	key    record.TraitKey
	origin record.Origin
}

func newWindow(upstream string, rules record.Rules, now time.Time) *window {
	return &window{upstream: upstream, rules: rules, started: now, wholeFrom: now, traits: map[traitID]record.Trait{}}
}

// add takes this upstream's part. live must have been read before the arrivals were.
func (w *window) add(live []record.Live, news arrivals) {
	earlier := w.inFlight
	w.inFlight = map[string]*record.Request{}
	for _, l := range live {
		if l.Upstream == w.upstream {
			// To the rules it is a request that tacho stopped watching just now.
			l.Outcome = record.Shutdown
			w.inFlight[l.ID] = &l.Request
			delete(earlier, l.ID)
		}
	}
	for _, r := range news.requests {
		if r.Upstream == w.upstream {
			w.ended = append(w.ended, r)
			delete(w.inFlight, r.ID)
			delete(earlier, r.ID)
		}
	}
	// Without them, a long stream that has just ended would seem never to have run.
	w.leaving = slices.Collect(maps.Values(earlier))
	w.wholeFrom = latest(w.wholeFrom, news.droppedAt)

	for _, sample := range news.samples {
		if sample.Upstream == w.upstream {
			w.samples = append(w.samples, sample)
		}
	}
	for _, trait := range news.traits {
		if trait.Upstream == w.upstream {
			w.addTrait(trait)
		}
	}
}

// addTrait keeps only the present value. The first holds from the start, a moment before the first probe.
func (w *window) addTrait(trait record.Trait) {
	id := traitID{model: trait.Model, key: trait.Key, origin: trait.Origin}
	held, seen := w.traits[id]
	if !seen {
		trait.At = w.started
	}
	if held.Value != trait.Value {
		w.traits[id] = trait
	}
}

// trim forgets what ended before the horizon, and what is past the bounds.
func (w *window) trim(horizon time.Time) {
	w.samples = slices.DeleteFunc(w.samples, func(s record.ServerSample) bool { return s.To.Before(horizon) })
	w.samples = slices.Delete(w.samples, 0, max(len(w.samples)-maxSamples, 0))
	w.ended = slices.DeleteFunc(w.ended, func(r *record.Request) bool { return r.Span().To.Before(horizon) })
	if len(w.ended) > maxRequests {
		w.thin()
	}
}

func (w *window) thin() {
	var kept []*record.Request
	perClient := map[string]int{}
	for _, r := range slices.Backward(w.ended) {
		client := w.rules.Name(r)
		perClient[client]++
		spared := perClient[client] <= sparedPerClient && len(kept) < maxRequests+maxSpared
		if len(kept) < maxRequests || spared {
			kept = append(kept, r)
		} else {
			w.wholeFrom = latest(w.wholeFrom, r.Span().To)
		}
	}
	slices.Reverse(kept)
	w.ended = kept
}

// source returns the window as it is now. It is good until the window next changes.
func (w *window) source() *source {
	s := &source{
		upstream: w.upstream,
		requests: slices.Concat(w.ended, w.leaving, slices.Collect(maps.Values(w.inFlight))),
		samples:  w.samples,
		traits:   slices.Collect(maps.Values(w.traits)),
	}
	slices.SortFunc(s.requests, func(a, b *record.Request) int { return a.StartedAt.Compare(b.StartedAt) })
	slices.SortFunc(s.traits, func(a, b record.Trait) int { return a.At.Compare(b.At) })
	return s
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
