package summary

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"tacho/internal/interval"
	"tacho/report/internal/perf"
	"tacho/store/record"
	"tacho/store/rollup"
)

// These bound the requests that are replayed for a period, and for its busiest hour.
const (
	maxJobs     = 60_000
	maxPeakJobs = 4000
)

// peakOf returns the hour in which the most tokens were asked of a model, or as much of one as is replayed.
func (m *Machine) peakOf(model string) (peak interval.Interval) {
	slots := m.traffic[model]
	var best float64
	for i := range slots {
		var requests, tokens int64
		span := slots[i].Interval
		for _, slot := range slots[i:] {
			if slot.To > span.From+rollup.Hour.Microseconds() || requests > 0 && requests+slot.Requests > maxPeakJobs {
				break
			}
			requests += slot.Requests
			tokens += slot.Completion
			span.To = slot.To
		}
		// A part of an hour stands for the whole only if it was cut short for its size.
		length := rollup.Hour.Microseconds()
		if 2*requests > maxPeakJobs {
			length = span.Length()
		}
		if rate := Ratio(tokens, length).V; rate > best && slots[i].Requests > 0 {
			best = rate
			peak = span
		}
	}
	return peak
}

// hoursToReplay returns all of a period or, if that has too many requests, hours taken evenly from it.
func (m *Machine) hoursToReplay(model string, requests int64, period interval.Interval) interval.Set {
	share := maxJobs / float64(requests)
	if share >= 1 {
		return interval.Set{period}
	}
	// Some of every part of the day is worth more than a few whole hours.
	width := rollup.Hour.Microseconds()
	if share < 0.1 {
		width = rollup.Slot.Microseconds()
	}
	var hours interval.Set
	owed := 1 - share
	var last interval.Interval
	for _, slot := range m.traffic[model] {
		hour := interval.Step(slot.From, width)
		if hour == last {
			continue
		}
		last = hour
		owed += share
		if owed >= 1 {
			owed--
			hours = hours.Extend(hour.Within(period))
		}
	}
	return hours
}

var errEnough = errors.New("enough jobs were read")

func jobFields() []string {
	return append(record.KindFields(), "last_token_ms", "text_chunks", "reasoning_chars")
}

// readJobs returns at most limit of a model's generations that arrived during some spans.
func (s *Summary) readJobs(ctx context.Context, f fitted, during interval.Set, limit int) ([]perf.Job, error) {
	reader := jobReader{
		Summary:       s,
		fitted:        f,
		namer:         namer{rules: s.Filter.Rules},
		senders:       map[sender]int{},
		conversations: map[string]int{},
	}
	for _, span := range during {
		err := f.source.Requests(ctx, span.Span(), func(r *record.Request) error {
			reader.add(r)
			if len(reader.jobs) >= limit {
				return errEnough
			}
			return nil
		}, jobFields()...)
		if errors.Is(err, errEnough) {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	reader.mendLengths()
	slices.SortStableFunc(reader.jobs, func(a, b perf.Job) int { return cmp.Compare(a.At, b.At) })
	return reader.jobs, nil
}

// A sender is who may wait on their own answers.
type sender struct{ client, user string }

type jobReader struct {
	*Summary
	fitted  fitted
	namer   namer
	senders map[sender]int
	jobs    []perf.Job
	// conversations are numbered from 1.
	conversations map[string]int
	// doubted are the indexes of the jobs whose length nothing bears out.
	doubted []int
}

func (jr *jobReader) add(r *record.Request) {
	kind := r.Kind()
	at := interval.Of(r.AtServer())
	ours := r.Counts() && jr.fitted.serves(&kind) && kind.Served == jr.fitted.model.Name
	generated := kind.Marks.Has(record.Generated) || !kind.Marks.Has(record.Failed|record.CompletionKnown)
	if !ours || !generated || kind.Marks.Has(record.Scoring) || jr.fitted.stalled.Overlap(at) > 0 {
		return
	}
	kind.Client = jr.namer.nameOf(&kind)
	kind.User = r.User
	kind.Conversation = r.Conversation
	who := sender{client: kind.Client, user: r.User}
	if _, known := jr.senders[who]; !known {
		jr.senders[who] = len(jr.senders)
	}
	job := sizedJob(r)
	job.At = interval.Seconds(at.From - jr.Filter.Span.From.UnixMicro())
	job.Sender = jr.senders[who]
	job.Latency = interval.Seconds(at.Length())
	job.Counts = !kind.Marks.Has(record.Failed | record.Loaded)
	job.Grows = jr.Study == Routine || jr.Filter.Admits(&kind)
	if !kind.Marks.Has(record.CachedKnown) {
		job.Prompt -= jr.fitted.repeatsServed * float64(r.RepeatedTokens().V)
	}
	if r.ShowsTokens() {
		job.FirstToken = r.FirstTokenMS().V / 1000
	}
	if job.Output == 0 || job.FirstToken > 0 && !r.TextChunks.Known {
		jr.doubted = append(jr.doubted, len(jr.jobs))
	}
	if r.Conversation != "" {
		job.Conversation = cmp.Or(jr.conversations[r.Conversation], len(jr.conversations)+1)
		jr.conversations[r.Conversation] = job.Conversation
	}
	jr.jobs = append(jr.jobs, job)
}

// sizedJob has only r's tokens.
func sizedJob(r *record.Request) perf.Job {
	prompt := record.Plausible(r.PromptTokens).V
	return perf.Job{
		Prompt:  float64(prompt - record.PartOf(r.CachedTokens, r.PromptTokens).V),
		Context: float64(prompt),
		Output:  float64(record.Plausible(r.CompletionTokens).V / max(r.Choices.V, 1)),
	}
}

func (jr *jobReader) lifeOf(job *perf.Job) interval.Interval {
	from := jr.Filter.Span.From.UnixMicro() + int64(job.At*float64(second))
	return interval.Interval{From: from, To: from + int64(job.Latency*float64(second))}
}

// mendLengths goes by a request's time where it has no count, or an imported one that is far too low for its time.
func (jr *jobReader) mendLengths() {
	const neighbours = 15
	queued := jr.fitted.Queue.During()
	decoding := func(j *perf.Job) float64 { return j.Latency - j.FirstToken }
	lengths := make([]float64, len(jr.doubted))
	var paces []float64
	for n, i := range jr.doubted {
		paces = paces[:0]
		for k := max(i-neighbours, 0); k < min(i+neighbours, len(jr.jobs)); k++ {
			if j := &jr.jobs[k]; j.Output > 1 && decoding(j) > 0 {
				paces = append(paces, decoding(j)/(j.Output-1))
			}
		}
		job := &jr.jobs[i]
		usual := cmp.Or(perf.Percentile(paces, 50), jr.fitted.model.Fit.PerToken(jr.fitted.model.Fit.Usual))
		lengths[n] = max(job.Output, 1)
		farSlower := 1.5
		if queued.Overlap(jr.lifeOf(job)) > 0 {
			// A full server sets requests aside in mid-answer.
			farSlower = 4
		}
		if byTime := 1 + decoding(job)/usual; job.Output == 0 || byTime > farSlower*job.Output+neighbours {
			lengths[n] = max(math.Round(byTime), 1)
		}
	}
	for n, i := range jr.doubted {
		jr.jobs[i].Output = lengths[n]
	}
}
