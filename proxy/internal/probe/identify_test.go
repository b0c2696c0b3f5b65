package probe

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"tacho/store/record"
)

const (
	vllmList = `{"data":[{"id":"base","owned_by":"vllm","max_model_len":4096},{"id":"also","owned_by":"vllm"},
		{"id":"lora","owned_by":"vllm","parent":"base"}]}`
	sglangList = `{"data":[{"id":"base","owned_by":"sglang","max_model_len":4096},{"id":"lora","parent":"base"}]}`
	swapList   = `{"data":[
		{"id":"long","owned_by":"llama-swap","meta":{"llamaswap":{"type":"model","aliases":["gpt-4"]}}},
		{"id":"listed","owned_by":"llama-swap","meta":{"llamaswap":{"type":"alias","modelID":"short"}}},
		{"id":"pinned","owned_by":"llama-swap",
			"meta":{"llamaswap":{"type":"selector","strategy":"pin","targets":["gpt-4"]}}},
		{"id":"far/m","owned_by":"llama-swap","meta":{"llamaswap":{"type":"peer"}}},
		{"id":"short","owned_by":"llama-swap","meta":{"llamaswap":{"type":"model"}}}]}`
)

func TestEachNameLeadsToTheLoadedModel(t *testing.T) {
	type exchange struct{ asked, replied, want string }
	for name, c := range map[string]struct {
		pages     map[string]string
		exchanges []exchange
	}{
		"vLLM": {
			pages: map[string]string{"/v1/models": vllmList},
			exchanges: []exchange{
				{"also", "base", "base"}, {"also", "also", "base"}, {"lora", "lora", "base"},
				{"newer", "newer", "newer"}, // it refuses unknown names, so it has been restarted
			},
		},
		"SGLang": {
			pages:     map[string]string{"/v1/models": sglangList},
			exchanges: []exchange{{"any", "any", "base"}, {"base:lora", "base:lora", "base"}, {"", "", "base"}},
		},
		"llama.cpp": {
			pages: map[string]string{
				"/v1/models": `{"data":[{"id":"one","aliases":["one","two"],"owned_by":"llamacpp"}]}`,
			},
			exchanges: []exchange{{"two", "two", "one"}, {"any", "any", "one"}, {"any", "newer", "newer"}},
		},
		"Ollama": {
			pages: map[string]string{
				"/api/version": `{"version":"1"}`, "/api/ps": `{"models":[{"name":"qwen:latest"}]}`,
			},
			exchanges: []exchange{
				{"Qwen", "Qwen", "qwen"}, {"qwen:latest", "qwen:latest", "qwen:latest"}, {"other", "other", "other"},
			},
		},
		"llama-swap": {
			pages: map[string]string{"/v1/models": swapList, "/running": `{"running":[{"model":"hidden"}]}`},
			exchanges: []exchange{
				{"gpt-4", "f.gguf", "long"}, {"listed", "f.gguf", "short"}, {"pinned", "f.gguf", "long"},
				{"hidden", "f.gguf", "hidden"}, {"far/m", "m", "m"},
			},
		},
		"another": {
			pages:     map[string]string{"/v1/models": `{"data":[{"id":"a"}]}`},
			exchanges: []exchange{{"a", "b", "b"}, {"b", "b", "b"}, {"a", "", ""}},
		},
	} {
		found := identifyPages(t, c.pages)
		for _, e := range c.exchanges {
			if got := found.Answering(e.asked, e.replied); got != e.want {
				t.Errorf("%s: %+v gave %q", name, e, got)
			}
		}
	}
}

func TestAnAdapterHasItsModelsTraits(t *testing.T) {
	for _, list := range []string{vllmList, sglangList} {
		found := identifyPages(t, map[string]string{"/v1/models": list})
		m, ok := found.Model("lora")
		if !ok || m.Name != "base" || !m.Window().Is(4096) || len(found.Loaded()) != 1 {
			t.Errorf("found %+v among %v", m, found.Loaded())
		}
	}
}

