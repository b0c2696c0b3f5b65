package record

import (
	"cmp"
	"strings"
)

// A Sighting is something whose first appearance is remembered, so that a report
// can tell what is new without reading all of history. Its spelling is stored.
type Sighting string

func sighting(parts ...string) Sighting { return Sighting(strings.Join(parts, "\x1f")) }

// A Combination is what decides how a model answers, besides the question.
type Combination struct{ Model, SystemPrompt, Thinking string }

// AnsweringModel is the model that r's tokens are credited to.
func (r *Request) AnsweringModel() string { return ModelName(cmp.Or(r.ServedModel, r.Model)) }

// Combination returns what r ran with.
func (r *Request) Combination() Combination {
	return Combination{Model: r.AnsweringModel(), SystemPrompt: r.SystemPrompt, Thinking: r.Thinking}
}

// Together is the whole combination, in test traffic or in production.
func (c Combination) Together(test bool) Sighting {
	if test {
		return sighting("test", c.Model, c.SystemPrompt, c.Thinking)
	}
	return sighting("production", c.Model, c.SystemPrompt, c.Thinking)
}

// Parts are the combination's parts, each on its own.
func (c Combination) Parts() []Sighting {
	return []Sighting{sighting("model", c.Model), PromptSighting(c.SystemPrompt), sighting("thinking", c.Thinking)}
}

// PromptSighting is a system prompt, by its hash.
func PromptSighting(hash string) Sighting { return sighting("prompt", hash) }

// Sender is who sent r, before any naming rule.
func (r *Request) Sender() Sighting {
	if r.Client != "" {
		return sighting("client", r.Client)
	}
	return sighting("sender", r.UserAgent, r.Address, r.KeyHash)
}

// UsesModel reports whether r asked for that model, or was answered by it.
func (r *Request) UsesModel(name string) bool {
	return ModelName(name) == ModelName(r.Model) || ModelName(name) == r.AnsweringModel()
}
