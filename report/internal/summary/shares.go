package summary

import (
	"cmp"
	"slices"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Layer is one client's or person's share of the servers' observed time, in each step of the timeline.
type Layer struct {
	Name   string
	Shares []Value
}

// addActivities adds a piece's to its machines' steps. It leaves in it those that pass the filter, by name alone.
func (r *reader) addActivities(piece *rollup.Rollup) {
	piece.Activities = slices.DeleteFunc(piece.Activities, func(a *rollup.Activity) bool {
		// An upstream with any activity has a load, and so a machine.
		m := r.reading[a.Kind.Upstream]
		if m == nil || m.Calibrating.Overlap(piece.Span) > 0 {
			return true
		}
		wanted := r.Filter.Admits(&a.Kind)
		for _, w := range a.Steps {
			step := &m.stepSums[r.steps.of(w.At)]
			step.ownTime += w.OwnTime
			if wanted && r.Filtered() {
				tokens := float64(w.MilliTokens) / 1000
				step.filtered.tokens += tokens
				step.filtered.requestSeconds += interval.Seconds(w.Time)
				m.filteredWeek.add(time.UnixMicro(w.At).In(r.Zone), tokens)
			}
		}
		a.Kind = record.Kind{Caller: a.Kind.Caller, User: a.Kind.User}
		return !wanted
	})
}

// ClientLayers has a layer for each of the first few clients, and one for the rest if there are more.
func (s *Summary) ClientLayers(ranked []*Sender, few int) []Layer {
	return s.layers(ranked, few, func(k *record.Kind) string { return cmp.Or(k.Client, record.Unnamed) })
}

// UserLayers is ClientLayers for people. Requests without one are left out.
func (s *Summary) UserLayers(ranked []*Sender, few int) []Layer {
	return s.layers(ranked, few, func(k *record.Kind) string { return k.User })
}

func (s *Summary) layers(ranked []*Sender, few int, nameOf func(*record.Kind) string) []Layer {
	layers := make([]Layer, min(len(ranked), few+1))
	places := map[string]int{}
	for i := range layers {
		layers[i] = Layer{Name: record.Others, Shares: make([]Value, len(s.Timeline.Steps))}
		if i < few {
			layers[i].Name = ranked[i].Name
		}
		places[layers[i].Name] = i
	}
	for _, a := range s.activities {
		name := nameOf(&a.Kind)
		place, found := places[name]
		if !found && name != "" {
			place, found = places[record.Others]
		}
		if !found {
			continue
		}
		for _, w := range a.Steps {
			layers[place].Shares[s.Timeline.steps.of(w.At)].V += float64(w.OwnTime)
		}
	}
	// A request's own time is spread evenly, so a step's only roughly add up to its busy time, which is exact.
	for i, step := range s.Timeline.Steps {
		for _, layer := range layers {
			busy := Ratio(layer.Shares[i].V, float64(step.ownTime)).V * float64(step.busy)
			layer.Shares[i] = Ratio(busy, float64(step.observed))
		}
	}
	return layers
}
