package perf

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// wandering gives the logs of a speed that drifts, so that some 20 neighbours are much alike.
func wandering(random *rand.Rand, count int, spread float64) []float64 {
	const kept = 0.9
	logs := make([]float64, count)
	state := random.NormFloat64()
	for i := range logs {
		state = kept*state + math.Sqrt(1-kept*kept)*random.NormFloat64()
		logs[i] = spread * state
	}
	return logs
}

// pacedAt gives streams at loads around running, on a server whose times are multiplied by slowness.
func pacedAt(random *rand.Rand, count int, running, slowness, spread float64) (all []Observation) {
	for i, noise := range wandering(random, count, spread) {
		o := Observation{At: int64(i), Prompt: 500, Tokens: 200}
		o.Running = max(running*math.Exp(0.3*random.NormFloat64()), 1)
		o.Context = o.Running * 600
		o.Seconds = o.Tokens * (0.02 + 0.001*o.Running) * slowness * math.Exp(noise)
		all = append(all, o)
	}
	return all
}

func TestIntervalsHoldTheTruthThoughNeighboursAreAlike(t *testing.T) {
	const truth, count = 1.25, 600
	values := func(random *rand.Rand, factor float64) (all []Value) {
		for _, noise := range wandering(random, count, 0.3) {
			all = append(all, Value{Value: factor * math.Exp(noise), Weight: 1})
		}
		return all
	}
	counts := func(random *rand.Rand, share float64) (all []Count) {
		for _, noise := range wandering(random, count, 0.5) {
			all = append(all, Count{Part: math.Floor(20*share*math.Exp(noise) + random.Float64()), Whole: 20, Requests: 20})
		}
		return all
	}
	for _, c := range []struct {
		name    string
		trials  int
		compare func(*rand.Rand) Difference
	}{
		{name: "medians", trials: 100, compare: func(r *rand.Rand) Difference {
			return Medians(values(r, 1), values(r, truth))
		}},
		{name: "shares", trials: 400, compare: func(r *rand.Rand) Difference {
			return Shares(counts(r, 0.1), counts(r, 0.1*truth))
		}},
		{name: "decoding", trials: 60, compare: func(r *rand.Rand) Difference {
			return DecodeSpeeds(pacedAt(r, count, 4, 1, 0.1), pacedAt(r, count, 5, 1/truth, 0.1), Model{Budget: 2048})
		}},
	} {
		random := rand.New(rand.NewPCG(1, 1))
		var held int
		var width float64
		for range c.trials {
			d := c.compare(random)
			width += math.Log(d.High/d.Low) / float64(c.trials)
			if d.Low <= truth && truth <= d.High {
				held++
			}
		}
		t.Logf("%s: %d of %d, %.2f wide", c.name, held, c.trials, width)
		// Taken as independent, they would hold it a third of the time.
		if 100*held < 90*c.trials || width > 0.7 {
			t.Errorf("%s: %d of %d intervals hold the truth, and are %.2f wide", c.name, held, c.trials, width)
		}
	}
}

func TestLoadsThatDoNotOverlapAreNotCompared(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	d := DecodeSpeeds(pacedAt(random, 300, 2, 1, 0.01), pacedAt(random, 300, 30, 1, 0.01), Model{Budget: 2048})
	if d.Known || d.Trend(0) != Unclear {
		t.Errorf("got %+v", d)
	}
}

func TestShiftsAreFoundWhereTheyAre(t *testing.T) {
	const each = 200
	for _, c := range []struct {
		name       string
		slownesses []float64
		// at are the parts that begin with a shift.
		at []int
		// brief has it all happen within a minute.
		brief bool
	}{
		{name: "steady", slownesses: []float64{1, 1, 1}},
		{name: "too small", slownesses: []float64{1, 1.05, 1.05}},
		{name: "one", slownesses: []float64{1, 1, 1.15}, at: []int{2}},
		{name: "a wobble", slownesses: []float64{1, 1, 1.15}, brief: true},
		{name: "passed", slownesses: []float64{1, 1.5, 1}, at: []int{1, 2}},
		{name: "after a worse one that passed", slownesses: []float64{1, 2, 1, 1, 1.2}, at: []int{1, 2, 4}},
		{name: "partly mended", slownesses: []float64{1, 1.6, 1.25}, at: []int{1, 2}},
	} {
		random := rand.New(rand.NewPCG(1, 3))
		var all []Observation
		for _, slowness := range c.slownesses {
			all = append(all, pacedAt(random, each, 4, slowness, 0.01)...)
		}
		apart := time.Minute.Microseconds()
		if c.brief {
			apart /= int64(len(all))
		}
		for i := range all {
			all[i].At = int64(i) * apart
		}
		shifts := FindShifts(all, Model{Budget: 2048})
		if len(shifts) != len(c.at) {
			t.Errorf("%s: got %+v", c.name, shifts)
			continue
		}
		for i, part := range c.at {
			lasting := c.slownesses[part-1]/c.slownesses[len(c.slownesses)-1] - 1
			if shifts[i].At != int64(part*each)*apart || math.Abs(shifts[i].Lasting.Change()-lasting) > 0.03 {
				t.Errorf("%s: want %.2f lasting from %d, got %+v", c.name, lasting, part*each, shifts[i])
			}
		}
	}
}
