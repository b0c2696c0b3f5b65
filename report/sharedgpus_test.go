package report

import (
	"strings"
	"testing"
	"time"

	"tacho/store"
	"tacho/store/record"
)

const (
	firstGPU  = "GPU-01234567-89ab-cdef-0123-456789abcdef"
	secondGPU = "GPU-fedcba98-7654-3210-fedc-ba9876543210"
)

// draws has an upstream watched, and its GPU sampled at a steady power.
func (s *scene) draws(upstream, gpu string, from, to time.Duration, watts float64) {
	s.Uptime(upstream+gpu+from.String(), record.Uptime{Upstream: upstream, Span: span(from, to)})
	for ; from < to; from += time.Minute {
		s.GPUSample(&record.GPUSample{
			Upstream: upstream,
			GPU:      gpu,
			Span:     span(from, from+time.Minute),
			PowerW:   record.Some(watts),
		})
	}
}

// serves adds requests of 10 s, from a client and a person who are named after the upstream.
func (s *scene) serves(upstream string, count int, from time.Duration) {
	s.add(count, from, time.Minute, every(func(r *record.Request) {
		r.ID += upstream
		r.Upstream = upstream
		r.Client = upstream
		r.User = upstream
	}))
}

// electricityAlone makes a kWh cost 1 in the first ten hours, and the hardware next to nothing.
func electricityAlone(o *Options) {
	o.Span = span(0, 10*time.Hour)
	o.ElectricityPrice = 1
	o.Upstreams = map[string]UpstreamOptions{"chat": {MonthlyCost: 1e-9}, "embed": {MonthlyCost: 1e-9}}
}

func TestASharedGPUIsPaidForOnce(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.draws("chat", firstGPU, 0, 10*time.Hour, 400)
		s.draws("embed", firstGPU, 0, 10*time.Hour, 400)
		s.serves("chat", 30, 0)
		s.serves("embed", 10, time.Hour)
	})
	check(t, build(t, db, electricityAlone), `{
		"cost.electricity_cost": 4,
		"cost.own_cost": 4,
		"clients.#.own_cost": [3,1],
		"users.#.own_cost": [3,1],
		"utilization.#.energy_wh": [4000,4000],
		"utilization.#.own_energy_wh": [3000,1000],
		"utilization.#.wh_per_1k_tokens": [500,500],
		"utilization.#.gpus_shared_with": [["embed"],["chat"]],
		"utilization.#.idle_power_w": [null,null],
		"utilization.#.idle_energy_share": [null,null]
	}`)
	for _, filter := range []func(*Options){
		func(o *Options) { o.Client = "embed" },
		func(o *Options) { o.User = "embed" },
		func(o *Options) { o.Upstream = "embed" },
	} {
		check(t, build(t, db, electricityAlone, filter), `{"cost.own_cost": 1, "clients.#.own_cost": [1]}`)
	}
}

func TestTheWaysToShareAGPU(t *testing.T) {
	const hour = time.Hour
	for _, c := range []struct {
		name, want string
		fill       func(*scene)
	}{
		{
			name: "both idle",
			want: `{"cost.electricity_cost": 1, "utilization.#.own_energy_wh": [500,500]}`,
			fill: func(s *scene) {
				s.draws("chat", firstGPU, 0, 10*hour, 100)
				s.draws("embed", firstGPU, 0, 10*hour, 100)
			},
		},
		{
			name: "one of two",
			want: `{"cost.electricity_cost": 3, "clients.#.own_cost": [2.75,0.25]}`,
			fill: func(s *scene) {
				s.draws("chat", firstGPU, 0, 10*hour, 100)
				s.draws("chat", secondGPU, 0, 10*hour, 200)
				s.draws("embed", firstGPU, 0, 10*hour, 100)
				s.serves("chat", 30, 0)
				s.serves("embed", 10, 0)
			},
		},
		{
			name: "for one hard hour",
			want: `{"cost.electricity_cost": 1.4, "utilization.#.own_energy_wh": [900,500]}`,
			fill: func(s *scene) {
				s.draws("chat", firstGPU, 0, 9*hour, 100)
				s.draws("chat", firstGPU, 9*hour, 10*hour, 500)
				s.draws("embed", firstGPU, 9*hour, 10*hour, 500)
				s.serves("embed", 10, 9*hour)
			},
		},
		{
			name: "in turn, as after a renaming",
			want: `{"cost.electricity_cost": 0.6, "utilization.#.gpus_shared_with": [[],[]],
				"utilization.#.idle_power_w": [60,60]}`,
			fill: func(s *scene) {
				s.draws("chat", firstGPU, 0, 4*hour+3*time.Minute, 60)
				s.draws("embed", firstGPU, 4*hour+2*time.Minute, 10*hour, 60)
				s.serves("chat", 30, 0)
			},
		},
	} {
		t.Run(c.name, func(t *testing.T) { check(t, build(t, newDB(t, c.fill), electricityAlone), c.want) })
	}
}

func TestOnlyAUUIDNamesOneGPUOnTwoHosts(t *testing.T) {
	for gpu, want := range map[string]string{"0": "2", "localhost/0000:03:00.0": "2", firstGPU: "1"} {
		host := func(name string) store.Member {
			return namedHost{name: name, DB: newDB(t, func(s *scene) { s.draws("chat", gpu, 0, 10*time.Hour, 100) })}
		}
		var opts Options
		electricityAlone(&opts)
		check(t, buildFleet(t, opts, host("a"), host("b")), `{"cost.electricity_cost": `+want+`}`)
	}
}

func TestASharedGPUsEnergyIsNotCompared(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.streams(splitsBegin, splitsFinish, 50)
		s.streams(splitAt, splitsFinish, 50, servedOn("spare"))
		for _, upstream := range []string{"default", "spare"} {
			s.draws(upstream, firstGPU, splitsBegin, splitAt, 100)
			s.draws(upstream, firstGPU, splitAt, splitsFinish, 200)
		}
	})
	checkComparison(t, compareDay(t, db, Options{}), "wh_per_1k_tokens", Unknown, 0, 0)
	checkComparison(t, compareDay(t, db, Options{Upstream: "default"}), "wh_per_1k_tokens", Unknown, 0, 0)
}

func TestRoomOnASharedGPUIsNotPromised(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.draws("chat", firstGPU, 0, day, 400)
		s.draws("embed", firstGPU, 0, day, 400)
		s.serves("embed", 10, 0)
	})
	r := build(t, db, func(o *Options) { o.Upstream = "embed" }, func(o *Options) { o.Capability = 1000 })
	if said := messagesOf(r, "low_utilization"); !strings.Contains(said, "shares a GPU with chat") {
		t.Errorf("got %q", said)
	}
}
