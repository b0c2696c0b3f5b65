package probe

import (
	"testing"

	"tacho/store/record"
)

func TestWhatPagesTellOfCacheAndWeights(t *testing.T) {
	const rank = `{"memory_usage":{"weight":10,"token_capacity":1000}}`
	const llamaList = `{"data":[{"id":"base","owned_by":"llamacpp","meta":{"size":18556000000}}]}`
	for name, c := range map[string]struct {
		pages map[string]string
		want  record.Traits
	}{
		"SGLang's ranks": {
			pages: map[string]string{
				"/v1/models": sglangList,
				"/server_info": `{"dp_size":2,"tp_size":4,"device":"cuda","chunked_prefill_size":4096,
					"max_total_num_tokens":1000,"internal_states":[` + rank + `,` + rank + `]}`,
			},
			want: record.Traits{
				"kv_tokens": "2000", "token_budget": "4096", "weights_gb": "42.95", "weights_on_cpu": "none",
			},
		},
		"an older SGLang that offloads, and chunks nothing": {
			pages: map[string]string{
				"/v1/models": sglangList,
				"/server_info": `{"dp_size":3,"max_total_num_tokens":1000,"chunked_prefill_size":-1,
					"max_prefill_tokens":16384,"cpu_offload_gb":4,"model_path":"Qwen/Qwen3-30B-A3B"}`,
			},
			want: record.Traits{
				"kv_tokens": "3000", "token_budget": "16384", "weights_gb": "", "weights_on_cpu": "some",
				"experts": "some",
			},
		},
		"SGLang on a CPU": {
			pages: map[string]string{
				"/v1/models":   sglangList,
				"/server_info": `{"device":"cpu","internal_states":[` + rank + `]}`,
			},
			want: record.Traits{"weights_gb": "", "weights_on_cpu": "all"},
		},
		"vLLM in development mode": {
			pages: map[string]string{
				"/v1/models":   vllmList,
				"/server_info": `{"vllm_config":{"scheduler_config":{"max_num_batched_tokens":8192}}}`,
			},
			want: record.Traits{"token_budget": "8192", "experts": ""},
		},
		"llama.cpp with one slot": {
			pages: map[string]string{
				"/v1/models": llamaList,
				"/props":     `{"total_slots":1,"default_generation_settings":{"n_ctx":512}}`,
			},
			want: record.Traits{"kv_tokens": "512", "weights_gb": "18.56"},
		},
		"llama.cpp with slots that may share": {
			pages: map[string]string{
				"/v1/models": llamaList,
				"/props":     `{"total_slots":4,"default_generation_settings":{"n_ctx":512}}`,
			},
			want: record.Traits{"kv_tokens": ""},
		},
		"Ollama, partly on the CPU": {
			pages: ollamaMixture(),
			want: record.Traits{
				"weights_gb": "13", "weights_on_cpu": "some", "experts": "some", "active_share": "0.25",
			},
		},
	} {
		m, _ := identifyPages(t, c.pages).Model("base")
		for key, want := range c.want {
			if got := m.Traits[key]; got != want {
				t.Errorf("%s: %s is %q, want %q", name, key, got, want)
			}
		}
	}
}

// ollamaMixture has 1,600 bits each of embeddings, output and vision, and 14,400 in 9 experts of which 2 are used.
func ollamaMixture() map[string]string {
	return map[string]string{
		"/api/version": `{"version":"1"}`,
		"/api/ps":      `{"models":[{"name":"base","digest":"a","size":100,"size_vram":60}]}`,
		"/api/tags":    `{"models":[{"name":"other","size":1},{"name":"base","size":13000000000}]}`,
		"/api/show": `{"model_info":{"general.architecture":"x","x.expert_count":9,"x.expert_used_count":2},"tensors":[
			{"name":"token_embd.weight","type":"BF16","shape":[10,10]},
			{"name":"output.weight","type":"F32","shape":[5,10]},
			{"name":"v.blk.0.attn_q.weight","type":"F16","shape":[10,10]},
			{"name":"blk.0.ffn_up_exps.weight","type":"Q4_K","shape":[32,100]}]}`,
	}
}

func TestOllamaIsAskedOnceAboutEachFile(t *testing.T) {
	server := &pages{text: ollamaMixture()}
	p, f := startProber(t, serving(t, server))
	server.set("/api/tags", `{"models":[{"name":"base","size":5000000000}]}`)
	p.Await(t.Context())
	if got := f.history("base", record.TraitWeights); got != "13" {
		t.Errorf("with the same digest: %s", got)
	}
	server.set("/api/ps", `{"models":[{"name":"base","digest":"b"}]}`)
	p.Await(t.Context())
	if got := f.history("base", record.TraitWeights); got != "13,5" {
		t.Errorf("with another: %s", got)
	}
}

func TestVLLMsCacheIsThatOfAllEngines(t *testing.T) {
	for labels, want := range map[string]string{
		`block_size="16",num_gpu_blocks="200",kv_cache_size_tokens="900"`:   "1800",
		`block_size="16",num_gpu_blocks="200"`:                              "3200",
		`block_size="16",num_gpu_blocks="None",kv_cache_size_tokens="None"`: "",
	} {
		page := "vllm:num_requests_running 0\n" +
			`vllm:cache_config_info{engine="0",` + labels + "} 1\n" +
			`vllm:cache_config_info{engine="1",` + labels + "} 1\n"
		_, f := startProber(t, serving(t, &pages{text: map[string]string{"/v1/models": vllmList, "/metrics": page}}))
		if got := f.history("base", record.TraitKVTokens); got != want {
			t.Errorf("%s gave %q, want %q", labels, got, want)
		}
	}
}
