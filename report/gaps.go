package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tacho/internal/interval"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
	"tacho/store/rollup"
)

// A Gap is something that the report could not measure.
type Gap struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// minDowntime is the shortest downtime worth a line, in seconds. A report made
// while serving always trails the last heartbeat by a few.
const minDowntime = 60

type gaps []Gap

func (g *gaps) add(when bool, kind, format string, args ...any) {
	if when {
		*g = append(*g, Gap{Kind: kind, Message: fmt.Sprintf(format, args...)})
	}
}

func newGaps(s *summary.Summary, r *Report) []Gap {
	var g gaps
	g.addUnmatched(s)
	g.add(r.Totals.LostRecords > 0, "lost_records",
		"%s could not be stored, so every total is too low. The log of `tacho serve` says why.",
		unit.Of(r.Totals.LostRecords, "request"))
	g.addSilentHosts(r)
	for i := range r.Utilization {
		g.addMachine(s, &r.Utilization[i], r.silenceOf(r.Utilization[i].Upstream))
	}
	for i := range r.Utilization {
		g.addEnvironment(r, r.Utilization[i].Upstream)
	}
	g.addHeadroom(r)
	g.addCounts(s.Requests, r.Totals.EstimatedShare)
	g.addMerged(s)
	uncompared := int64(s.Uncompared())
	g.add(uncompared > 0, "comparisons",
		"%s across changes and notes, as a report makes only the latest %d. `tacho compare` makes any, with --at.",
		unit.Of(uncompared, "earlier comparison"), summary.MaxCompared)
	g.add(true, "answer_quality", "Answer quality. tacho keeps no text, so it cannot tell whether an answer was good.")
	return g
}

// addEnvironment names in one line what is missing for any of an upstream's models.
func (g *gaps) addEnvironment(r *Report, upstream string) {
	var missing []string
	for _, key := range TraitKeys() {
		lacks := func(e Environment) bool { return e.Upstream == upstream && slices.Contains(e.Missing, key) }
		if slices.ContainsFunc(r.Environment, lacks) {
			missing = append(missing, string(key))
		}
	}
	g.add(len(missing) > 0, "environment",
		"Parts of the environment%s: %s. Set them in the [[upstream]] settings; "+
			"a server that wants a key is probed only with TACHO_UPSTREAM_KEY.",
		r.On(upstream), strings.Join(missing, ", "))
}

func (g *gaps) addMachine(s *summary.Summary, u *Utilization, silence interval.Interval) {
	m := u.machine
	on := s.On(m.Name)
	if !m.HadRequests() && u.ObservedS == 0 {
		g.addEfficiency(u, on)
		return
	}
	period := interval.Of(s.Filter.Span)
	// A silent host may well be running.
	period.To -= silence.Length()
	down := interval.Seconds(period.Length() - m.Calibrating.Overlap(period) - m.Observed.Overlap(period))
	g.add(down >= minDowntime, "downtime",
		"%s of the period%s, when tacho was not running. That is not counted as idle time.", unit.Duration(down), on)
	g.addCapabilities(m, on)
	g.add(!m.CanTellWaiting(), "waiting",
		"Whether requests waited for a slot%s. That takes the server's /metrics, the batch_limit setting, "+
			"or streamed replies.", on)
	g.addGPUs(u, on)
	g.add(!u.ServerTokens.Known, "bypass",
		"Traffic that went around tacho%s. Only the server's /metrics would show it.", on)

	unchecked := m.UncheckedRepeats()
	g.add(unchecked > 0, "prefix_cache",
		"Whether the cache served %s that repeated earlier ones%s. That takes counts of cached tokens. %s",
		unit.Of(unchecked, "prompt"), on, m.CacheAdvice())

	bounded := func(w *summary.WhatIf) bool { return w.Upstream == m.Name && w.SpeedupIsLowerBound }
	if u.RealByPhaseIsUpperBound || slices.ContainsFunc(s.WhatIfs, bounded) {
		g.add(true, "cached_tokens", "Cached prompt tokens%s. Prompts are priced in full, so the utilization "+
			"with prompts may be too high and the gain from batching too low. %s", on, m.CacheAdvice())
	}
}

func (g *gaps) addCapabilities(m *summary.Machine, on string) {
	var unrated, fitted []string
	var calibrated []*summary.Model
	for _, model := range m.Models {
		switch model.Source {
		case summary.FromCalibration:
			calibrated = append(calibrated, model)
		case summary.FromFit:
			fitted = append(fitted, model.Name)
		case summary.FromSettings:
		default:
			unrated = append(unrated, model.Name)
		}
	}
	for _, model := range calibrated {
		stale := staleness(model)
		g.add(stale != "", "stale_calibration",
			"Today's capability of %s%s. Its calibration is stale: %s. Run `tacho calibrate` again.",
			model.Name, on, stale)
	}
	g.add(len(unrated) > 0, "calibration",
		"The capability of %s%s. Run `tacho calibrate`, or give --capability.", someOf(unrated, unnamedModel), on)
	g.add(len(fitted) > 0, "calibration",
		"The exact capability of %s%s. It is estimated from the times when traffic filled the server, and marked ~. "+
			"`tacho calibrate` measures it.", someOf(fitted, unnamedModel), on)
	for _, model := range calibrated {
		peak := summary.PeakOf(model.Calibration)
		g.add(peak.Noisy(), "noisy_calibration", "A steady capability of %s%s. Its calibration is noisy: "+
			"the runs gave %s. Run `tacho calibrate` again on a quiet machine.", model.Name, on, spreadOf(peak))
	}
}

