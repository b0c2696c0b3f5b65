package view

import (
	"fmt"
	"slices"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// longContext is about where reading a request's KV cache begins to show beside reading the weights.
const longContext = 8000

// speedLimits has a line for each model whose speed alone, or whose limit, is known.
func speedLimits(u *report.Utilization) (facts []Fact) {
	for _, m := range u.Models[:min(len(u.Models), maxRows)] {
		l := m.SpeedLimit
		if l == nil || !l.MeasuredTokS.Known && !l.LimitTokS.Known {
			continue
		}
		facts = append(facts, Fact{
			Label:  "Speed alone",
			Value:  unit.About(l.Source == report.SourceFitted, unit.Number(l.MeasuredTokS, "tok/s")),
			Detail: join(": ", m.Model, speedVerdict(l)),
		})
	}
	return facts
}

func speedVerdict(l *report.SpeedLimit) string {
	if !l.LimitTokS.Known {
		return whyNoSpeedLimit(l)
	}
	limit := fmt.Sprintf("the %s that memory allows (%s)", unit.Number(l.LimitTokS, "tok/s"), speedLimitSum(l))
	switch l.Verdict {
	case report.SpeedNormal:
		return fmt.Sprintf("normal, at %s of %s", unit.Percent(l.Share), limit)
	case report.SpeedLow:
		return fmt.Sprintf("%s of %s, where 60–85%% is usual; %s", unit.Percent(l.Share), limit, lowSpeedCause(l))
	case report.SpeedSpeculative:
		return "it speculates, and so can beat " + limit
	case report.SpeedAboveLimit:
		return "above " + limit + ", so an assumption is wrong; " +
			"check active_share, speculative, tensor_parallel, weights_gb and memory_bandwidth_gb_s"
	default:
		return "run `tacho calibrate` to compare it with " + limit
	}
}

// speedLimitSum shows the division, so that a wrong input can be seen.
func speedLimitSum(l *report.SpeedLimit) string {
	return join(" ",
		when(l.TensorParallel.V > 1, fmt.Sprint(l.TensorParallel.V, " ×")),
		unit.Number(l.BandwidthGBS, "GB/s"),
		"÷",
		when(l.ActiveShare.V < 1, unit.Percent(l.ActiveShare)+" of"),
		unit.Number(l.WeightsGB, "GB")+when(l.AssumedDense, ", if dense"))
}

func lowSpeedCause(l *report.SpeedLimit) string {
	switch {
	case l.ContextTokens.V >= longContext:
		return "each token also reads " + unit.Number(l.ContextTokens, "tokens") + " of context"
	case l.Experts || l.ActiveShare.V < 0.5 || l.TensorParallel.V > 1:
		return "experts and tensor parallelism often get less"
	case l.WeightsOnCPU == "":
		return "small models get less, as do throttled GPUs and weights left on the CPU"
	}
	return "small models get less, as does throttled hardware"
}

func whyNoSpeedLimit(l *report.SpeedLimit) string {
	if l.WeightsOnCPU == record.SomeOnCPU {
		return "limit unknown: some of its weights are on the CPU, whose slower memory sets the pace"
	}
	var settings []string
	for _, key := range l.Missing {
		settings = append(settings, string(key))
	}
	ofRAM := l.WeightsOnCPU == record.AllOnCPU && slices.Contains(l.Missing, record.TraitBandwidth)
	return join("; ",
		"limit unknown without the setting"+when(len(settings) > 1, "s")+" "+join(", ", settings...),
		when(!l.ActiveShare.Known, "it is a mixture of experts"),
		when(ofRAM, "it runs on the CPU, so give the RAM's bandwidth"))
}

// speedLimitSection sets one request's speed beside what memory allows.
func speedLimitSection(u *report.Utilization) Section {
	s := Section{Title: "Speed limit"}
	facts := speedLimits(u)
	s.facts(facts)
	s.text(when(len(facts) > 0,
		"Each token reads the weights once, so the memory's bandwidth bounds one request's speed."))
	return s
}
