package hardware

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"tacho/store/record"
)

// A scripted source gives what its function does, and is retried at once.
type scripted func() []reading

func (s scripted) read(context.Context) ([]reading, error) { return s(), nil }

func (scripted) hold() func() { return func() {} }

func TestPanicsCostOneReadingOrOneCallback(t *testing.T) {
	var reads int
	var panicked time.Time
	var samples []record.GPUSample
	resumed := make(chan struct{})
	w := Watch(WatchOptions{
		Source: scripted(func() []reading {
			reads++
			switch reads {
			case 3:
				panicked = time.Now()
				panic("source")
			case 6:
				close(resumed)
			}
			return []reading{{UUID: "GPU-a", PowerW: record.Some(100.0)}}
		}),
		Every: time.Millisecond,
		Sample: func(s record.GPUSample) {
			samples = append(samples, s)
			panic("sample")
		},
		Traits: func(record.Traits) { panic("traits") },
		Fault:  func(error) { panic("fault") },
		Log:    slog.New(slog.DiscardHandler),
	})
	<-resumed
	w.Stop()
	w.Stop()
	if len(samples) != 2 || samples[0].To.After(panicked) || samples[1].From.Before(panicked) {
		t.Errorf("want a sample on each side of %v, got %+v", panicked, samples)
	}
}
