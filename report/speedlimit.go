package report

import (
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// A SpeedLimit answers "is this speed normal?". One request cannot decode faster than memory
// bandwidth ÷ the bytes of weights that a token reads, unless the server speculates.
type SpeedLimit struct {
	Verdict SpeedVerdict `json:"verdict"`
	// MeasuredTokS is the decode speed of requests that ran alone, with ContextTokens each. Source is
	// observed, calibrated or fitted.
	MeasuredTokS  Figure `json:"measured_tok_s"`
	ContextTokens Figure `json:"context_tokens"`
	Source        Name   `json:"source"`
	LimitTokS     Figure `json:"limit_tok_s"`
	// Share is measured ÷ limit. It is known only with the verdicts normal and low.
	Share Figure `json:"share"`

	// BandwidthGBS is one device's, and TensorParallel how many read at once.
	BandwidthGBS   Figure            `json:"memory_bandwidth_gb_s"`
	TensorParallel record.Opt[int64] `json:"tensor_parallel"`
	WeightsGB      Figure            `json:"weights_gb"`
	ActiveShare    Figure            `json:"active_share"`
	// Experts is set for what is known to be a mixture. AssumedDense is set if nothing says either way.
	Experts      bool `json:"experts"`
	AssumedDense bool `json:"assumed_dense"`
	// WeightsOnCPU is none, some or all.
	WeightsOnCPU Name `json:"weights_on_cpu"`
	// Missing are the settings that would give the limit.
	Missing []record.TraitKey `json:"missing"`
}

// A SpeedVerdict is how a measured speed stands to its limit.
type SpeedVerdict string

// The verdicts.
const (
	SpeedUnknown SpeedVerdict = "unknown"
	SpeedNormal  SpeedVerdict = "normal"
	SpeedLow     SpeedVerdict = "low"
	// SpeedSpeculative is for a server that makes several tokens in one reading of its weights.
	SpeedSpeculative SpeedVerdict = "speculative"
	// SpeedAboveLimit means that one of the limit's inputs is wrong.
	SpeedAboveLimit SpeedVerdict = "above_limit"
)

// lowSpeedShare is clearly under the 60–85% of the limit that good servers reach.
const lowSpeedShare = 0.5

func newSpeedLimit(l summary.SpeedLimit) *SpeedLimit {
	out := &SpeedLimit{
		MeasuredTokS:   figure.Round(l.TokS),
		ContextTokens:  figure.Rough(l.Context),
		Source:         Name(l.Source),
		LimitTokS:      figure.Round(l.Limit),
		BandwidthGBS:   l.Bandwidth,
		TensorParallel: l.Devices,
		WeightsGB:      l.Weights,
		ActiveShare:    l.ActiveShare,
		Experts:        l.Experts,
		AssumedDense:   l.AssumedDense,
		WeightsOnCPU:   Name(l.OnCPU),
		Missing:        append([]record.TraitKey{}, l.Missing...),
	}
	share := summary.Ratio(l.TokS.V, l.Limit.V)
	switch {
	case !l.TokS.Known || !l.Limit.Known:
		out.Verdict = SpeedUnknown
	case l.Speculates:
		out.Verdict = SpeedSpeculative
	case share.V > 1:
		out.Verdict = SpeedAboveLimit
	case share.V < lowSpeedShare:
		out.Verdict = SpeedLow
		out.Share = figure.Share(share)
	default:
		out.Verdict = SpeedNormal
		out.Share = figure.Share(share)
	}
	return out
}
