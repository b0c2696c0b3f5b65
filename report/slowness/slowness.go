// Package slowness says whether one request was slow, and why, by setting it against others like it.
//
// It does no I/O. Where the record and its surroundings show no cause, it says that it can't tell.
package slowness

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tacho/report/unit"
	"tacho/report/view"
	"tacho/store/record"
)

const (
	// minPeers is the fewest requests that tell what is usual.
	minPeers = 10
	// minHours is how many a client's own must be spread over, lest a single flood be taken for its habit.
	minHours = 3
	// A request is slow if it took slowFactor times what was to be expected, and record.MinWait more.
	slowFactor = 2
	noticedMS  = float64(record.MinWait / 1e6)
)

// Surroundings are what is known of the server around one request.
type Surroundings struct {
	// Own are finished requests of the same client to the same model, and All anyone's. [Explain] overwrites both.
	Own, All []record.Request
	// Queued returns the most that the server's own queue held in a span.
	Queued func(record.Span) record.Opt[int64]
	// Busiest names the client that had most of the others' time, if one had.
	Busiest string
}

// Explain says how r ended, whether it was slow, and why. around is nil if r's time cannot be placed.
func Explain(r *record.Request, around *Surroundings) string {
	q := &inquiry{request: r}
	if around != nil {
		q.timing = timingOf(r)
		q.usual = usualFor(r, around.Own, around.All)
		q.busiest = around.Busiest
		waiting := r.AtServer()
		waiting.To = waiting.From.Add(time.Duration((q.load + q.wait) * float64(time.Millisecond)))
		q.queued = around.Queued(waiting)
	}
	return q.answer()
}

// A timing splits a request's milliseconds by what they went to.
type timing struct {
	upload, load float64
	// wait lasts until the first token. Where that was not seen, it is the queue that the server told of.
	wait, rest float64
}

// showsWait reports whether r's wait can be told from its generation.
func showsWait(r *record.Request) bool { return r.ShowsTokens() || r.Starved() }

func timingOf(r *record.Request) timing {
	atServer := record.Millis(r.AtServer().Duration()).V
	t := timing{upload: max(r.LatencyMS.V-atServer, 0), load: min(r.LoadMS(), atServer)}
	t.wait = min(max(r.ServerQueueMS.V, 0), atServer-t.load)
	if showsWait(r) {
		t.wait = max(r.FirstTokenMS().Or(record.Some(atServer)).V-t.load, 0)
	}
	t.rest = max(atServer-t.load-t.wait, 0)
	return t
}

// A norm holds the medians of some requests like the one that is judged.
type norm struct {
	// whose says which they are.
	whose                                              string
	latency, wait, rest, perToken, output, read, crowd record.Opt[float64]
	// shortWait is one of the shortest. Under a queue that lasts, the median has waited too.
	shortWait float64
	hours     int
}

func figureOf(n record.Opt[int64]) record.Opt[float64] {
	n = record.Plausible(n)
	return record.Opt[float64]{V: float64(n.V), Known: n.Known}
}

// promptRead is the part of the prompt that is not known to have been cached.
func promptRead(r *record.Request) record.Opt[float64] {
	read := figureOf(r.PromptTokens)
	read.V -= float64(record.PartOf(r.CachedTokens, r.PromptTokens).V)
	return read
}

func sharing(r *record.Request) record.Opt[float64] {
	return r.MeanConcurrency.Or(figureOf(r.Concurrency))
}

func perToken(r *record.Request) record.Opt[float64] {
	output := figureOf(r.CompletionTokens).V
	return record.Opt[float64]{V: timingOf(r).rest / max(output, 1), Known: output > 0}
}

