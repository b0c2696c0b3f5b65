//go:build !linux

package proxy

import "net"

// An eventLoop takes no members here, so each waits on a goroutine of its own.
type eventLoop struct{}

func (*eventLoop) add(net.Conn, socketEvent, loopMember) (loopKey, bool) { return 0, false }

func (*eventLoop) remove(loopKey) {}

func (*eventLoop) close() {}