func TestANewNameAsksForANewLook(t *testing.T) {
	p, _ := startProber(t, serving(t, &pages{text: map[string]string{"/v1/models": sglangList}}))
	p.Used("newer", "")
	if m, sure := p.Server().Model("newer"); sure || m.Name != "base" {
		t.Errorf("before looking: %q, sure: %v", m.Name, sure)
	}
	p.Await(t.Context())
	if m, sure := p.Server().Model("newer"); !sure || m.Name != "base" {
		t.Errorf("after looking: %q, sure: %v", m.Name, sure)
	}
}

func TestTwoEntriesOnOneFileKeepTheirOwnTraits(t *testing.T) {
	text := map[string]string{
		"/v1/models": swapList,
		"/running":   `{"running":[{"model":"long","state":"ready"},{"model":"short","state":"ready"}]}`,
	}
	for entry, window := range map[string]string{"long": "8192", "short": "512"} {
		text["/upstream/"+entry+"/v1/models"] = `{"data":[{"id":"f.gguf","owned_by":"llamacpp"}]}`
		text["/upstream/"+entry+"/props"] = `{"default_generation_settings":{"n_ctx":` + window + `}}`
	}
	c := serving(t, &pages{text: text})
	p, f := startProber(t, c)
	p.Used("gpt-4", "")
	p.Used("listed", "")
	waitUntil(t, "both entries", func() bool { return len(p.Server().Models) == 2 })
	p.Await(t.Context())
	long := f.history("long", record.TraitContext)
	short := f.history("short", record.TraitContext)
	if long != "8192" || short != "512" || f.history("long", record.TraitModel) != "f.gguf" {
		t.Errorf("the windows were %s and %s, in %v", long, short, f.traits)
	}
	if got := p.Server().Answering("unlisted", "f.gguf"); got != "unlisted" {
		t.Errorf("a third entry on the file was taken for %s", got)
	}
	if m, ok := BehindSwap(t.Context(), c, "gpt-4"); !ok || m.Name != "long" {
		t.Errorf("an alias led to %+v", m)
	}
}

func TestAnOlderSwapsAliasIsKnownByItsReply(t *testing.T) {
	p, _ := startProber(t, serving(t, &pages{text: map[string]string{
		"/v1/models":                `{"data":[{"id":"entry","owned_by":"llama-swap"}]}`,
		"/running":                  `{"running":[{"model":"entry","state":"ready"}]}`,
		"/upstream/entry/v1/models": `{"data":[{"id":"f.gguf","owned_by":"llamacpp"}]}`,
	}}))
	p.Used("entry", "")
	waitUntil(t, "the entry", func() bool { return len(p.Server().Models) == 1 })
	if got := p.Server().Answering("alias", "f.gguf"); got != "entry" {
		t.Errorf("the alias led to %s", got)
	}
}

func TestWhatIsOpenWithoutTheKey(t *testing.T) {
	const tokens = `{"count":2,"max_model_len":4096,"tokens":[1,2]}`
	for name, c := range map[string]struct {
		open          map[string]string
		server, model string
		tokenizes     bool
	}{
		"vLLM": {
			open: map[string]string{
				"/version":  `{"version":"9"}`,
				"/tokenize": tokens,
				"/metrics":  "vllm:num_requests_running{engine=\"0\",model_name=\"base\"} 0\n",
			},
			server: "vllm 9", model: "base", tokenizes: true,
		},
		"vLLM without metrics": {
			open:   map[string]string{"/version": `{"version":"9"}`, "/tokenize": tokens},
			server: "vllm 9", tokenizes: true,
		},
		"SGLang": {
			open:   map[string]string{"/metrics": "sglang:context_len{model_name=\"base\",tp_rank=\"0\"} 4096\n"},
			server: "sglang", model: "base",
		},
		"llama.cpp": {
			open: map[string]string{
				"/v1/models": `{"data":[{"id":"base","owned_by":"llamacpp","meta":{"n_ctx":4096}}]}`,
			},
			server: "llama.cpp", model: "base",
		},
	} {
		p, _ := startProber(t, serving(t, &pages{text: c.open, closed: http.StatusUnauthorized}))
		found := p.Server()
		m, _ := found.Model("base")
		if found.String() != c.server || m.Name != c.model || !m.Window().Is(4096) || p.CanTokenize(m) != c.tokenizes {
			t.Errorf("%s: found %s with %+v", name, found, m)
		}
		if c.tokenizes && !p.Tokenize(t.Context(), m, []byte("a b")).Is(2) {
			t.Errorf("%s: its tokenizer was not used", name)
		}
		if !errors.Is(found.Err, ErrRefused) || !strings.Contains(found.Err.Error(), "would add") {
			t.Errorf("%s: %v", name, found.Err)
		}
	}
}

