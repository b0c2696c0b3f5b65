package probe

import (
	"context"
	"math"
	"time"

	"tacho/store/record"
)

// totals are one reading of a server's metrics. Its counters run from its start.
type totals struct {
	record.ServerSample
	// queries and hits are those of the prefix cache of a vLLM that does not count
	// cached prompt tokens. A request that waits or is preempted adds to them
	// again, so only their ratio means anything.
	queries, hits record.Opt[int64]
	// kvTokens is a vLLM's trait, which no other page of it has.
	kvTokens string
}

// Totals reads the metrics of the model's server. That wakes a sleeping llama.cpp.
func (c Client) Totals(ctx context.Context, m Model) (record.ServerSample, error) {
	t, err := c.totals(ctx, m)
	return t.ServerSample, err
}

func (c Client) totals(ctx context.Context, m Model) (totals, error) {
	metrics, err := c.Scrape(ctx, m.route.to("/metrics"))
	t := metrics.totals(time.Now())
	if err == nil && !t.Running.Known && !t.Generated.Known {
		err = errAbsent
	}
	return t, err
}

func (m Metrics) totals(at time.Time) totals {
	var t totals
	t.To = at
	t.kvTokens = m.vllmKVTokens()
	t.Running = m.sum("vllm_num_requests_running", "sglang_num_running_reqs", "llamacpp_requests_processing")
	t.Waiting = m.sum("vllm_num_requests_waiting", "sglang_num_queue_reqs", "llamacpp_requests_deferred")
	t.KVUse = m.highestShare("vllm_kv_cache_usage_perc", "vllm_gpu_cache_usage_perc", "sglang_token_usage",
		"llamacpp_kv_cache_usage_ratio")
	t.Generated = m.sum("vllm_generation_tokens_total", "sglang_generation_tokens_total",
		"llamacpp_tokens_predicted_total")
	t.Preempted = m.sum("vllm_num_preemptions_total", "sglang_num_retracted_requests_total")
	t.Drafted = m.sum("vllm_spec_decode_num_draft_tokens_total", "llamacpp_spec_decode_num_draft_tokens_total")
	t.DraftAccepted = m.sum("vllm_spec_decode_num_accepted_tokens_total",
		"llamacpp_spec_decode_num_accepted_tokens_total")
	t.DraftAcceptance = m.highestShare("sglang_spec_accept_rate")
	t.Prompt, t.PromptCached = m.prompts()
	if !t.PromptCached.Known {
		t.queries = m.sum("vllm_prefix_cache_queries_total", "vllm_gpu_prefix_cache_queries_total")
		t.hits = m.sum("vllm_prefix_cache_hits_total", "vllm_gpu_prefix_cache_hits_total")
	}
	return t
}

// prompts returns all prompt tokens, and those of them that came from the cache.
func (m Metrics) prompts() (all, cached record.Opt[int64]) {
	all = m.sum("sglang_prompt_tokens_total")
	if all.Known {
		// This series appears with the first hit.
		return all, record.Some(m.sum("sglang_cached_tokens_total").V)
	}
	// llama.cpp's total leaves out the cached tokens, which older builds do not count.
	computed := m.sum("llamacpp_prompt_tokens_total")
	cached = m.sum("llamacpp_prompt_tokens_cached_total")
	if cached.Known && computed.Known {
		return record.Some(computed.V + cached.V), cached
	}
	return m.sum("vllm_prompt_tokens_total"), m.sum("vllm_prompt_tokens_cached_total")
}

func (t *totals) counters() []*record.Opt[int64] {
	return []*record.Opt[int64]{
		&t.Generated, &t.Preempted, &t.Drafted, &t.DraftAccepted, &t.Prompt, &t.PromptCached, &t.queries, &t.hits,
	}
}

// since returns the growth since earlier totals. If a counter fell, the server
// restarted, and all that it has counted is new. So is all of a counter that was
// not there before: SGLang shows each only once it has grown.
func (t *totals) since(before totals) (sample record.ServerSample, restarted bool) {
	grown := *t
	was := before.counters()
	for i, c := range t.counters() {
		restarted = restarted || c.Known && c.V < was[i].V
	}
	for i, c := range grown.counters() {
		if c.Known && !restarted {
			c.V -= was[i].V
		}
	}
	grown.From = before.To
	if !grown.Prompt.Known || !t.queries.Known || !t.hits.Known {
		return grown.ServerSample, restarted
	}
	switch {
	case grown.queries.V > 0:
		share := min(float64(grown.hits.V)/float64(grown.queries.V), 1)
		grown.PromptCached = record.Some(int64(math.Round(share * float64(grown.Prompt.V))))
	case grown.Prompt.V == 0 || t.queries.V == 0:
		// No prompt came, or the cache is off.
		grown.PromptCached = record.Some[int64](0)
	}
	return grown.ServerSample, restarted
}