// normOf is nil unless enough of the peers were timed as r was.
func normOf(r *record.Request, peers []record.Request, whose string) *norm {
	peers = slices.DeleteFunc(peers, func(p record.Request) bool {
		return showsWait(&p) != showsWait(r) || p.API.Generates() != r.API.Generates() ||
			p.Deliberate() != r.Deliberate()
	})
	if len(peers) < minPeers {
		return nil
	}
	// It is by nearest rank, as a report's is, but of values that no histogram has rounded.
	percentile := func(percent int, of func(*record.Request) record.Opt[float64]) record.Opt[float64] {
		var values []float64
		for i := range peers {
			if value := of(&peers[i]); value.Known {
				values = append(values, value.V)
			}
		}
		if len(values) < minPeers {
			return record.Opt[float64]{}
		}
		slices.Sort(values)
		rank := (percent*len(values) + 99) / 100
		return record.Some(values[rank-1])
	}
	median := func(of func(*record.Request) record.Opt[float64]) record.Opt[float64] { return percentile(50, of) }
	wait := func(p *record.Request) record.Opt[float64] { return record.Some(timingOf(p).wait) }
	hours := map[time.Time]bool{}
	for i := range peers {
		hours[peers[i].StartedAt.Truncate(time.Hour)] = true
	}
	return &norm{
		whose:     whose,
		latency:   median(func(p *record.Request) record.Opt[float64] { return p.LatencyMS }),
		wait:      median(wait),
		shortWait: percentile(10, wait).V,
		hours:     len(hours),
		rest:      median(func(p *record.Request) record.Opt[float64] { return record.Some(timingOf(p).rest) }),
		output:    median(func(p *record.Request) record.Opt[float64] { return figureOf(p.CompletionTokens) }),
		perToken:  median(perToken),
		read:      median(promptRead),
		crowd:     median(sharing),
	}
}

// usualFor prefers the requests of r's own client, whose lengths are most like its own. It may return nil.
func usualFor(r *record.Request, own, all []record.Request) *norm {
	if habit := normOf(r, own, "this client's requests"); habit != nil && habit.hours >= minHours {
		return habit
	}
	return normOf(r, all, "requests to this model")
}

// An inquiry asks why one request was slow.
type inquiry struct {
	request *record.Request
	timing
	// usual may be nil.
	usual *norm
	// queued is the most that the server's own queue held while the request waited.
	queued  record.Opt[int64]
	busiest string
}

// A cause is some milliseconds beyond the usual, and a clause that says why.
type cause struct {
	ms     float64
	clause string
}

func byTime(a, b cause) int { return cmp.Compare(a.ms, b.ms) }

const cannotTell = "; tacho can't tell why"

func took(ms float64) string { return view.Took(record.Some(ms)) }

func rounded(x float64) string { return unit.Count(int64(x + 0.5)) }

func (q *inquiry) answer() string {
	r := q.request
	if r.Untimed() || r.LatencyMS.V < 0 || !r.LatencyMS.Known {
		return "tacho can't tell how long it took: its record says only when it came and how long it was."
	}
	ending := view.Ending(r)
	latency := took(r.LatencyMS.V)
	delays := q.delays()
	var delay float64
	for _, d := range delays {
		delay += max(d.ms, 0)
	}
	delayed := delay >= noticedMS && slowFactor*(r.LatencyMS.V-delay) <= r.LatencyMS.V
	switch usual := q.usual; {
	case r.AtServer().Duration() == 0 && ending != "":
		return ending
	case usual == nil && delayed:
		return sentences(ending, "It took "+latency+", mostly because "+chief(delays)+".")
	case usual == nil && ending == "":
		return fmt.Sprintf("It took %s. tacho can't tell whether that is slow, as it found fewer than %d "+
			"requests like it in that day.", latency, minPeers)
	case usual == nil:
		return ending
	case r.LatencyMS.V >= max(slowFactor*usual.latency.V, usual.latency.V+noticedMS):
		text := fmt.Sprintf("It took %s, where %s usually take %s", latency, usual.whose, view.Took(usual.latency))
		causes := append(slices.Clone(delays), q.length())
		// Medians need not add up, so a slow request may have no part that is unusual.
		if excess := r.LatencyMS.V - usual.latency.V; 4*slices.MaxFunc(causes, byTime).ms < excess {
			return sentences(ending, text+cannotTell+".")
		}
		return sentences(ending, text+", because "+chief(causes)+".")
	case delayed:
		return sentences(ending, "It took "+latency+", which is slow for its length, because "+chief(delays)+".")
	case ending != "":
		return ending
	}
	return fmt.Sprintf("It was not slow: it took %s, and %s usually take %s.",
		latency, q.usual.whose, view.Took(q.usual.latency))
}

func sentences(first, second string) string {
	if first == "" {
		return second
	}
	return first + " " + second
}

// chief words the largest cause, and the next if that is near.
func chief(causes []cause) string {
	slices.SortStableFunc(causes, func(a, b cause) int { return byTime(b, a) })
	if second := causes[1]; second.ms >= max(causes[0].ms/2, noticedMS) {
		return causes[0].clause + "; and " + second.clause
	}
	return causes[0].clause
}

// delays are the causes other than the answer's length.
func (q *inquiry) delays() []cause {
	causes := []cause{
		{ms: q.upload, clause: "the request took " + took(q.upload) + " to reach the server"},
		{ms: q.load, clause: "the server spent " + took(q.load) + " loading the model"},
	}
	if q.usual == nil {
		queue := min(q.request.ServerQueueMS.V, q.wait)
		return append(causes, cause{ms: queue, clause: "it spent " + took(queue) + " in the server's queue"})
	}
	return append(causes, q.waiting(), q.pace())
}

