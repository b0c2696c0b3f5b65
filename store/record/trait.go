package record

import (
	"strings"
	"time"
)

// A Trait is one fact about an upstream's environment, from some time on. Only
// changes are stored, so an upstream's traits are also its history.
type Trait struct {
	At       time.Time
	Upstream string
	// Model is empty for a trait of the whole upstream.
	Model string
	Key   TraitKey
	// Value is empty once it is no longer known.
	Value  string
	Origin Origin
}

// A TraitKey names a part of the environment.
type TraitKey string

// The parts of the environment.
const (
	TraitGPU          TraitKey = "gpu"
	TraitPowerLimit   TraitKey = "power_limit_w"
	TraitCPU          TraitKey = "cpu"
	TraitRAM          TraitKey = "ram"
	TraitDriver       TraitKey = "driver"
	TraitCUDA         TraitKey = "cuda"
	TraitOS           TraitKey = "os"
	TraitRuntime      TraitKey = "runtime"
	TraitVersion      TraitKey = "version"
	TraitModel        TraitKey = "model"
	TraitQuantisation TraitKey = "quantisation"
	TraitContext      TraitKey = "context_length"
	TraitBatchLimit   TraitKey = "batch_limit"
	// TraitKVTokens is what the KV cache holds, and TraitTokenBudget the most that one step takes.
	TraitKVTokens       TraitKey = "kv_tokens"
	TraitTokenBudget    TraitKey = "token_budget"
	TraitSpeculative    TraitKey = "speculative"
	TraitTensorParallel TraitKey = "tensor_parallel"
	TraitFingerprint    TraitKey = "fingerprint"
	// TraitAddress lets a command that is given a URL find the upstream's name.
	TraitAddress TraitKey = "address"
)

// What the speed of one request is limited by. A GB is 10⁹ bytes.
const (
	// TraitBandwidth is that of one GPU's memory, in GB/s.
	TraitBandwidth TraitKey = "memory_bandwidth_gb_s"
	// TraitWeights is their size as served, in GB, and TraitActiveShare how much of that a token reads.
	TraitWeights     TraitKey = "weights_gb"
	TraitActiveShare TraitKey = "active_share"
	// TraitExperts is "some" for a mixture of experts, whether or not its active share is known.
	TraitExperts TraitKey = "experts"
	// TraitWeightsOnCPU is how many of them are not on a GPU.
	TraitWeightsOnCPU TraitKey = "weights_on_cpu"
)

// The values of [TraitWeightsOnCPU].
const (
	NoneOnCPU = "none"
	SomeOnCPU = "some"
	AllOnCPU  = "all"
)

// An Origin says where a trait came from.
type Origin string

// The origins. What was configured beats what was probed.
const (
	Probed     Origin = "probed"
	Configured Origin = "configured"
)

// Traits are the values of some keys.
type Traits map[TraitKey]string

// List dates the traits, for storing.
func (t Traits) List(at time.Time, upstream, model string, origin Origin) []Trait {
	list := make([]Trait, 0, len(t))
	for key, value := range t {
		list = append(list, Trait{
			At:       at,
			Upstream: upstream,
			Model:    model,
			Key:      key,
			Value:    Name(value),
			Origin:   origin,
		})
	}
	return list
}

// Fields lists t's columns.
func (t *Trait) Fields() []Field {
	return []Field{
		{Name: "at", Time: &t.At},
		{Name: "upstream", Text: &t.Upstream},
		{Name: "model", Text: &t.Model},
		{Name: "key", Text: (*string)(&t.Key)},
		{Name: "value", Text: &t.Value},
		{Name: "origin", Text: (*string)(&t.Origin)},
	}
}

// ModelName is the name that a model is filed under. Ollama calls one model both
// "qwen3" and "qwen3:latest".
func ModelName(name string) string { return strings.TrimSuffix(name, ":latest") }

// A Served is one model on one upstream.
type Served struct{ Upstream, Model string }

// OnHost tells apart upstreams of one name on several hosts.
func OnHost(upstream, host string) string { return upstream + "@" + host }

// SameUpstream reports whether a name in the settings means this upstream, on
// whichever host.
func SameUpstream(configured, upstream string) bool {
	return upstream == configured || strings.HasPrefix(upstream, OnHost(configured, ""))
}
