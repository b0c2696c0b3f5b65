package rollup

import (
	"cmp"
	"slices"

	"tacho/internal/interval"
	"tacho/store/record"
)

// Traffic is one served model's requests in a load, as far as modelling and comparing a server need them.
type Traffic struct {
	Model string
	// These count the production requests that began in the load. Prompt and Cached are of those that gave both.
	Requests, Failed, Answers, Cut int64
	Prompt, Cached, Completion     int64
	Samples                        []Sample
}

// A Sample is one successful generation, with what else the server had on hand. Times are in microseconds.
type Sample struct {
	At int64
	// Weight is how many requests it stands for.
	Weight int32
	Test   bool
	// FirstToken is 0 if it was not seen.
	Latency, FirstToken int64
	// Clear is set if it waited for no slot, no load and no other prompt.
	// Beside is how many were decoding when it came.
	Clear  bool
	Beside int32
	// Prompt is its uncached tokens.
	Prompt int32

	// Tokens were made in Time, which is 0 if that is not known. Whole is set if it includes reading the prompt.
	Tokens int32
	Time   int64
	Whole  bool
	// These are means over that time: the requests decoding, in hundredths, the tokens that they held,
	// and the other prompts' tokens read in a second.
	Running, Context, Reading int64
	// These are the parts of Prompt and Reading that repeated earlier prompts, where replies give no cached count.
	PromptRepeated, ReadingRepeated int64
}

// storedSamples is how many a model keeps in a slot. A busy week then has 16,000.
const storedSamples = 8

// minPaced is the fewest tokens whose pace says much.
const minPaced = 8

// newTraffic takes one model's flights, of which it counts the wanted, and keeps at most so many samples.
func newTraffic(model string, own group, span interval.Interval, samples int) Traffic {
	t := Traffic{Model: model}
	var eligible []*flight
	for _, f := range own.flights {
		if f.unwanted || f.marks.Has(record.Scoring) {
			continue
		}
		if f.From >= span.From && !f.marks.Has(record.Test) {
			t.count(f)
		}
		// Only the load's own time is known in full, so a request goes to the one that has the middle of its answer.
		middle := (f.decoding.From + f.decoding.To) / 2
		if middle >= span.From && middle < span.To && !f.marks.Has(record.Failed) {
			eligible = append(eligible, f)
		}
	}
	samples = min(samples, len(eligible))
	for i := range samples {
		from := i * len(eligible) / samples
		to := (i + 1) * len(eligible) / samples
		f := eligible[(from+to)/2]
		t.Samples = append(t.Samples, newSample(f, own, span, to-from))
	}
	return t
}

func (t *Traffic) count(f *flight) {
	t.Requests++
	t.Completion += int64(f.completion)
	if record.ShowFailed.Holds(f.marks) {
		t.Failed++
	}
	if f.marks.Has(record.Finished) && !f.marks.Has(record.DeliberatelyCapped) {
		t.Answers++
	}
	if record.ShowCut.Holds(f.marks) {
		t.Cut++
	}
	if f.marks.HasAll(record.PromptKnown | record.CachedKnown) {
		t.Prompt += int64(f.prompt)
		t.Cached += int64(f.prompt - f.uncached)
	}
}

func newSample(f *flight, own group, span interval.Interval, weight int) Sample {
	s := Sample{
		At:      f.From,
		Weight:  int32(weight),
		Test:    f.marks.Has(record.Test),
		Latency: f.Length(),
		Prompt:  f.uncached,
	}
	s.PromptRepeated = int64(f.mayBeCached)
	if f.seen() {
		s.FirstToken = max(f.firstToken-f.From, 1)
		s.setBeside(f, own, span)
	}
	window := f.decoding.Within(span)
	counted := f.completion >= minPaced && !f.marks.Has(record.SeveralChoices|record.CompletionEstimated)
	if !counted || window.Length() == 0 {
		return s
	}
	s.Whole = f.decoding.From == f.ready
	s.Time = f.decoding.Length()
	s.Tokens = f.completion
	if f.seen() {
		s.Tokens--
	}
	s.setMeans(f, own.flights, window)
	return s
}

func (s *Sample) setBeside(f *flight, own group, span interval.Interval) {
	awaited := interval.Interval{From: f.From, To: f.firstToken}
	mayHaveQueued := awaited.Length() >= record.MinWait.Microseconds() && own.endsWithin(awaited)
	s.Clear = f.From >= span.From && f.ready == f.From && f.marks.Has(record.PromptKnown) && !mayHaveQueued
	for _, other := range own.flights {
		if other.From > f.From {
			break
		}
		switch {
		case other == f || other.To <= f.From:
		case other.decoding.From > f.From:
			s.Clear = false
		default:
			s.Beside++
		}
	}
}

func (s *Sample) setMeans(f *flight, flights []*flight, window interval.Interval) {
	later, _ := slices.BinarySearchFunc(flights, window.To, func(other *flight, at int64) int {
		return cmp.Compare(other.From, at)
	})
	var running, context, read, repeated float64
	for _, other := range flights[:later] {
		during := other.decoding.Within(window)
		if during.Length() == 0 {
			continue
		}
		share := float64(during.Length()) / float64(window.Length())
		progress := float64((during.From+during.To)/2-other.decoding.From) / float64(other.decoding.Length())
		running += share
		context += share * (float64(other.prompt) + progress*float64(other.completion))
		if other != f && other.decoding.From > window.From {
			read += float64(other.uncached)
			repeated += float64(other.mayBeCached)
		}
	}
	s.Running = int64(100*running + 0.5)
	s.Context = int64(context)
	s.Reading = int64(read / interval.Seconds(window.Length()))
	s.ReadingRepeated = int64(repeated / interval.Seconds(window.Length()))
}
