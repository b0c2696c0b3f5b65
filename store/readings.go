package store

import "tacho/store/record"

// A reading is something that was sampled or probed. One field is set.
type reading struct {
	traits []record.Trait
	server *record.ServerSample
	gpu    *record.GPUSample
}

// maxReadings is how many wait for a blocked disk: about a day's.
const maxReadings = 30_000

func (w *Writer) enqueue(r reading) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.readings >= maxReadings {
		w.lostReadings++
		return
	}
	w.readings++
	w.queue.readings = append(w.queue.readings, r)
}

// Traits queues those traits that differ from the last stored.
func (w *Writer) Traits(traits []record.Trait) { w.enqueue(reading{traits: traits}) }

// ServerSample queues s.
func (w *Writer) ServerSample(s record.ServerSample) { w.enqueue(reading{server: &s}) }

// GPUSample queues s.
func (w *Writer) GPUSample(s record.GPUSample) { w.enqueue(reading{gpu: &s}) }
