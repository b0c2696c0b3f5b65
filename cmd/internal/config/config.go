// Package config reads tacho's settings. Flags beat TACHO_* variables, which
// beat the TOML file. config.example.toml describes each setting.
package config

import (
	"net/netip"
	"time"

	"tacho/store"
)

// A Config holds every setting. A field's tag is its key in the file; at the top
// level it is also a variable (TACHO_UI_LISTEN) and maybe a flag (--ui-listen).
type Config struct {
	DB             Path    `key:"db"`
	Listen         Address `key:"listen"`
	UIListen       Address `key:"ui_listen"`
	UIToken        string  `key:"ui_token"`
	UIWithoutToken bool    `key:"ui_without_token"`

	TLSCert   Path `key:"tls_cert"`
	TLSKey    Path `key:"tls_key"`
	UITLSCert Path `key:"ui_tls_cert"`
	UITLSKey  Path `key:"ui_tls_key"`
	CAFile    Path `key:"ca_file"`

	Retention       time.Duration `key:"retention"`
	AskUsage        string        `key:"ask_usage" oneof:"auto, always, never"`
	AllowedHosts    []string      `key:"allowed_hosts"`
	TrustedProxies  []Network     `key:"trusted_proxies"`
	UpstreamTimeout time.Duration `key:"upstream_timeout"`
	ClientTimeout   time.Duration `key:"client_timeout"`
	ShutdownGrace   time.Duration `key:"shutdown_grace"`
	KeepPID         bool          `key:"keep_pid"`
	MaxBody         Size          `key:"max_body"`
	MaxBuffered     Size          `key:"max_buffered"`
	MaxQueued       int64         `key:"max_queued"`

	ConversationMemory Memory `key:"conversation_memory"`

	Capability       float64 `key:"capability"`
	ElectricityPrice float64 `key:"electricity_price"`
	Currency         string  `key:"currency"`
	MonthlyCost      float64 `key:"monthly_cost"`
	Fleet
	Users
	Scheduled
	Alerts

	Upstreams []Upstream `key:"upstream"`
	Clients   []Client   `key:"client"`
	Ignores   []Ignore   `key:"ignore"`
	Prices    []Price    `key:"price"`

	// file is the path that the settings were read from, for errors.
	file string
	// chosen is the value of --upstream or TACHO_UPSTREAM, and from which it came.
	chosen, chosenBy string
	// listenGiven is set if a flag or a variable gave listen.
	listenGiven bool
	env         map[string]string
}

// Default returns the settings in force when none is given.
func Default() *Config {
	return &Config{
		DB:        "tacho.db",
		Listen:    "127.0.0.1:8484",
		UIListen:  "127.0.0.1:8485",
		AskUsage:  "auto",
		Currency:  "USD",
		Scheduled: Scheduled{ReportSchedule: "0 8 * * mon", ReportFormat: "html", WebhookFormat: "json"},

		ClientTimeout: 2 * time.Minute,
		ShutdownGrace: 20 * time.Second,
		MaxBody:       256 << 20,
		MaxBuffered:   1 << 30,
		MaxQueued:     store.DefaultQueue,

		ConversationMemory: 16 << 20,
	}
}

// Trusted returns the networks whose X-Forwarded-For is believed.
func (c *Config) Trusted() []netip.Prefix {
	prefixes := make([]netip.Prefix, len(c.TrustedProxies))
	for i, n := range c.TrustedProxies {
		prefixes[i] = n.Prefix
	}
	return prefixes
}
