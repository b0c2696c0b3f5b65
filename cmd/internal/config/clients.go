package config

import (
	"strings"

	"tacho/store/record"
)

// A Client is a rule that names the requests matching all of its conditions.
type Client struct {
	Name      string  `key:"name"`
	UserAgent string  `key:"user_agent"`
	Address   Network `key:"address"`
	KeyHash   string  `key:"key_hash"`
	Upstream  string  `key:"upstream"`
}

func (c *Config) checkClients() error {
	for i, rule := range c.rules() {
		switch {
		case rule.Name == "":
			return c.tableError("client", i, `name is missing; add one, like name = "summariser"`)
		case rule == record.Rule{Name: rule.Name}:
			return c.tableError("client", i,
				"it would match every request; add user_agent, address, key_hash or upstream")
		case len(rule.KeyHash) > 16 || strings.Trim(rule.KeyHash, "0123456789abcdef") != "":
			// The value is not quoted, as it may be the key itself.
			return c.tableError("client", i,
				`key_hash is not a hash; copy what follows "key:" in the client's name in the report`)
		}
	}
	return nil
}

func (c *Config) rules() (rules record.Rules) {
	for _, r := range c.Clients {
		rules = append(rules, record.Rule{
			Name:      record.Name(r.Name),
			Upstream:  r.Upstream,
			UserAgent: record.Product(r.UserAgent),
			Address:   r.Address.Prefix,
			KeyHash:   strings.TrimPrefix(strings.ToLower(r.KeyHash), "key:"),
		})
	}
	return rules
}
