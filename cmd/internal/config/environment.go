package config

import (
	"maps"
	"slices"
	"strconv"

	"tacho/store/record"
)

// Traits returns what the settings say about the upstream's environment, by
// model; "" is the whole upstream. What is not set is there too, empty.
func (u *Upstream) Traits() map[string]record.Traits {
	whole := u.traits()
	whole[record.TraitRuntime] = u.Runtime
	whole[record.TraitVersion] = u.Version
	maps.Copy(whole, record.Traits{
		record.TraitGPU:        u.GPU,
		record.TraitPowerLimit: number(u.PowerLimitW),
		record.TraitCPU:        u.CPU,
		record.TraitRAM:        u.RAM,
		record.TraitDriver:     u.Driver,
		record.TraitCUDA:       u.CUDA,
		record.TraitOS:         u.OS,
	})
	traits := map[string]record.Traits{"": whole}
	for _, m := range u.Models {
		traits[record.ModelName(m.Name)] = m.traits()
	}
	return traits
}

// Windows returns the configured context windows, keyed like Traits.
func (u *Upstream) Windows() map[string]int64 {
	windows := map[string]int64{"": u.ContextLength}
	for _, m := range u.Models {
		windows[record.ModelName(m.Name)] = m.ContextLength
	}
	return windows
}

// Hardware says where an upstream's GPUs are, and describes what cannot be probed.
type Hardware struct {
	GPUs        []string `key:"gpus"`
	DCGM        URL      `key:"dcgm_url"`
	LaunchPrice float64  `key:"launch_price"`
	MonthlyCost float64  `key:"monthly_cost"`

	GPU         string  `key:"gpu"`
	PowerLimitW float64 `key:"power_limit_w"`
	CPU         string  `key:"cpu"`
	RAM         string  `key:"ram"`
	Driver      string  `key:"driver"`
	CUDA        string  `key:"cuda"`
	OS          string  `key:"os"`
}

// Address is the upstream's URL without its password.
func (u *Upstream) Address() string { return u.URL.Scheme + "://" + u.URL.Host + u.URL.Path }

// OnThisMachine reports whether the upstream is taken to share tacho's CPU and RAM.
func (u *Upstream) OnThisMachine() bool {
	local := u.URL.URL != nil && (isLoopback(u.URL.Hostname()) || u.URL.Hostname() == "0.0.0.0")
	return u.DCGM.URL == nil && (len(u.GPUs) > 0 || local)
}

// UsesLocalGPUs reports whether this machine's driver is asked about u. Unless
// its GPUs are named, that is assumed only for the one upstream on this machine.
func (c *Config) UsesLocalGPUs(u *Upstream) bool {
	rival := func(other Upstream) bool { return other.Name != u.Name && other.GPU != "none" && other.OnThisMachine() }
	return u.OnThisMachine() && u.GPU != "none" && (len(u.GPUs) > 0 || !slices.ContainsFunc(c.Upstreams, rival))
}

// Serving is how a model is served. It beats what the server says, and can be
// set for an upstream and for each of its models.
type Serving struct {
	Quantisation   string `key:"quantisation"`
	ContextLength  int64  `key:"context_length"`
	BatchLimit     int64  `key:"batch_limit"`
	KVTokens       int64  `key:"kv_tokens"`
	TokenBudget    int64  `key:"token_budget"`
	Speculative    string `key:"speculative"`
	TensorParallel int64  `key:"tensor_parallel"`

	// Bandwidth is here because one model may run on the CPU and another on a GPU.
	Bandwidth    float64 `key:"memory_bandwidth_gb_s"`
	WeightsGB    float64 `key:"weights_gb"`
	ActiveShare  Share   `key:"active_share"`
	WeightsOnCPU string  `key:"weights_on_cpu" oneof:"none, some, all"`
}

func (s *Serving) traits() record.Traits {
	return record.Traits{
		record.TraitQuantisation:   s.Quantisation,
		record.TraitSpeculative:    s.Speculative,
		record.TraitContext:        number(s.ContextLength),
		record.TraitBatchLimit:     number(s.BatchLimit),
		record.TraitKVTokens:       number(s.KVTokens),
		record.TraitTokenBudget:    number(s.TokenBudget),
		record.TraitTensorParallel: number(s.TensorParallel),
		record.TraitBandwidth:      number(s.Bandwidth),
		record.TraitWeights:        number(s.WeightsGB),
		record.TraitActiveShare:    number(float64(s.ActiveShare)),
		record.TraitWeightsOnCPU:   s.WeightsOnCPU,
	}
}

// number spells a setting for which 0 means unset.
func number[T int64 | float64](n T) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(n), 'f', -1, 64)
}
