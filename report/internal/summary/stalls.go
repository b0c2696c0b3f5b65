package summary

import (
	"cmp"
	"context"
	"math"
	"time"

	"tacho/internal/interval"
	"tacho/store/record"
	"tacho/store/rollup"
)

// minStall is how long requests must be in flight with nothing generated.
const minStall = 2 * minute

// lullSigns gather a machine's lulls, each as its parts in several loads.
type lullSigns struct {
	lulls [][]rollup.Lull
	// These are the latest so far.
	progress, served int64
	// The server's counter of tokens rose throughout generating, and at some time in each part of rose.
	generating, rose interval.Set
}

func (signs *lullSigns) add(l *rollup.Load) {
	// After a longer time with nothing in flight, the server may have been fine.
	const longestPause = 15 * minute
	for _, part := range l.Lulls {
		if part.Newest < max(part.Served, signs.served) {
			continue
		}
		part.Since = max(part.Since, signs.progress)
		n := len(signs.lulls)
		if n > 0 {
			parts := signs.lulls[n-1]
			if last := parts[len(parts)-1]; last.Since == part.Since && part.From-last.To <= longestPause {
				signs.lulls[n-1] = append(parts, part)
				continue
			}
			if last := parts[len(parts)-1]; last.To-parts[0].From < minStall {
				signs.lulls = signs.lulls[:n-1]
			}
		}
		signs.lulls = append(signs.lulls, []rollup.Lull{part})
	}
	signs.progress = max(signs.progress, l.Progress)
	signs.served = max(signs.served, l.Served)
}

func (signs *lullSigns) addCounter(during interval.Interval, generated int64) {
	if generated == 0 {
		return
	}
	signs.rose = signs.rose.Add(during)
	// A frozen server may give no reading until it thaws.
	if during.Length() <= 3*rollup.Tick {
		signs.generating = signs.generating.Add(during)
	}
}

// usual is what a machine's requests show of it when it works.
type usual struct {
	// speed is one request's tok/s on its slowest model, or 0.
	speed float64
	// perPromptToken is the most seconds that reading one takes.
	perPromptToken float64
	// longPrompt and longLoad, in seconds, stand in for those of requests that never got an answer.
	longPrompt int64
	longLoad   float64
	// slots is the lowest batch limit of its models, or 0 if one is unknown.
	slots int64
}

func (m *Machine) usual() (u usual) {
	for i, model := range m.Models {
		if limit := m.Setup.Number(model.Name, record.TraitBatchLimit).V; i == 0 || limit < u.slots {
			u.slots = limit
		}
		done := model.Requests.Succeeded()
		speeds := done.Sketch(func(c *rollup.Cell) rollup.Sketch { return c.Timing.DecodeSpeed })
		if speeds.N == 0 {
			speeds = done.Sketch(func(c *rollup.Cell) rollup.Sketch { return c.Timing.TotalSpeed })
		}
		if speed := speeds.Median().V; speed > 0 && (u.speed == 0 || speed < u.speed) {
			u.speed = speed
		}
	}
	for _, model := range m.signs.models {
		u.perPromptToken = max(u.perPromptToken, model.quiet.perToken)
	}
	if u.perPromptToken == 0 {
		u.perPromptToken = slowestReading("", u.speed)
	}
	// The quick starts may all have been the cache's hits, which say nothing of a miss. Only the speed of
	// decoding bounds that, as a whole request's includes the reading.
	decoding := m.Requests.Succeeded().Sketch(func(c *rollup.Cell) rollup.Sketch { return c.Timing.DecodeSpeed })
	if decoding.N > 0 && !m.Requests.Any(record.CachedKnown) {
		u.perPromptToken = max(u.perPromptToken, slowestReading(m.Runtime, decoding.Median().V)/farLater)
	}
	u.longPrompt = m.Requests.Prompts().Tokens(99).V
	for _, c := range m.Requests.With(record.Loaded) {
		u.longLoad = max(u.longLoad, interval.Seconds(c.LoadTime/c.Requests))
	}
	return u
}