// addHeadroom gives each reason once, however many upstreams share it.
func (g *gaps) addHeadroom(r *Report) {
	var reasons []string
	names := map[string][]string{}
	for _, o := range r.Headroom {
		if o.Doubt == "" {
			continue
		}
		if names[o.Message] == nil {
			reasons = append(reasons, o.Message)
		}
		names[o.Message] = append(names[o.Message], cmp.Or(o.Model, unnamedModel)+r.On(o.Upstream))
	}
	for _, reason := range reasons {
		g.add(true, "headroom", "How much more traffic %s can take. %s", someOf(names[reason], unnamedModel), reason)
	}
}

func (g *gaps) addGPUs(u *Utilization, on string) {
	if u.GPUs == 0 {
		g.add(true, "gpu", "The GPU%s: its utilization, power and energy. That takes NVIDIA's or AMD's driver on "+
			"the machine of `tacho serve`, or dcgm_url; with several upstreams, also the gpus setting.", on)
		return
	}
	missed := u.ObservedS - u.GPUObservedS
	g.add(missed >= minDowntime && missed > u.ObservedS/50, "gpu",
		"A GPU%s for %s of the observed time. Its energy in that time is left out.", on, unit.Duration(missed))
	g.add(!u.GPUUtil.Known, "gpu", "The driver's utilization%s, which this GPU does not give.", on)
	g.add(!u.AvgPowerW.Known, "gpu", "Power and energy%s, which a GPU does not give.", on)
}

// addEfficiency adds the gaps of an upstream that was only calibrated.
func (g *gaps) addEfficiency(u *Utilization, on string) {
	var unpowered, unpriced []string
	for _, use := range u.Models {
		if c := use.Calibration; c != nil && !c.TokPerW.Known {
			unpowered = append(unpowered, use.Model)
		}
		if c := use.Calibration; c != nil && !c.TokPer1kUSD.Known {
			unpriced = append(unpriced, use.Model)
		}
	}
	g.add(len(unpowered) > 0, "efficiency", "tok/s per W of %s%s. That takes a calibration at concurrency 1, "+
		"with NVIDIA's or AMD's driver or dcgm_url.", someOf(unpowered, unnamedModel), on)
	g.add(len(unpriced) > 0, "efficiency", "tok/s per $1k of %s%s. That takes a calibration at concurrency 1, "+
		"and the launch_price setting.", someOf(unpriced, unnamedModel), on)
}

func (g *gaps) addCounts(all summary.Set, estimatedShare Figure) {
	add := func(set summary.Set, kind, format string) {
		g.add(len(set) > 0, kind, format, unit.Of(set.Count(), "request"))
	}
	estimated := all.With(record.CompletionEstimated).Count()
	g.add(estimated > 0, "estimated_counts",
		"Exact token counts of %s (%s of tokens): the server gave none, so they are estimates, marked ~.",
		unit.Of(estimated, "request"), unit.Percent(estimatedShare))
	add(all.With(record.ReasoningEstimated), "estimated_reasoning",
		"Exact reasoning tokens of %s: estimated from the text, and marked ~.")

	generations := all.Without(record.Failed | record.Scoring)
	counted := generations.With(record.CompletionKnown)
	add(generations.Without(record.CompletionKnown), "unknown_counts",
		"The output length of %s. They are left out of token figures.")
	add(all.With(record.AbandonedUnseen), "abandoned_counts",
		"The output length of %s whose client left before the reply. "+
			"They are left out of token figures and utilization.")
	add(counted.Without(record.PromptKnown), "unknown_prompts",
		"The prompt length of %s, which the server did not report; see the ask_usage setting.")
	add(counted.Without(record.ReasoningKnown), "unknown_reasoning",
		"The thinking of %s, which was hidden or unmarked.")
	add(all.With(record.Unreadable), "unreadable",
		`Parts of %s that were past a measuring limit or unreadable; each record's "unmeasured" says which.`)
}

// addMerged says what was too various to tell apart.
func (g *gaps) addMerged(s *summary.Summary) {
	var computed []string
	for _, p := range s.Presets {
		varies := func(v record.Variant) bool { return v.Cap.State == record.CapVaries }
		if slices.ContainsFunc(p.Variants, varies) && p.Client != record.Others {
			computed = append(computed, p.Label)
		}
	}
	g.add(len(computed) > 0, "merged",
		"Each cap of %s by itself. The caps differ from request to request, so they are merged into one preset.",
		someOf(computed, unnamedClient))
	g.add(len(s.ChangingPrompts) > 0, "merged",
		"Each system prompt of %s by itself. There are over %d, so the rare ones are merged, and new ones not judged.",
		someOf(s.ChangingPrompts, unnamedClient), rollup.MaxPrompts)
	g.add(s.UsersMerged(), "merged",
		"Each person by themselves. There are thousands, so those who used least are merged as %s, and the rest "+
			"may lack a few requests. --user shows any one in full.", record.Others)
	others := s.Requests.Where(func(k *record.Kind) bool { return k.Client == record.Others }).Count()
	g.add(s.Crowded && others > 0, "merged",
		"Who sent %s. There are too many clients and settings to tell apart, so the rarest are merged as %s, "+
			"and not judged. Totals are whole; --client shows any one in full.",
		unit.Of(others, "request"), record.Others)
}

const (
	unnamedModel  = "an unnamed model"
	unnamedClient = "an unnamed client"
)

// someOf names a few things, and counts the rest.
func someOf(names []string, unnamed string) string {
	const shown = 3
	words := listOf(names[:min(len(names), shown)], func(name string) string { return cmp.Or(name, unnamed) })
	if len(names) > shown {
		words = append(words, fmt.Sprintf("%d more", len(names)-shown))
	}
	return english.WordSeries(words, "and")
}
