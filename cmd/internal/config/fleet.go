package config

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Fleet holds the settings of a host that is one of several.
type Fleet struct {
	Central  CentralURL `key:"central"`
	HostName HostName   `key:"host_name"`
	HashKey  HashKey    `key:"hash_key"`
}

// Host is this host's name in the central store.
func (f *Fleet) Host() string {
	if f.HostName != "" {
		return string(f.HostName)
	}
	name, _ := os.Hostname() // without one, the store goes by the database's identity
	return name
}

// A CentralURL names a PostgreSQL database, and may hold its password.
type CentralURL string

// UnmarshalText checks only the scheme, and does not quote text in its error.
func (u *CentralURL) UnmarshalText(text []byte) error {
	*u = CentralURL(text)
	scheme, _, _ := strings.Cut(string(text), "://")
	if len(text) > 0 && scheme != "postgres" && scheme != "postgresql" {
		return errors.New("needs a PostgreSQL URL, like postgres://tacho@db.example/tacho")
	}
	return nil
}

// A HostName follows the @ in an upstream's name, in reports on several hosts.
type HostName string

// UnmarshalText refuses what could not be told apart there.
func (h *HostName) UnmarshalText(text []byte) error {
	const longest = 253
	*h = HostName(text)
	unfit := func(r rune) bool { return r == '@' || !unicode.IsPrint(r) }
	if len(text) > longest || !utf8.Valid(text) || strings.ContainsFunc(string(text), unfit) {
		return fmt.Errorf("needs a name of up to %d bytes with no @ or control character, like gpu-1", longest)
	}
	return nil
}

// A HashKey is the secret under which a fleet's hosts hash API keys, system prompts and people.
type HashKey string

// UnmarshalText refuses a key that could be guessed: whoever has it and the hashes can
// test any name or API key. Its error does not quote text.
func (k *HashKey) UnmarshalText(text []byte) error {
	const shortest, fewestDistinct = 32, 8
	// A key that is read from a file often ends in a newline, and on only some of the hosts.
	key := strings.TrimSpace(string(text))
	distinct := map[rune]bool{}
	for _, r := range key {
		distinct[r] = true
	}
	if len(text) > 0 && (len(key) < shortest || len(distinct) < fewestDistinct) {
		return fmt.Errorf("is too easy to guess; it needs %d random characters or more, "+
			"so make one with `openssl rand -hex 32`", shortest)
	}
	*k = HashKey(key)
	return nil
}
