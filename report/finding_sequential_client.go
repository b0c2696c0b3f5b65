package report

import (
	"fmt"
	"slices"

	"tacho/report/unit"
	"tacho/store/record"
)

// usedUp is the real utilization above which more at once would gain little.
const usedUp = 0.8

func sequentialClients(d *dataset, r *Report) (found []Finding) {
	for i := range r.Utilization {
		u := &r.Utilization[i]
		if u.Real.V >= usedUp && !u.RealIsUpperBound || saturated(d, u) != nil {
			continue
		}
		work := where(u.machine.samples, func(s *sample) bool { return production(s) && !s.is(rejected|upstreamError) })
		for client, samples := range groupBy(work, clientName) {
			if f := sequentialClient(d, r, u, d.clients.text(client), samples); f != nil {
				f.Upstream, f.Client = Name(u.Upstream), Name(d.clients.text(client))
				found = append(found, *f)
			}
		}
	}
	return found
}

func sequentialClient(d *dataset, r *Report, u *Utilization, client string, samples []*sample) *Finding {
	n := int64(len(samples))
	alone, atOnce := pacing(samples)
	if n < minAnswers || alone*10 < n*9 || atOnce*2 < n {
		return nil
	}
	model := commonest(samples, &d.models, servedName)
	if u.machine.setup.number(model, record.TraitBatchLimit).Is(1) {
		return nil
	}
	median := medianOf(samples, (*sample).latencyMS).Median
	e := evidence{"requests": exactly(n), "alone_share": share(alone, n), "back_to_back_share": share(atOnce, n), "median_latency_ms": median, "speedup": {}}
	advice := "Send several at once, if they are independent; `tacho calibrate` will tell the gain."
	if i := slices.IndexFunc(r.WhatIf, func(w WhatIf) bool { return w.Upstream == u.Upstream && w.Client == client && w.Model == model }); i >= 0 {
		w := &r.WhatIf[i]
		gain := unit.Number(w.Best.Speedup, "") + "×"
		switch {
		case w.Best != w.Levels[0]:
			e["speedup"] = w.Best.Speedup
			e["concurrency"] = exactly(int64(w.Best.Concurrency))
			sooner := "up to " + gain + " sooner"
			if w.SpeedupIsLowerBound {
				sooner += " (more if its prompts are cached)"
			}
			advice = fmt.Sprintf("Send %d at once to finish %s, if the requests are independent.", w.Best.Concurrency, sooner)
		case w.SpeedupIsLowerBound:
			advice = "Sending several at once gains only if its prompts are cached, which is not known. " +
				d.cacheAdvice(u.machine)
		default:
			return nil // this server gains nothing from batching
		}
	}
	return finding(Medium, n, e, "%s%s: %s went one at a time, %s each. %s", client, r.On(u.Upstream), unit.Of(n, "request"), unit.Millis(median), advice)
}

// pacing counts the requests that overlap no other, and those that start as soon
// as the last has ended. A person takes longer than that to read and type.
func pacing(samples []*sample) (alone, atOnce int64) {
	var lastEnd int64
	for i, s := range samples {
		if s.start >= lastEnd && (i+1 == len(samples) || samples[i+1].start >= s.end) {
			alone++
		}
		soon := int64(1e6)
		if s.deliberate() || s.is(isEmbedding) {
			// A health check on a timer is soon too, but spends most of its time waiting.
			soon = min(soon, s.end-s.start)
		}
		if i > 0 && s.start >= lastEnd && s.start-lastEnd <= soon {
			atOnce++
		}
		lastEnd = max(lastEnd, s.end)
	}
	return alone, atOnce
}
