//go:build !linux

package proxy

import "net"

// quiet changes nothing here. Nor can these sockets be asked whether they are
// still open, so each request gets a new connection to the upstream.
func quiet(conn net.Conn) net.Conn { return conn }

// unacknowledged is not known here.
func unacknowledged(net.Conn) int { return 0 }
