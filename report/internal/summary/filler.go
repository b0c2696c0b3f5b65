package summary

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"tacho/store/record"
)

// workOf is a rough measure of how long requests keep a slot. Their time will not do: those that
// suffer from a queue spend as long in it as those that cause it.
func workOf(prompt, completion int64) float64 {
	const promptTokensPerStep = 50
	return float64(completion) + float64(prompt)/promptTokensPerStep
}

// addWork counts what arrived during a queue, and what held the slots as it began.
func (r *reader) addWork(ctx context.Context, m *Machine, in *Incident) error {
	work := m.Queue.work
	for _, c := range in.arrived {
		work[c.Kind.Client] += workOf(c.Prompt-c.Cached, c.Completion)
	}
	began := time.UnixMicro(in.Span.From)
	return m.source.Reaching(ctx, began, 0, func(request *record.Request) error {
		if kind := request.Kind(); request.Counts() && m.serves(&kind) {
			work[r.namer.nameOf(&kind)] += workOf(0, record.Plausible(request.CompletionTokens).V)
		}
		return nil
	}, record.KindFields()...)
}

// Filler returns the client that asked the most of the server while there was a queue, and its share of that.
// Where no tokens were counted it goes by the requests.
func (q *Queue) Filler() (client string, share Value) {
	work := q.work
	if !slices.ContainsFunc(slices.Collect(maps.Values(work)), func(w float64) bool { return w > 0 }) {
		work = map[string]float64{}
		for _, c := range q.Incidents.Arrived() {
			work[c.Kind.Client] += float64(c.Requests)
		}
	}
	if len(work) == 0 {
		return "", Value{}
	}
	clients := slices.Sorted(maps.Keys(work))
	var all float64
	for _, name := range clients {
		all += work[name]
	}
	client = slices.MaxFunc(clients, func(a, b string) int { return cmp.Compare(work[a], work[b]) })
	return client, Ratio(work[client], all)
}
