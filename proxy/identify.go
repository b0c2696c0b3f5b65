package proxy

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"tacho/store/record"
)

// identify writes who sent a request into rec.
func (p *Proxy) identify(rec *record.Request, h fields, peer net.Addr) {
	rec.Client = record.Name(h.get("X-Tacho-Client"))
	rec.Preset = record.Name(h.get("X-Tacho-Preset"))
	rec.Purpose = record.Name(strings.ToLower(h.get("X-Tacho-Purpose")))
	rec.UserAgent = record.Product(h.get("User-Agent"))
	p.identifyUser(rec, h)
	if addr := clientAddress(peer, h.values("X-Forwarded-For"), p.opts.TrustedProxies); addr.IsValid() {
		rec.Address = addr.String()
	}
	for _, name := range [...]string{"Authorization", "X-Api-Key", "Api-Key"} {
		if words := strings.Fields(h.get(name)); len(words) > 0 {
			// Without its scheme, one key hashes alike in every header.
			rec.KeyHash = p.opts.Sink.Hash(words[len(words)-1])
			break
		}
	}
}

// clientAddress walks X-Forwarded-For from the right for as long as the hop
// that wrote an entry is trusted.
func clientAddress(peer net.Addr, forwarded []string, trusted []netip.Prefix) netip.Addr {
	tcp, ok := peer.(*net.TCPAddr)
	if !ok {
		return netip.Addr{}
	}
	addr := tcp.AddrPort().Addr().Unmap()
	if len(trusted) == 0 {
		return addr
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(forwarded, ","), ",")) {
		next, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !slices.ContainsFunc(trusted, func(p netip.Prefix) bool { return p.Contains(addr) }) {
			break
		}
		addr = next.Unmap().WithZone("")
	}
	return addr
}
