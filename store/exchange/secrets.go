package exchange

import (
	"strings"

	"tacho/store/record"
)

// isSecret holds for the keys that are stored as keyed hashes.
func isSecret(key string) bool { return key == "user" || key == "key_hash" || key == "system_prompt" }

// setSecret keeps of a person, a key or a prompt what the proxy would have.
func (in *Reader) setSecret(key, text string, r *record.Request) {
	words := strings.Fields(text)
	switch {
	case len(words) == 0:
	case key == "user" && in.UserNames:
		r.User = record.Name(record.Person(text))
	case in.Hash == nil:
	case key == "user":
		r.User = record.HashUser(record.Person(text), in.Hash)
	case key == "key_hash":
		// The first word of a header's value is its scheme.
		r.KeyHash = in.Hash(words[len(words)-1])
	default:
		r.SystemPrompt = in.Hash(text)
	}
}

// inTheClear tells a person, a key or a prompt from a value that tacho stored.
func (m *mapping) inTheClear(c Column, text string, inTable bool) bool {
	if !m.foreign {
		return inTable && c.Key == "system_prompt" && strings.Contains(text, " ")
	}
	if c.Key != "user" {
		text = record.HashedUser(text)
	}
	_, hashed := record.UserHash(text)
	return !hashed || c.Source != ""
}
