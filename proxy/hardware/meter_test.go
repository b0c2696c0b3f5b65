package hardware

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"tacho/store/record"
)

// A loadedBoard draws 260 W from one time until another, and otherwise 40 W.
type loadedBoard struct {
	born        time.Time
	from, until time.Duration
	// refresh is the time between an exporter's readings. Zero means the driver.
	refresh time.Duration
}

func (b loadedBoard) joules(at time.Duration) float64 {
	return 1e6 + 40*at.Seconds() + 220*(min(max(at, b.from), b.until)-b.from).Seconds()
}

func (b loadedBoard) read(context.Context) ([]reading, error) {
	at := time.Since(b.born).Truncate(b.refresh)
	r := reading{
		UUID:    "GPU-a",
		Cached:  b.refresh > 0,
		EnergyJ: record.Some(b.joules(at)),
		PowerW:  record.Some(b.joules(at) - b.joules(at-time.Second)),
	}
	if !r.Cached {
		r.InstantW = record.Some((b.joules(at) - b.joules(at-10*time.Millisecond)) * 100)
	}
	return []reading{r}, nil
}

func TestAMeterCountsOnlyReadingsFromWithinTheRun(t *testing.T) {
	for name, tc := range map[string]struct {
		refresh, run time.Duration
		want         error
	}{
		"the driver":                 {run: 3 * time.Second},
		"the driver, in a short run": {run: 400 * time.Millisecond},
		"before any reading":         {run: 20 * time.Millisecond, want: ErrTooShort},
		"a quick exporter":           {refresh: time.Second, run: 5 * time.Second},
		"a slow exporter":            {refresh: 30 * time.Second, run: 10 * time.Second, want: ErrStale},
		"a slow one, in a long run":  {refresh: 30 * time.Second, run: 40 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const idle = 5300 * time.Millisecond
				source := loadedBoard{born: time.Now(), from: idle, until: idle + tc.run, refresh: tc.refresh}
				meter := NewMeter(WatchOptions{
					Source: source,
					Every:  250 * time.Millisecond,
					Traits: func(record.Traits) {},
				})
				defer meter.Close()
				time.Sleep(idle)
				stop := meter.Start()
				time.Sleep(tc.run)
				watts, err := stop()
				if !errors.Is(err, tc.want) || err == nil && math.Abs(watts-260) > 0.01 {
					t.Errorf("got %g W, %v; want 260 W, or %v", watts, err, tc.want)
				}
			})
		})
	}
}

func TestASlowExportersEnergyLandsWhenItWasUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := loadedBoard{born: time.Now(), from: time.Minute, until: 2 * time.Minute, refresh: 30 * time.Second}
		time.Sleep(26 * time.Second) // so the first reading is an old one
		var samples []record.GPUSample
		watcher := Watch(WatchOptions{
			Source: source,
			Every:  2 * time.Second,
			Sample: func(s record.GPUSample) { samples = append(samples, s) },
			Traits: func(record.Traits) {},
		})
		time.Sleep(140 * time.Second)
		watcher.Stop()
		want := []float64{40, 260, 260, 40}
		if len(samples) != len(want) {
			t.Fatalf("%+v", samples)
		}
		for i, s := range samples {
			if !near(s.Joules(), want[i]*s.Duration().Seconds()) {
				t.Errorf("want %g W: %+v", want[i], s)
			}
		}
	})
}