func (q *inquiry) waiting() cause {
	r := q.request
	c := cause{ms: q.wait - q.usual.wait.V, clause: "it waited " + took(q.wait) + " for its first token"}
	if r.Starved() {
		c.clause = "it waited " + took(q.wait) + " and got no token"
	}
	reading := q.reading(q.usual.shortWait, c.ms)
	switch {
	case r.ServerQueueMS.V >= max(c.ms/2, noticedMS):
		c.ms = max(c.ms, min(r.ServerQueueMS.V, q.wait))
		c.clause = "it spent " + view.Took(r.ServerQueueMS) + " in the server's queue" + q.crowd()
	case q.queued.V > 0 && r.Concurrency.V > 1 && !r.ServerQueueMS.Known:
		c.ms = q.wait - q.usual.shortWait
		c.clause += " while the server's queue held up to " + unit.Tokens(q.queued) + q.crowd() + reading
	default:
		c.clause += cmp.Or(q.crowd()+reading, cannotTell)
	}
	return c
}

// paced reports whether the request's time can be set against its tokens.
func (q *inquiry) paced() bool { return perToken(q.request).Known && q.usual.perToken.V > 0 }

func (q *inquiry) pace() cause {
	r := q.request
	expected := q.usual.rest.V
	clause := "the server had it for " + took(q.rest)
	if q.paced() {
		expected = float64(r.CompletionTokens.V) * q.usual.perToken.V
		speed := func(ms float64) string { return unit.Number(record.Some(unit.Round(1000/max(ms, 1e-3), 2)), "") }
		clause = fmt.Sprintf("it got %s tok/s and not the usual %s", speed(perToken(r).V), speed(q.usual.perToken.V))
	}
	reading := q.reading(expected, q.rest-expected)
	switch {
	case !r.CompletionTokens.Known && r.API.Generates():
		clause += q.crowd() + "; tacho can't tell how much it generated"
	case showsWait(r):
		clause += cmp.Or(q.crowd(), cannotTell)
	case r.API.Generates():
		clause += q.crowd() + reading + "; its tokens were not streamed, so tacho can't tell how much was waiting"
	default:
		clause += cmp.Or(q.crowd()+reading, cannotTell)
	}
	return cause{ms: q.rest - expected, clause: clause}
}

func (q *inquiry) length() cause {
	r := q.request
	if !q.paced() {
		return cause{}
	}
	clause := "it generated " + unit.About(r.CompletionSource == record.Estimated, unit.Tokens(r.CompletionTokens)) +
		" tokens and not the usual " + rounded(q.usual.output.V)
	if thought := record.PartOf(r.ReasoningTokens, r.CompletionTokens); 2*thought.V >= r.CompletionTokens.V {
		clause += ", " + unit.About(r.ReasoningSource == record.Estimated, unit.Tokens(thought)) + " of them thinking"
	}
	return cause{ms: (float64(r.CompletionTokens.V) - q.usual.output.V) * q.usual.perToken.V, clause: clause}
}

// crowd says that more was in flight than usual, if so.
func (q *inquiry) crowd() string {
	inFlight := record.Max(figureOf(q.request.Concurrency), sharing(q.request))
	if !q.usual.crowd.Known || inFlight.V < slowFactor*max(q.usual.crowd.V, 1) {
		return ""
	}
	text := ", with " + rounded(inFlight.V) + " requests in flight"
	if q.busiest != "" {
		text += " (mostly from " + q.busiest + ")"
	}
	return text
}

// reading says that more of the prompt had to be read than usual, if that can account for much of an excess.
// usualMS is a time that includes reading the usual prompt.
func (q *inquiry) reading(usualMS, excessMS float64) string {
	const minRead = 1000
	r := q.request
	read := promptRead(r)
	times := read.V / max(q.usual.read.V, 1)
	if !q.usual.read.Known || read.V < minRead || times < slowFactor || 4*times*usualMS < excessMS {
		return ""
	}
	text := ", with a prompt of " + rounded(read.V) + " tokens"
	if r.CachedTokens.Known {
		text = ", with " + rounded(read.V) + " uncached tokens of prompt"
	}
	text += " against the usual " + rounded(q.usual.read.V)
	if r.PrefixBreak != "" {
		text += ", after " + view.Break(r)
	}
	return text
}
