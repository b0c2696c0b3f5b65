package probe

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// CanTokenize reports whether the model's server has a tokenizer to ask.
//
// One behind llama-swap is not asked. A reply's end is just when a client turns
// to another model, and the call would then load the first one again.
func (p *Prober) CanTokenize(m Model) bool {
	return m.loaded && !m.locked && m.Runtime != record.Ollama && m.route.prefix == "" && !p.noTokenizer.Load()
}

// Tokenize counts text with the model's own tokenizer.
func (p *Prober) Tokenize(ctx context.Context, m Model, text []byte) (count record.Opt[int64]) {
	p.guard.Do(func() { count = p.tokenize(ctx, m, text) })
	return count
}

func (p *Prober) tokenize(ctx context.Context, m Model, text []byte) record.Opt[int64] {
	if len(text) == 0 {
		return record.Opt[int64]{Known: text != nil}
	}
	body := struct {
		Model      string `json:"model,omitempty"`
		Prompt     string `json:"prompt,omitempty"`
		Content    string `json:"content,omitempty"`
		AddSpecial bool   `json:"add_special_tokens"`
	}{Model: m.Name, Prompt: string(text)}
	if m.Runtime == record.LlamaCpp {
		body.Content = body.Prompt
		body.Prompt = ""
	}
	encoded, _ := json.Marshal(body) // strings always marshal
	reply, err := p.opts.Client.call(ctx, m.route.to("/tokenize"), encoded)
	if errors.Is(err, errAbsent) || errors.Is(err, ErrRefused) {
		p.noTokenizer.Store(true)
		p.complain(err)
	}
	// llama.cpp answers a request that it did not understand with no tokens.
	n := gjson.GetBytes(reply, "tokens.#").Int()
	return record.Opt[int64]{V: n, Known: n > 0}
}
