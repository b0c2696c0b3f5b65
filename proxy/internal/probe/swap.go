package probe

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// swapPrefix starts the paths that llama-swap passes to a model's server.
const swapPrefix = "/upstream/"

// swap learns which entry of llama-swap each name leads to. A peer's model is not
// on this machine, and most selectors choose anew for each request.
func (s *survey) swap(ctx context.Context, found *Server, listed []gjson.Result) {
	for _, m := range listed {
		name := m.Get("id").Str
		meta := m.Get("meta.llamaswap")
		kind := meta.Get("type").Str
		found.listsAliases = found.listsAliases || kind != ""
		switch kind {
		case "alias":
			found.addName(name, meta.Get("modelID").Str)
		case "peer", "selector", "profile":
		default:
			found.addName(name, name)
			found.addAliases(meta.Get("aliases"), name)
		}
	}
	for _, m := range listed {
		meta := m.Get("meta.llamaswap")
		entry, known := found.resolve(meta.Get("targets.0").Str)
		if known && meta.Get("strategy").Str == "pin" {
			found.addName(m.Get("id").Str, entry)
		}
	}
	// An unlisted entry shows only here.
	for _, m := range list(s.get(ctx, "/running").Get("running")) {
		found.addName(m.Get("model").Str, m.Get("model").Str)
	}
}

// BehindSwap identifies the server that llama-swap runs for a model. llama-swap
// takes any call to it as a use of the model, and would load it for one, so call
// this only while that model is in use.
func BehindSwap(ctx context.Context, c Client, name string) (Model, bool) {
	entry, _ := Identify(ctx, c, "").resolve(name)
	return behindSwap(ctx, c, entry)
}

func behindSwap(ctx context.Context, c Client, entry string) (Model, bool) {
	s := &survey{Client: c}
	if !s.swapIsReady(ctx, entry) {
		return Model{}, false
	}
	behind := s.identify(ctx, route{prefix: swapPrefix + entry}, "")
	m, ok := behind.Model(entry)
	if !ok || errors.Is(s.err, ErrUnreachable) {
		return Model{}, false
	}
	m.Traits[record.TraitRuntime] = string(m.Runtime)
	m.Traits[record.TraitVersion] = behind.Version
	m.Traits[record.TraitModel] = m.Name
	m.Name = entry
	return m, true
}

// swapIsReady reports whether llama-swap runs the entry, and is not starting or
// stopping another.
func (s *survey) swapIsReady(ctx context.Context, entry string) (ready bool) {
	for _, m := range list(s.get(ctx, "/running").Get("running")) {
		if m.Get("state").Str != "ready" {
			return false
		}
		ready = ready || m.Get("model").Str == entry
	}
	return ready && !strings.Contains(entry, "?")
}

// lookBehindSwap identifies the servers of the entries that are in use.
func (p *Prober) lookBehindSwap(ctx context.Context) {
	server := *p.Server()
	if !server.Swap {
		return
	}
	for name, entry := range server.names {
		last := p.swapped[entry]
		_, known := server.Models[entry]
		fresh := known && time.Since(last) < identifyBusy
		if name != entry || fresh || !p.usedSince(entry, last) || p.swapping(entry) {
			continue
		}
		p.swapped[entry] = time.Now()
		if m, ok := behindSwap(ctx, p.opts.Client, entry); ok {
			server.Models = maps.Clone(server.Models)
			server.Models[entry] = m
			p.publish(new(server))
		}
	}
}
