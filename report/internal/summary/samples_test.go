package summary

import (
	"testing"

	"tacho/internal/interval"
	"tacho/store/rollup"
)

func TestAFleetsSamplesAreThinnedEvenly(t *testing.T) {
	const slots, each, weight = 2016, 8, 5
	for hosts, want := range map[int]int{fewParts: slots * each, 50: slots * each / 6} {
		m := &Machine{traffic: map[string][]slotTraffic{}}
		for slot := range int64(slots) {
			traffic := rollup.Traffic{Model: "m"}
			for i := range int64(each) {
				traffic.Samples = append(traffic.Samples, rollup.Sample{At: slot*each + i, Weight: weight})
			}
			m.addTraffic(&rollup.Load{Traffic: []rollup.Traffic{traffic}})
		}
		r := &reader{Summary: &Summary{}, parts: make([]rollup.Source, hosts)}
		r.thinSamples(m)
		for _, half := range []interval.Interval{{To: slots * each / 2}, {From: slots * each / 2, To: slots * each}} {
			var requests int32
			samples := m.samplesOf("m", half)
			for _, sample := range samples {
				requests += sample.Weight
			}
			if len(samples) != want/2 || requests != slots*each*weight/2 {
				t.Errorf("with %d hosts, half of the week has %d samples for %d requests", hosts, len(samples), requests)
			}
		}
	}
}
