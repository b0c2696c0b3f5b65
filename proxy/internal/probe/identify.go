package probe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// Identify asks a server what it is. It reads only pages that load no model and
// keep none loaded, and keeps only the fields named here: SGLang's page also has
// its key. A configured runtime is believed.
func Identify(ctx context.Context, c Client, configured record.Runtime) *Server {
	return (&survey{Client: c}).identify(ctx, route{}, configured)
}

func (s *survey) identify(ctx context.Context, via route, configured record.Runtime) *Server {
	found := &Server{Models: map[string]Model{}, names: map[string]string{}}
	listed := list(s.get(ctx, via.to("/v1/models")).Get("data"))
	found.listFailed = s.failed
	owners := map[string]record.Runtime{"vllm": record.VLLM, "sglang": record.SGLang, "llamacpp": record.LlamaCpp}
	for _, m := range listed {
		owner := m.Get("owned_by").Str
		found.Offered = append(found.Offered, storedName(m.Get("id").Str))
		found.Runtime = cmp.Or(found.Runtime, owners[owner])
		found.Swap = found.Swap || owner == "llama-swap"
	}
	found.Runtime = cmp.Or(configured, found.Runtime)
	switch {
	case errors.Is(s.err, ErrRefused):
		s.withoutKey(ctx, via, found)
	case found.Swap:
		s.swap(ctx, found, listed)
	case found.Runtime == record.VLLM:
		s.vllm(ctx, via, found, listed)
	case found.Runtime == record.SGLang:
		s.sglang(ctx, via, found, listed)
	case found.Runtime == record.LlamaCpp:
		s.llamaCpp(ctx, via, found, listed)
	default:
		// This comes last because SGLang and llama.cpp imitate Ollama's routes.
		s.ollama(ctx, via, found)
	}
	found.Version = record.Name(found.Version)
	found.Err = s.err
	return found
}

func list(array gjson.Result) []gjson.Result {
	if !array.IsArray() {
		return nil
	}
	all := array.Array()
	return all[:min(len(all), maxModels)]
}

// withoutKey reads what vLLM and SGLang leave open when they want a key.
func (s *survey) withoutKey(ctx context.Context, via route, found *Server) {
	metrics, err := s.Scrape(ctx, via.to("/metrics"))
	if errors.Is(err, ErrUnreachable) {
		s.err = err
		return
	}
	runtime, name := metrics.engine()
	runtime = cmp.Or(found.Runtime, runtime)
	if runtime == record.SGLang {
		found.Runtime = runtime
		found.echoes = true
		traits := record.Traits{record.TraitKVTokens: spell(metrics.sum("sglang_max_total_num_tokens").V)}
		if window := metrics.highest("sglang_context_len"); window.V >= 1 {
			traits[record.TraitContext] = spell(int64(min(window.V, record.MaxCount)))
		}
		found.addSole(Model{Name: name, Traits: traits, route: via, locked: true}, nil)
		return
	}
	if runtime != "" && runtime != record.VLLM {
		return
	}
	version := s.get(ctx, via.to("/version")).Get("version").Str
	if version == "" && runtime == "" {
		return
	}
	window := positive(s.post(ctx, via.to("/tokenize"), []byte(`{"prompt":"."}`)).Get("max_model_len"))
	// Many programs have a /version. With its metrics off, this field tells vLLM from them.
	if window == "" && runtime == "" {
		return
	}
	found.Runtime = record.VLLM
	found.Version = version
	found.echoes = true // the names of its adapters, which are on the closed page
	traits := s.vllmConfig(ctx, via)
	traits[record.TraitContext] = window
	found.addSole(Model{Name: name, Traits: traits, route: via}, nil)
}

// vllm takes the first model listed, whose name is in the replies. The rest are
// its other served names and its LoRA adapters.
func (s *survey) vllm(ctx context.Context, via route, found *Server, listed []gjson.Result) {
	found.Version = s.get(ctx, via.to("/version")).Get("version").Str
	if len(listed) == 0 {
		return
	}
	base := listed[0]
	traits := s.vllmConfig(ctx, via)
	traits[record.TraitQuantisation] = cmp.Or(traits[record.TraitQuantisation], namedQuantisation(base.Get("root").Str))
	traits[record.TraitContext] = positive(base.Get("max_model_len"))
	traits[record.TraitExperts] = expertsIn(base.Get("root").Str)
	found.addSole(Model{Name: base.Get("id").Str, Traits: traits, route: via}, listed)
}

// vllmConfig reads a page that only a server in development mode has.
func (s *survey) vllmConfig(ctx context.Context, via route) record.Traits {
	config := s.get(ctx, via.to("/server_info?config_format=json")).Get("vllm_config")
	if !config.IsObject() {
		return record.Traits{record.TraitBatchLimit: "", record.TraitTokenBudget: ""}
	}
	parallel := config.Get("parallel_config")
	// Each engine has the limit, but some of them may be behind other addresses.
	engines := parallel.Get("data_parallel_size").Int()
	switch {
	case parallel.Get("data_parallel_external_lb").Bool():
		engines = 1
	case parallel.Get("data_parallel_hybrid_lb").Bool():
		engines = parallel.Get("data_parallel_size_local").Int()
	}
	return record.Traits{
		record.TraitQuantisation:   config.Get("model_config.quantization").Str,
		record.TraitBatchLimit:     spell(config.Get("scheduler_config.max_num_seqs").Int() * max(engines, 1)),
		record.TraitTokenBudget:    positive(config.Get("scheduler_config.max_num_batched_tokens")),
		record.TraitSpeculative:    cmp.Or(config.Get("speculative_config.method").Str, noSpeculation),
		record.TraitTensorParallel: positive(parallel.Get("tensor_parallel_size")),
	}
}

