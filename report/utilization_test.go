package report

import (
	"os"
	"testing"
	"time"

	"tacho/store/record"
)

func TestAWeekAtThreePercent(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.up(0, week)
		s.calibrate(-day, 26, 50, 96, 180, 339, 338)
		// Each 100 s has one request of 930 tokens, which keeps the GPU at 40.8 W for 30 s.
		s.add(int(week/(100*time.Second)), 0, 100*time.Second, func(_ int, r *record.Request) {
			r.LatencyMS, r.CompletionTokens = record.Some(30_000.0), n(930)
		})
		for i := range int(week / record.SampleEvery) {
			from := time.Duration(i) * record.SampleEvery
			util, power := 4/7.0, 12.5
			if i%10 < 3 {
				util, power = 100, (210-7*12.5)/3
			}
			s.GPUSample(&record.GPUSample{Upstream: "default", GPU: "GPU-01234567-89ab-cdef-0123-456789abcdef", Span: span(from, from+record.SampleEvery),
				UtilPercent: record.Some(util), PowerW: record.Some(power), EnergyJ: record.Some(power*10 + 1e-9), MemoryMiB: n(70000),
				PowerLimitW: n(300), TemperatureC: n(50), Throttled: record.Some(false)})
		}
	})
	r := build(t, db, func(o *Options) {
		o.ElectricityPrice, o.Upstreams = 0.25, map[string]UpstreamOptions{"default": {LaunchPrice: 4000}}
	})
	check(t, r, `{"utilization.0.effective_tok_s":9.3,"utilization.0.real":0.027,"utilization.0.real_is_upper_bound":false,
		"utilization.0.gpu_util":0.304,"utilization.0.avg_power_w":21,"utilization.0.idle_power_w":12.5,"utilization.0.busy":0.3,
		"utilization.0.energy_wh":3530,"utilization.0.wh_per_1k_tokens":0.627,"utilization.0.idle_energy_share":0.417,"utilization.0.cost":0.882,
		"utilization.0.models.0.capability_tok_s":339,"utilization.0.models.0.capability_source":"calibrated",
		"utilization.0.models.0.calibration.knee":16,"utilization.0.models.0.calibration.tok_per_w":0.65,
		"utilization.0.models.0.calibration.tok_per_1k_usd":6.5,"what_if.0.best.concurrency":16}`)

	db.Close()
	if size := must(os.Stat(db.Path())).Size(); size > 10e6 {
		t.Errorf("a week of one GPU, with its requests, takes %d bytes", size)
	}
}

func TestWithoutAGPUNothingReadsZero(t *testing.T) {
	check(t, build(t, newDB(t, func(s *scene) { s.add(3, 0, time.Hour, nil) })),
		`{"utilization.0.gpu_util":null,"utilization.0.avg_power_w":null,"utilization.0.idle_power_w":null,"utilization.0.energy_wh":null,
		"utilization.0.real":null,"thinking.energy_share":null,"not_measured.#(kind==\"gpu\").kind":"gpu","environment.0.values.gpu":null}`)
}

func TestCalibrationIsNeitherTrafficNorIdleTime(t *testing.T) {
	check(t, build(t, newDB(t, func(s *scene) {
		s.up(0, 2*time.Hour)
		s.calibrate(time.Hour, 10, 10)
		s.add(18, 0, time.Minute, nil)
		s.add(50, time.Hour, time.Second, func(_ int, r *record.Request) { r.Purpose = record.PurposeCalibration })
	})), `{"period.observed_s":3600,"totals.requests":18,"utilization.0.real":0.1}`)
}

func TestStaleness(t *testing.T) {
	speed := func(tokS float64) func(int, *record.Request) {
		return func(_ int, r *record.Request) { r.ServerDecodeMS = record.Some(200 / tokS * 1000) }
	}
	for want, fill := range map[string]func(*scene){
		"":                            func(s *scene) { s.trait(day, record.TraitDriver, "580"); s.add(40, day, time.Hour, speed(30)) },
		"version changed from 1 to 2": func(s *scene) { s.trait(day, record.TraitVersion, "2"); s.add(1, day, 0, nil) },
		"real requests decode at 124 tok/s, not 26": func(s *scene) { s.add(40, day, time.Hour, speed(124)) },
		"real traffic reached 197 tok/s":            func(s *scene) { s.add(600, day, time.Second, nil) },
	} {
		r := build(t, newDB(t, func(s *scene) {
			s.up(0, week)
			s.trait(-2*day, record.TraitVersion, "1")
			s.calibrate(-day, 26, 50, 100, 100)
			fill(s)
		}))
		if got := r.Utilization[0].Models[0].Calibration.Stale; got != want {
			t.Errorf("stale is %q, want %q", got, want)
		}
	}
}

func TestTheBestSeenIsOnlyABound(t *testing.T) {
	for step, want := range map[time.Duration]string{
		2 * time.Second: `{"utilization.0.models.0.capability_source":"observed","utilization.0.real_is_upper_bound":true}`,
		4 * time.Second: `{"utilization.0.models.0.capability_source":null,"utilization.0.real":null}`,
	} {
		check(t, build(t, newDB(t, func(s *scene) { s.up(0, week); s.add(100, 0, step, nil) })), want)
	}
}
