package probe

import (
	"fmt"
	"strings"
	"testing"

	"tacho/store/record"
)

// sampleBetween returns what a prober stores when the metrics change from before to after.
func sampleBetween(t *testing.T, before, after string) record.ServerSample {
	t.Helper()
	const running = "vllm:generation_tokens_total 0\n"
	server := &pages{text: map[string]string{"/v1/models": vllmList, "/metrics": running + before}}
	p, f := startProber(t, serving(t, server))
	server.set("/metrics", running+after)
	p.Stop()
	if len(f.samples) != 1 {
		t.Fatalf("%d samples", len(f.samples))
	}
	return f.samples[0]
}

func TestPromptCounters(t *testing.T) {
	vllm := func(prompt, queries, hits int) string {
		const page = "vllm:prompt_tokens_total %d\nvllm:prefix_cache_queries_total %d\n" +
			"vllm:prefix_cache_hits_total %d\n"
		return fmt.Sprintf(page, prompt, queries, hits)
	}
	some := record.Some[int64]
	unknown := record.Opt[int64]{}
	for name, c := range map[string]struct {
		before, after  string
		prompt, cached record.Opt[int64]
	}{
		"vLLM": {
			before: vllm(10, 10, 0) + "vllm:prompt_tokens_cached_total 0\n",
			after:  vllm(110, 900, 800) + "vllm:prompt_tokens_cached_total 30\n",
			prompt: some(100), cached: some(30),
		},
		"older vLLM, with preempted requests": {
			before: vllm(10, 10, 0), after: vllm(110, 410, 300), prompt: some(100), cached: some(75),
		},
		"older vLLM, with the cache off": {
			before: vllm(0, 0, 0), after: vllm(9, 0, 0), prompt: some(9), cached: some(0),
		},
		"older vLLM, queried earlier": {
			before: vllm(0, 9, 5), after: vllm(9, 9, 5), prompt: some(9), cached: unknown,
		},
		"older vLLM, restarted": {
			before: vllm(99, 99, 9), after: vllm(8, 8, 4), prompt: some(8), cached: some(4),
		},
		"SGLang's first requests": {
			after: `sglang:prompt_tokens_total{is_streaming="true",priority="1"} 60
sglang:prompt_tokens_total{is_streaming="false",priority="1"} 40
sglang:cached_tokens_total{cache_source="device"} 20
sglang:cached_tokens_total{cache_source="host"} 20
`,
			prompt: some(100), cached: some(40),
		},
		"SGLang before any hit": {
			before: "sglang:prompt_tokens_total 5\n", after: "sglang:prompt_tokens_total 9\n",
			prompt: some(4), cached: some(0),
		},
		"llama.cpp": {
			before: "llamacpp:prompt_tokens_total 5\nllamacpp:prompt_tokens_cached_total 0\n",
			after:  "llamacpp:prompt_tokens_total 15\nllamacpp:prompt_tokens_cached_total 90\n",
			prompt: some(100), cached: some(90),
		},
		"older llama.cpp": {before: "llamacpp:prompt_tokens_total 5\n", after: "llamacpp:prompt_tokens_total 15\n"},
	} {
		if s := sampleBetween(t, c.before, c.after); s.Prompt != c.prompt || s.PromptCached != c.cached {
			t.Errorf("%s: %+v of %+v were cached, want %+v of %+v", name, s.PromptCached, s.Prompt, c.cached, c.prompt)
		}
	}
}

func TestEachReplicaCountsOnce(t *testing.T) {
	for name, series := range map[string][]string{
		"data parallel": {`{dp_rank="0",tp_rank="0"} 3`, `{dp_rank="1",tp_rank="0"} 4`},
		"DP attention":  {`{dp_rank="0",tp_rank="0"} 3`, `{dp_rank="1",tp_rank="2",moe_ep_rank="2"} 4`},
		"all schedulers": {
			`{dp_rank="0",tp_rank="0"} 3`, `{dp_rank="0",tp_rank="1"} 3`,
			`{dp_rank="1",tp_rank="2"} 4`, `{dp_rank="1",tp_rank="3"} 4`,
		},
		"pipeline":   {`{tp_rank="0",pp_rank="0"} 7`, `{tp_rank="0",pp_rank="1"} 7`},
		"priorities": {`{tp_rank="0",priority=""} 7`, `{tp_rank="0",priority="0"} 5`, `{tp_rank="0",priority="1"} 2`},
	} {
		const metric = "sglang:num_running_reqs"
		page := metric + strings.Join(series, "\n"+metric) + "\n"
		if s := sampleBetween(t, page, page); !s.Running.Is(7) {
			t.Errorf("%s: %+v running, want 7", name, s.Running)
		}
	}
}
