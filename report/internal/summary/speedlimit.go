package summary

import (
	"regexp"
	"strings"

	"tacho/internal/experts"
	"tacho/report/internal/perf"
	"tacho/store/record"
)

// A SpeedLimit sets the speed of a request that runs alone beside the most that memory allows: each
// token reads the active weights once. docs/calibration.md gives the method.
type SpeedLimit struct {
	Alone
	// Limit is in tok/s.
	Limit Value
	// Bandwidth is one device's, in GB/s, and Devices how many read at once.
	Bandwidth Value
	Devices   record.Opt[int64]
	// Weights is in GB.
	Weights, ActiveShare Value
	// AssumedDense is set if nothing showed experts, and nothing ruled them out.
	AssumedDense, Experts, Speculates bool
	// OnCPU is a value of its trait.
	OnCPU string
	// Missing are the settings that would give the limit.
	Missing []record.TraitKey
}

// Alone is the decode speed of one request with no other beside it.
type Alone struct {
	// TokS was measured with so many tokens of Context.
	TokS, Context Value
	Source        CapabilitySource
}

const (
	// minAlone is the fewest requests whose median is taken.
	minAlone = 5
	// mostlyAlone is the most that may run on average, so that a brief overlap does not count.
	mostlyAlone = 1.05
	// leastOnGPU allows for the embeddings, which llama.cpp always keeps on the CPU.
	leastOnGPU = 0.7
)

// SpeedLimit is that of the model's environment at the period's end.
func (m *Machine) SpeedLimit(model *Model) SpeedLimit {
	told := func(key record.TraitKey) string {
		value, _ := m.Setup.Value(model.Name, key)
		return value
	}
	method := told(record.TraitSpeculative)
	l := SpeedLimit{
		Alone:       model.alone(),
		Weights:     positive(told(record.TraitWeights)),
		ActiveShare: positive(told(record.TraitActiveShare)),
		Experts:     told(record.TraitExperts) != "",
		Speculates:  method != "" && !strings.EqualFold(method, "none"),
		OnCPU:       told(record.TraitWeightsOnCPU),
	}
	if method == "" && len(m.Models) == 1 {
		l.Speculates = m.Server.drafted.V > 0
	}
	if !l.ActiveShare.Known {
		l.Experts = l.Experts || experts.InName(model.Name) || experts.InName(m.Setup.loaded(model.Name))
		l.AssumedDense = !l.Experts
	}
	if l.AssumedDense {
		l.ActiveShare = record.Some(1.0)
	}
	runtime := m.RuntimeOf(model.Requests)
	switch {
	case told(record.TraitGPU) == "none":
		l.OnCPU = record.AllOnCPU
	case l.OnCPU == "" && runtime == record.LlamaCpp && m.neverHeld(l.Weights):
		l.OnCPU = record.SomeOnCPU
	}
	l.Bandwidth = positive(told(record.TraitBandwidth))
	if l.OnCPU == record.AllOnCPU {
		// What was probed is a GPU's.
		l.Bandwidth = positive(m.Setup.From(record.Configured, model.Name, record.TraitBandwidth))
	}
	l.Devices = m.Setup.Number(model.Name, record.TraitTensorParallel)
	// These two split a model by layers, so that its GPUs take turns.
	byLayers := runtime == record.LlamaCpp || runtime == record.Ollama
	if !l.Devices.Known && (byLayers || !severalGPUs.MatchString(told(record.TraitGPU))) {
		l.Devices = record.Some[int64](1)
	}
	l.divide()
	return l
}

// severalGPUs finds "2 × H100", as people type it too, and a list.
var severalGPUs = regexp.MustCompile(`(?i)^([2-9]|\d\d)\s*[x×]|\s[x×]\s*[2-9]$|,`)

// divide sets the limit, or else what it lacks. No setting helps where two kinds of memory share the weights.
func (l *SpeedLimit) divide() {
	if l.OnCPU == record.SomeOnCPU {
		return
	}
	need := func(known bool, key record.TraitKey) {
		if !known {
			l.Missing = append(l.Missing, key)
		}
	}
	need(l.Bandwidth.Known, record.TraitBandwidth)
	need(l.Weights.Known, record.TraitWeights)
	need(l.ActiveShare.Known, record.TraitActiveShare)
	need(l.Devices.Known, record.TraitTensorParallel)
	if len(l.Missing) == 0 {
		l.Limit = Ratio(l.Bandwidth.V*float64(l.Devices.V), l.Weights.V*l.ActiveShare.V)
	}
}

// neverHeld reports whether the GPUs, seen at work, never had enough memory in use for so many GB.
func (m *Machine) neverHeld(weights Value) bool {
	var bytes float64
	for _, board := range m.boards {
		if !board.MemoryMiB.Known {
			return false
		}
		bytes += float64(board.MemoryMiB.V) * (1 << 20)
	}
	return len(m.Models) == 1 && m.sampledTokens > 0 && bytes < leastOnGPU*weights.V*1e9
}

// alone takes only what was seen: a fit to busy traffic does not say what one request would get.
func (m *Model) alone() Alone {
	median := func(values []float64) Value { return record.Some(perf.Percentile(values, 50)) }
	var speeds, contexts, unstreamedContexts []float64
	for i := range m.observations {
		o := &m.observations[i]
		switch {
		case o.Running > mostlyAlone || o.Tokens == 0 || o.Seconds == 0:
		case o.Whole:
			unstreamedContexts = append(unstreamedContexts, o.Context)
		default:
			speeds = append(speeds, o.Tokens/o.Seconds)
			contexts = append(contexts, o.Context)
		}
	}
	if len(speeds) >= minAlone {
		return Alone{TokS: median(speeds), Context: median(contexts), Source: FromTraffic}
	}
	if calibrated := m.calibratedAlone(); calibrated.TokS.Known {
		return calibrated
	}
	if m.Fit == nil || len(unstreamedContexts) < perf.MinObservations {
		return Alone{}
	}
	// These times include reading the prompt, which only the fit can take out.
	context := median(unstreamedContexts)
	perToken := m.Fit.PerToken(perf.Load{Running: 1, Context: context.V})
	return Alone{TokS: Ratio(1, perToken), Context: context, Source: FromFit}
}

// calibratedAlone is empty unless the calibration still describes the server.
func (m *Model) calibratedAlone() Alone {
	c := m.currentCalibration()
	if c == nil || c.Levels[0].Concurrency != 1 {
		return Alone{}
	}
	first := c.Levels[0]
	context := first.InputTokens + first.OutputTokens/2
	return Alone{TokS: first.DecodeTokS, Context: record.Some(context), Source: FromCalibration}
}
