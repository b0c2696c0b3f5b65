package simulation

import (
	"time"

	"tacho/store/record"
)

// maxIdleSample is how much idle time one sample covers, as in tacho's own sampler.
const maxIdleSample = 10 * time.Minute

// A sample is a reading of the server's metrics. Its counts are of the stretch, its gauges of the end.
type sample struct {
	Stretch
	gauges
	generated, prompt, cached int64
}

type gauges struct{ running, waiting, held int64 }

type sampler struct {
	samples []sample
	// open is the sample under way. Its To is the last reading, stored or not.
	open sample
	// generated has the fractions of a token that open cannot hold.
	generated float64
}

func (s *sampler) countPrompt(r *Reply) {
	s.open.prompt += r.Prompt
	s.open.cached += r.Cached
	s.generated += float64(min(r.length(), 1))
}

// sample takes the readings that fall between now and to, while tokens come at a steady rate.
func (e *engine) sample(to time.Duration, tokensPerSecond float64) {
	s := &e.sampler
	if !e.frozen {
		s.open.gauges = gauges{running: int64(e.running()), waiting: int64(len(e.queue)), held: e.held}
	}
	// Metrics come from the engine, which is not there while its model loads.
	silent := e.loading || e.frozen && !e.Shows.SamplesWhileFrozen
	from := e.now
	for tick := s.open.To + record.SampleEvery; tick <= to; tick += record.SampleEvery {
		s.generated += tokensPerSecond * (tick - from).Seconds()
		from = tick
		s.open.To = tick
		if e.down {
			s.restart()
		} else if !silent {
			s.read()
		}
	}
	s.generated += tokensPerSecond * (to - from).Seconds()
}

func (s *sampler) read() {
	open := &s.open
	open.generated = int64(s.generated + stepSlack)
	idle := open.running+open.waiting+open.generated+open.prompt == 0
	if idle && open.To-open.From < maxIdleSample {
		return
	}
	s.samples = append(s.samples, *open)
	s.generated -= float64(open.generated)
	*open = sample{Stretch: Stretch{From: open.To, To: open.To}, gauges: open.gauges}
}

// restart loses what the counters had gained since they were last read.
func (s *sampler) restart() {
	s.open = sample{Stretch: Stretch{From: s.open.To, To: s.open.To}}
	s.generated = 0
}
