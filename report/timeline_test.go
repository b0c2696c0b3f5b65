package report

import (
	"fmt"
	"math"
	"testing"
	"time"

	"tacho/store/record"
)

// handOver has Ada's request of 2,000 s and 4,000 tokens across a midnight, and then a batch's of half that.
func handOver(s *scene) {
	s.up(0, week)
	s.add(1, day-1000*time.Second, 0, every(func(r *record.Request) {
		r.Client = "gateway"
		r.User = "ada"
		r.Model = "large"
		r.Conversation = "c1"
		r.Turn = n(1)
		r.LatencyMS = record.Some(2e6)
		r.CompletionTokens = n(4000)
	}))
	s.add(1, day+40*time.Minute, 0, every(func(r *record.Request) {
		r.Client = "batch"
		r.LatencyMS = record.Some(1e6)
		r.CompletionTokens = n(2000)
	}))
	// Only a busy hour's rollup is stored. These take no time.
	for _, start := range []time.Duration{day - time.Hour, day} {
		s.add(500, start, time.Second, every(func(r *record.Request) {
			r.Client = "batch"
			r.LatencyMS = record.Some(0.0)
			r.CompletionTokens = n(0)
		}))
	}
}

func TestTheTimelineFollowsEachFilter(t *testing.T) {
	db := rolledUp(t, handOver)
	for name, filter := range map[string]func(*Options){
		"client":       func(o *Options) { o.Client = "gateway" },
		"user":         func(o *Options) { o.User = "ada" },
		"model":        func(o *Options) { o.Model = "large" },
		"conversation": func(o *Options) { o.Conversation = "c1" },
	} {
		line := build(t, db, filter).Utilization[0].Timeline
		part := line.Filtered
		got := fmt.Sprint(part.TokS[23].V, part.TokS[24].V, part.Concurrency[24].V, part.Week[1][0].V, line.TokS[24].V)
		if want := "0.556 0.556 0.278 0.556 1.11"; got != want {
			t.Errorf("by %s: got %s, want %s", name, got, want)
		}
	}
	if build(t, db).Timeline.Filtered != nil {
		t.Error("a timeline is filtered without a filter")
	}
}

func TestTheFilteredWeekIsByLocalHours(t *testing.T) {
	r := build(t, rolledUp(t, handOver), func(o *Options) {
		o.Client = "batch"
		o.Zone = must(time.LoadLocation("Asia/Kolkata"))
	})
	// 00:40 in UTC is 06:10 there.
	if tuesday := r.Timeline.Filtered.Week[1]; tuesday[5].V != 0 || tuesday[6].V != 0.556 {
		t.Errorf("Tuesday is %v", tuesday)
	}
}

func TestLayersAreSharesOfTheObservedTime(t *testing.T) {
	line := build(t, rolledUp(t, handOver)).Timeline
	var got []string
	for _, l := range append(line.Clients, line.Users...) {
		got = append(got, fmt.Sprint(l.Name, " ", l.Shares[23].V, l.Shares[24].V))
	}
	if want := "[gateway 0.278 0.278 batch 0 0.278 ada 0.278 0.278]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestACrowdKeepsItsLayersAndFilters(t *testing.T) {
	t.Parallel()
	db := rolledUp(t, func(s *scene) {
		s.up(0, week)
		s.add(4500, 0, 400*time.Millisecond, func(i int, r *record.Request) {
			r.Client = fmt.Sprint("c", i)
			r.User = fmt.Sprint("p", i)
			r.LatencyMS = record.Some(400.0)
		})
		s.add(1, 40*time.Minute, 0, every(func(r *record.Request) { r.LatencyMS = record.Some(360_000.0) }))
	})
	layers := build(t, db).Timeline.Clients
	rest := layers[len(layers)-1]
	if len(layers) != MaxLayers+1 || layers[0].Name != "app" || layers[0].Shares[0].V != 0.1 ||
		rest.Name != record.Others || math.Abs(rest.Shares[0].V-0.5) > 0.002 {
		t.Errorf("%d layers; %s has %v, and %s %v",
			len(layers), layers[0].Name, layers[0].Shares[0], rest.Name, rest.Shares[0])
	}
	small := build(t, db, func(o *Options) { o.Client = "c4499" }).Timeline.Filtered
	if small.TokS[0].V != 0.0556 {
		t.Errorf("the last of the crowd generated %v tok/s", small.TokS[0])
	}
}
