package config

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// CheckUI refuses to show the UI to a network without a token, unless that is waived.
func (c *Config) CheckUI() error {
	host, _, _ := net.SplitHostPort(string(c.UIListen)) // it was checked when it was read
	if c.UIListen == Off || isLoopback(host) || c.UIToken != "" || c.UIWithoutToken {
		return nil
	}
	return fmt.Errorf("the web UI would be open to the network at %s; "+
		"set TACHO_UI_TOKEN, or waive that with TACHO_UI_WITHOUT_TOKEN=true",
		c.UIListen)
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

// AllowsHost reports whether a Host header is safe from DNS rebinding: an
// address, a name that can only mean this machine, or one of allowed_hosts.
func (c *Config) AllowsHost(host string) bool {
	hostname := func(s string) string {
		return strings.TrimSuffix(strings.ToLower((&url.URL{Host: s}).Hostname()), ".")
	}
	name := hostname(host)
	_, notAddress := netip.ParseAddr(name)
	if notAddress == nil || name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	return slices.ContainsFunc(c.AllowedHosts, func(allowed string) bool {
		return allowed == "*" || hostname(allowed) == name
	})
}
