package handover

import (
	"context"
	"net"
	"slices"
	"strings"
)

// A port is a listener, and what it was opened as.
type port struct {
	// Name says what it serves.
	Name string `json:"name"`
	// Address is as the settings spell it.
	Address string `json:"address"`

	listener net.Listener
}

// is reports whether two settings mean one port. Port 0 is any free one, so
// only the name tells those apart.
func (p port) is(other port) bool {
	return p.Address == other.Address && (p.Name == other.Name || !strings.HasSuffix(p.Address, ":0"))
}

// Listen returns the predecessor's listener at that address, or else a new one.
// Either is passed on at the next handover.
func (p *Process) Listen(name, address string) (net.Listener, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wanted := port{Name: name, Address: address}
	if i := slices.IndexFunc(p.inherited, wanted.is); i >= 0 {
		wanted.listener = p.inherited[i].listener
		p.inherited = slices.Delete(p.inherited, i, i+1)
	} else {
		ln, err := p.bind(address)
		if err != nil {
			return nil, err
		}
		wanted.listener = ln
	}
	p.open = append(p.open, wanted)
	return wanted.listener, nil
}

// bind opens a new listener. The predecessor may hold its port number under
// another host, as when 127.0.0.1:8484 has become 0.0.0.0:8484.
func (p *Process) bind(address string) (net.Listener, error) {
	for _, held := range p.inherited {
		if portNumber(held.listener.Addr().String()) == portNumber(address) {
			return listenBeside(held.listener, address)
		}
	}
	return new(net.ListenConfig).Listen(context.Background(), "tcp", address)
}

func portNumber(address string) string {
	_, number, _ := net.SplitHostPort(address) // Listen reports a bad one
	return number
}