func (s *survey) sglang(ctx context.Context, via route, found *Server, listed []gjson.Result) {
	info := s.get(ctx, via.to("/server_info"))
	if !info.IsObject() {
		info = s.get(ctx, via.to("/get_server_info"))
	}
	found.Version = info.Get("version").Str
	if len(listed) == 0 {
		return
	}
	base := listed[0]
	traits := record.Traits{
		record.TraitQuantisation:   cmp.Or(info.Get("quantization").Str, namedQuantisation(info.Get("model_path").Str)),
		record.TraitContext:        positive(base.Get("max_model_len"), info.Get("context_length")),
		record.TraitBatchLimit:     spell(sglangBatchLimit(info)),
		record.TraitTensorParallel: positive(info.Get("tp_size")),
		record.TraitKVTokens:       spell(sglangKVTokens(info)),
		record.TraitTokenBudget:    positive(info.Get("chunked_prefill_size"), info.Get("max_prefill_tokens")),
		record.TraitWeights:        sglangWeights(info),
		record.TraitWeightsOnCPU:   sglangOnCPU(info),
		record.TraitExperts:        expertsIn(info.Get("model_path").Str),
	}
	if method := info.Get("speculative_algorithm"); method.Exists() {
		traits[record.TraitSpeculative] = cmp.Or(method.Str, noSpeculation)
	}
	m := Model{Name: base.Get("id").Str, Traits: traits, route: via}
	if sends := info.Get("stream_response_default_include_usage"); sends.IsBool() {
		m.SendsUsage = record.Some(sends.Bool())
	}
	found.echoes = true
	found.addSole(m, listed)
}

// sglangBatchLimit is that of all data-parallel ranks together. What a rank says
// of itself comes first: it lowers the setting to what its memory holds.
func sglangBatchLimit(info gjson.Result) int64 {
	if total := overRanks(info, "effective_max_running_requests_per_dp"); total > 0 {
		return total
	}
	setting := info.Get("max_running_requests").Int()
	if info.Get("enable_dp_attention").Bool() {
		return setting // its ranks share it out
	}
	return setting * max(info.Get("dp_size").Int(), 1)
}

func (s *survey) llamaCpp(ctx context.Context, via route, found *Server, listed []gjson.Result) {
	props := s.get(ctx, via.to("/props"))
	found.Version = props.Get("build_info").Str
	if len(listed) == 0 {
		return
	}
	// /props needs the key, but the list is open, and only a router's has a status.
	if props.Get("role").Str != "router" && !listed[0].Get("status.value").Exists() {
		found.echoes = true // older builds do
		found.addSole(s.llamaCppModel(via, listed[0], props), listed)
		found.addAliases(listed[0].Get("aliases"), found.sole)
		return
	}
	for _, m := range listed {
		found.addAliases(m.Get("aliases"), m.Get("id").Str)
	}
	for _, m := range listed {
		name := m.Get("id").Str
		found.addName(name, name)
		if m.Get("status.value").Str != "loaded" {
			continue
		}
		child := via.toChild(name)
		props := s.get(ctx, child.to("/props"))
		if props.Exists() || errors.Is(s.err, ErrRefused) {
			found.add(s.llamaCppModel(child, m, props))
		}
	}
}

func (s *survey) llamaCppModel(via route, listed, props gjson.Result) Model {
	name := listed.Get("id").Str
	file := cmp.Or(props.Get("model_path").Str, name)
	return Model{
		Name:   name,
		route:  via,
		asleep: props.Get("is_sleeping").Bool(),
		locked: errors.Is(s.err, ErrRefused),
		Traits: record.Traits{
			record.TraitQuantisation: cmp.Or(props.Get("model_ftype").Str, namedQuantisation(file)),
			// This is one slot's share, which is what a request gets.
			record.TraitContext:    positive(props.Get("default_generation_settings.n_ctx"), listed.Get("meta.n_ctx")),
			record.TraitBatchLimit: positive(props.Get("total_slots")),
			record.TraitKVTokens:   llamaCppKVTokens(props),
			record.TraitWeights:    gigabytes(listed.Get("meta.size").Num),
			record.TraitExperts:    expertsIn(file),
		},
	}
}

func (s *survey) ollama(ctx context.Context, via route, found *Server) {
	version := s.get(ctx, via.to("/api/version")).Get("version").Str
	if version == "" {
		return
	}
	// Chat front ends have /api/version too.
	loaded := s.get(ctx, via.to("/api/ps")).Get("models")
	if !loaded.Exists() {
		return
	}
	found.Runtime = record.Ollama
	found.Version = version
	for _, m := range list(loaded) {
		name := m.Get("name").Str
		digest := m.Get("digest").Str
		digest = digest[:min(len(digest), 12)]
		traits := record.Traits{
			record.TraitQuantisation: m.Get("details.quantization_level").Str,
			record.TraitContext:      positive(m.Get("context_length")),
			record.TraitFingerprint:  digest,
			record.TraitWeightsOnCPU: ollamaOnCPU(m),
		}
		weights := s.ollamaWeights(ctx, via, name, digest)
		maps.Copy(traits, weights)
		found.add(Model{Name: name, route: via, Traits: traits, weights: weights})
		// Ollama takes a name in any case, and echoes it.
		found.addName(strings.ToLower(name), name)
	}
}
