package probe

import (
	"cmp"
	"context"
	"net/url"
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
	found := &Server{Models: map[string]Model{}}
	listed := list(s.get(ctx, via.to("/v1/models")).Get("data"))
	owners := map[string]record.Runtime{"vllm": record.VLLM, "sglang": record.SGLang, "llamacpp": record.LlamaCpp}
	for _, m := range listed {
		found.Offered = append(found.Offered, record.ModelName(record.Name(m.Get("id").Str)))
		found.Runtime = cmp.Or(found.Runtime, owners[m.Get("owned_by").Str])
		found.Swap = found.Swap || m.Get("owned_by").Str == "llama-swap"
	}
	switch found.Runtime = cmp.Or(configured, found.Runtime); {
	case found.Swap:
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
	found.Version, found.Err = record.Name(found.Version), s.err
	return found
}

func list(array gjson.Result) []gjson.Result {
	if !array.IsArray() {
		return nil
	}
	all := array.Array()
	return all[:min(len(all), maxModels)]
}

// addListed adds models that share one engine, such as aliases and LoRA adapters.
func (s *Server) addListed(via route, listed []gjson.Result, traits func(listed gjson.Result) record.Traits) {
	s.single = true
	for _, m := range listed {
		s.add(m.Get("id").Str, Model{Name: m.Get("id").Str, Runtime: s.Runtime, Traits: traits(m), route: via})
	}
}

func (s *survey) vllm(ctx context.Context, via route, found *Server, listed []gjson.Result) {
	found.Version = s.get(ctx, via.to("/version")).Get("version").Str
	// Only a server in development mode has this page.
	config := s.get(ctx, via.to("/server_info?config_format=json")).Get("vllm_config")
	found.addListed(via, listed, func(m gjson.Result) record.Traits {
		t := record.Traits{
			record.TraitQuantisation: cmp.Or(config.Get("model_config.quantization").Str, namedQuantisation(m.Get("root").Str)),
			record.TraitContext:      positive(m.Get("max_model_len"), listed[0].Get("max_model_len")),
			record.TraitBatchLimit:   positive(config.Get("scheduler_config.max_num_seqs")),
		}
		if config.IsObject() {
			t[record.TraitSpeculative] = cmp.Or(config.Get("speculative_config.method").Str, "none")
			t[record.TraitTensorParallel] = positive(config.Get("parallel_config.tensor_parallel_size"))
		}
		return t
	})
}

func (s *survey) sglang(ctx context.Context, via route, found *Server, listed []gjson.Result) {
	info := s.get(ctx, via.to("/server_info"))
	if !info.IsObject() {
		info = s.get(ctx, via.to("/get_server_info"))
	}
	found.Version = info.Get("version").Str
	found.addListed(via, listed, func(m gjson.Result) record.Traits {
		t := record.Traits{
			record.TraitQuantisation: cmp.Or(info.Get("quantization").Str, namedQuantisation(info.Get("model_path").Str)),
			record.TraitContext:      positive(m.Get("max_model_len"), info.Get("context_length")),
			record.TraitBatchLimit: positive(info.Get("max_running_requests"),
				info.Get("internal_states.0.effective_max_running_requests_per_dp")),
			record.TraitTensorParallel: positive(info.Get("tp_size")),
		}
		if method := info.Get("speculative_algorithm"); method.Exists() {
			t[record.TraitSpeculative] = cmp.Or(method.Str, "none")
		}
		return t
	})
}

func (s *survey) llamaCpp(ctx context.Context, via route, found *Server, listed []gjson.Result) {
	props := s.get(ctx, via.to("/props"))
	found.Version, found.single = props.Get("build_info").Str, props.Get("role").Str != "router"
	for _, m := range listed {
		name := m.Get("id").Str
		if !found.single {
			if m.Get("status.value").Str != "loaded" {
				continue
			}
			via.query = url.Values{"model": {name}, "autoload": {"false"}}.Encode()
			if props = s.get(ctx, via.to("/props")); !props.Exists() {
				continue
			}
		}
		found.add(name, Model{Name: name, Runtime: record.LlamaCpp, route: via, asleep: props.Get("is_sleeping").Bool(), Traits: record.Traits{
			record.TraitQuantisation: cmp.Or(props.Get("model_ftype").Str, namedQuantisation(props.Get("model_path").Str)),
			// This is one slot's share, which is what a request gets.
			record.TraitContext:    positive(props.Get("default_generation_settings.n_ctx"), m.Get("meta.n_ctx")),
			record.TraitBatchLimit: positive(props.Get("total_slots")),
		}})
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
	found.Runtime, found.Version = record.Ollama, version
	for _, m := range list(loaded) {
		digest := m.Get("digest").Str
		found.add(m.Get("name").Str, Model{Name: m.Get("name").Str, Runtime: record.Ollama, route: via, Traits: record.Traits{
			record.TraitQuantisation: m.Get("details.quantization_level").Str,
			record.TraitContext:      positive(m.Get("context_length")),
			record.TraitFingerprint:  digest[:min(len(digest), 12)],
		}})
	}
}

// BehindSwap identifies the server that llama-swap runs for a model. llama-swap
// takes any call to it as a use of the model, and would load it for one, so call
// this only while that model is in use.
func BehindSwap(ctx context.Context, c Client, name string) (Model, bool) {
	s := &survey{Client: c}
	if !s.swapIsReady(ctx, name) {
		return Model{}, false
	}
	behind := s.identify(ctx, route{prefix: "/upstream/" + name}, "")
	m, ok := behind.Model(name)
	if !ok || s.err != nil {
		return Model{}, false
	}
	m.Traits[record.TraitRuntime], m.Traits[record.TraitVersion] = string(m.Runtime), behind.Version
	return m, true
}

// swapIsReady reports whether llama-swap runs the model, and is not starting or
// stopping another.
func (s *survey) swapIsReady(ctx context.Context, name string) (ready bool) {
	for _, m := range list(s.get(ctx, "/running").Get("running")) {
		if m.Get("state").Str != "ready" {
			return false
		}
		ready = ready || m.Get("model").Str == name
	}
	return ready && !strings.Contains(name, "?")
}
