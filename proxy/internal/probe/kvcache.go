package probe

import (
	"strconv"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// vllmKVTokens is what the caches of all engines hold, or empty.
func (m Metrics) vllmKVTokens() string {
	engines := map[string]int64{}
	var inBlocks int64
	for _, s := range m.find("vllm_cache_config_info") {
		engines[s.Labels["engine"]] = s.count("kv_cache_size_tokens")
		// Older releases give only blocks, and each engine's series has those of all.
		inBlocks = max(inBlocks, s.count("num_gpu_blocks")*s.count("block_size"))
	}
	var tokens int64
	for _, held := range engines {
		tokens += held
	}
	if tokens == 0 {
		return spell(inBlocks)
	}
	return spell(tokens)
}

// count reads a label, which is "None" for what is not set. It is 0 then.
func (s Series) count(label string) int64 {
	n, err := strconv.ParseInt(s.Labels[label], 10, 64)
	if err != nil || n < 0 || n > record.MaxCount {
		return 0
	}
	return n
}

// sglangKVTokens is what the caches of all data-parallel ranks hold.
func sglangKVTokens(info gjson.Result) int64 {
	if total := overRanks(info, "memory_usage.token_capacity"); total > 0 {
		return total
	}
	return info.Get("max_total_num_tokens").Int() * max(info.Get("dp_size").Int(), 1)
}

// overRanks adds up a figure of SGLang's data-parallel ranks. Those that are not listed count as the mean.
func overRanks(info gjson.Result, path string) int64 {
	var total, ranks int64
	for _, figure := range info.Get("internal_states.#." + path).Array() {
		total += figure.Int()
		ranks++
	}
	return total * max(info.Get("dp_size").Int(), ranks) / max(ranks, 1)
}

// llamaCppKVTokens is known only with one slot. Its pages are the same whether several slots share
// the window that they show or each have their own, and only a shared one ever holds a request up.
func llamaCppKVTokens(props gjson.Result) string {
	if props.Get("total_slots").Int() != 1 {
		return ""
	}
	return positive(props.Get("default_generation_settings.n_ctx"))
}