// slowestReading is the most seconds for a prompt's token on a server that writes at that speed, if known.
// Even a CPU reads several times as fast as it writes, and a GPU tens of times.
func slowestReading(runtime record.Runtime, speed float64) float64 {
	const cpuSpeed, onCPU, onGPU = 5, 4, 30
	speed = cmp.Or(speed, cpuSpeed)
	if runtime == record.VLLM || runtime == record.SGLang {
		return 1 / (onGPU * speed)
	}
	return 1 / (onCPU * speed)
}

// manyGivenUp is more unseen requests than a client loses to one runaway answer and its retries.
const manyGivenUp = 10

// stallIn returns the part of a lull that no long answer, long prompt or loading explains, if that is a stall.
func (m *Machine) stallIn(parts []rollup.Lull, u usual) (stall rollup.Lull, found bool) {
	var givenUp int64
	var awaited bool
	for _, part := range parts {
		givenUp += part.GivenUp
		awaited = awaited || part.Awaited
	}
	// A crowded batch or a long context slows a request several times over, but then new ones still start.
	crawl := u.speed / 10
	if awaited {
		crawl = u.speed / 5
	}
	// Other servers count a request's tokens at its end, and never if it is given up.
	countsEachStep := m.Runtime == record.VLLM && m.Server.Generated.Known
	// Runaways keep a stream from starting only if they hold every slot.
	mayBeRunaways := givenUp < manyGivenUp && (!awaited || givenUp >= u.slots)
	stall.From = math.MaxInt64
	for _, part := range parts {
		counted := func(set interval.Set) bool { return 2*set.Overlap(part.Interval) > part.Length() }
		unsure := part.BlindPace > crawl && mayBeRunaways && (!countsEachStep || counted(m.lulls.rose))
		if part.Pace > crawl || unsure || counted(m.lulls.generating) {
			continue
		}
		stall.From = min(stall.From, part.From)
		stall.To = part.To
		stall.Until = max(stall.Until, part.Until)
		stall.Busy += part.Busy
		stall.Prompt = max(stall.Prompt, part.Prompt)
		stall.PromptUnknown = stall.PromptUnknown || part.PromptUnknown
	}
	var loading float64
	if stall.PromptUnknown {
		stall.Prompt = max(stall.Prompt, u.longPrompt)
		loading = u.longLoad
	}
	explained := farLater * (loading + u.perPromptToken*float64(stall.Prompt))
	return stall, stall.Busy >= minStall && interval.Seconds(stall.Busy) > explained
}

// caughtBy widens a stall to the arrival of the requests that were in flight as it began, by a minute at most.
func (m *Machine) caughtBy(ctx context.Context, stall interval.Interval) (interval.Interval, error) {
	caught := stall
	err := m.source.Reaching(ctx, time.UnixMicro(stall.From), 0, func(request *record.Request) error {
		if kind := request.Kind(); request.Counts() && m.serves(&kind) {
			caught.From = min(caught.From, request.StartedAt.UnixMicro())
		}
		return nil
	}, record.KindFields()...)
	caught.From = max(caught.From, stall.From-minute)
	return caught, err
}

func (r *reader) findStalls(ctx context.Context, m *Machine) error {
	var u *usual
	for _, parts := range m.lulls.lulls {
		whole := interval.Interval{From: parts[0].From, To: parts[len(parts)-1].To}
		if whole.Length() < minStall || 2*m.Testing.Overlap(whole) > whole.Length() {
			continue
		}
		if u == nil {
			u = new(m.usual())
		}
		stall, found := m.stallIn(parts, *u)
		if !found {
			continue
		}
		// The requests that piled up take a while to leave, and the queue that they make is no other trouble.
		m.stalled = m.stalled.Add(interval.Interval{From: stall.From, To: stall.Until})
		in := &Incident{Kind: Stalling, Upstream: m.Name, Span: stall.Interval}
		caught, err := m.caughtBy(ctx, stall.Interval)
		if err != nil {
			return err
		}
		in.stretches = interval.Set{wholeSeconds(caught)}
		if n := len(m.Stalls); n > 0 {
			in.stretches = in.stretches.Without(m.Stalls[n-1].stretches)
		}
		if in.arrived, err = r.arrivedIn(ctx, m, in.stretches); err != nil {
			return err
		}
		in.Requests = r.Held(in)
		m.Stalls = append(m.Stalls, in)
		if len(m.Stalls) == maxStretches {
			break
		}
	}
	return nil
}
