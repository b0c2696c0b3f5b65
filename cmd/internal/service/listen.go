package service

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"

	"tacho/cmd/internal/config"
)

// A ListenFunc gives the TCP listener at an address. name says what it is for.
type ListenFunc func(name, address string) (net.Listener, error)

func listenAnew(_, address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", address)
}

// open names, in its error, the flag that chose the address.
func (listen ListenFunc) open(name string, address config.Address, flag string) (net.Listener, error) {
	if listen == nil {
		listen = listenAnew
	}
	ln, err := listen(name, string(address))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return ln, nil
}

func (listen ListenFunc) openUI(cfg *config.Config) (net.Listener, error) {
	return listen.open("ui", cfg.UIListen, "--ui-listen")
}

// urlOf returns a URL at which this machine reaches ln.
func urlOf(ln net.Listener, secure *tls.Config) string {
	addr := ln.Addr().(*net.TCPAddr) //nolint:forcetypeassert // a ListenFunc makes no other kind
	host := addr.IP.String()
	if addr.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	scheme := "http://"
	if secure != nil {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(addr.Port))
}