func TestAClosedGatewayIsNotTakenForVLLM(t *testing.T) {
	open := map[string]string{"/version": `{"version":"9"}`, "/metrics": "vllm:num_requests_running{server=\"a\"} 0\n"}
	found := Identify(t.Context(), serving(t, &pages{text: open, closed: http.StatusUnauthorized}), "")
	if found.Runtime != "" || !errors.Is(found.Err, ErrRefused) {
		t.Errorf("found %+v", found)
	}
}

func TestTheBatchLimitIsThatOfAllRanks(t *testing.T) {
	const rank = `{"effective_max_running_requests_per_dp":8}`
	const engines = `{"vllm_config":{"scheduler_config":{"max_num_seqs":8},"parallel_config":{"data_parallel_size":4`
	for _, c := range []struct{ list, info, want string }{
		{sglangList, `{"max_running_requests":8,"dp_size":2,"internal_states":[` + rank + `,` + rank + `]}`, "16"},
		{sglangList, `{"max_running_requests":64,"dp_size":1,"internal_states":[` + rank + `]}`, "8"},
		{sglangList, `{"max_running_requests":null,"dp_size":4,"internal_states":[` + rank + `]}`, "32"},
		{sglangList, `{"max_running_requests":8,"dp_size":4}`, "32"},
		{sglangList, `{"max_running_requests":8,"dp_size":4,"enable_dp_attention":true}`, "8"},
		{sglangList, `{"max_running_requests":null}`, ""},
		{vllmList, engines + `}}}`, "32"},
		{vllmList, engines + `,"data_parallel_external_lb":true}}}`, "8"},
		{vllmList, engines + `,"data_parallel_hybrid_lb":true,"data_parallel_size_local":2}}}`, "16"},
	} {
		m, _ := identifyPages(t, map[string]string{"/v1/models": c.list, "/server_info": c.info}).Model("base")
		if got := m.Traits[record.TraitBatchLimit]; got != c.want {
			t.Errorf("%s gave %q, want %q", c.info, got, c.want)
		}
	}
}

func TestTensorParallelismInAFingerprint(t *testing.T) {
	const info = `{"vllm_config":{"parallel_config":{"tensor_parallel_size":4}}}`
	for _, c := range []struct{ fingerprint, info, want string }{
		{"vllm-0.33.0-tp2-dp4-1a2b3c4d", "", "2"},
		{"vllm-0.33.0-dp4-1a2b3c4d", "", "1"},
		{"vllm-0.33.0-1a2b3c4d", "", ""},
		{"vllm-0.33.0-1a2b3c4d", info, "4"},
		{"our-tp8-cluster", "", ""},
	} {
		found := identifyPages(t, map[string]string{"/v1/models": vllmList, "/server_info": c.info})
		f := findings{traits: found.Traits("", func(string) string { return c.fingerprint })}
		if got := f.history("base", record.TraitTensorParallel); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestSGLangSaysWhetherItSendsUsageUnasked(t *testing.T) {
	for info, want := range map[string]record.Opt[bool]{
		`{"stream_response_default_include_usage":true}`:  record.Some(true),
		`{"stream_response_default_include_usage":false}`: record.Some(false),
		`{}`: {},
	} {
		m, _ := identifyPages(t, map[string]string{"/v1/models": sglangList, "/server_info": info}).Model("base")
		if m.SendsUsage != want {
			t.Errorf("%s gave %+v", info, m.SendsUsage)
		}
	}
}
