package record

import (
	"net/netip"
	"slices"
	"strings"
)

// A Rule names the requests that match all of its non-empty conditions.
type Rule struct {
	Name      string
	Upstream  string
	UserAgent string // part of the User-Agent's product, in any letter case
	Address   netip.Prefix
	KeyHash   string // the start of the key's hash
}

// Rules are tried in order.
type Rules []Rule

// Name returns the name that r's client goes by: the one it gave, else the
// first matching rule's, else one made of its parts. All three parts are needed
// because services often share one key, one host or one SDK.
func (rules Rules) Name(r *Request) string {
	if r.Client != "" {
		return r.Client
	}
	for i := range rules {
		if rules[i].matches(r) {
			return rules[i].Name
		}
	}
	parts := []string{r.UserAgent, r.Address}
	if r.KeyHash != "" {
		parts = append(parts, "key:"+r.KeyHash[:min(len(r.KeyHash), 6)])
	}
	return Name(strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " "))
}

func (rule *Rule) matches(r *Request) bool {
	if rule.Address.IsValid() {
		if addr, err := netip.ParseAddr(r.Address); err != nil || !rule.Address.Contains(addr) {
			return false
		}
	}
	return (rule.Upstream == "" || SameUpstream(rule.Upstream, r.Upstream)) &&
		strings.HasPrefix(r.KeyHash, rule.KeyHash) &&
		strings.Contains(strings.ToLower(r.UserAgent), strings.ToLower(rule.UserAgent))
}

// Product returns the first product in a User-Agent. Its version is left out, so
// that upgrading an SDK makes no new client.
func Product(userAgent string) string {
	product, _, _ := strings.Cut(userAgent, " ")
	if name, version, _ := strings.Cut(product, "/"); strings.ContainsAny(version, "0123456789") {
		product = name
	}
	return Name(product)
}
