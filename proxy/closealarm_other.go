//go:build !linux

package proxy

// A closeAlarm vouches for no connection here, so each watches for itself.
type closeAlarm struct{}

func (*closeAlarm) add(*clientConn) {}

func (*closeAlarm) remove(*clientConn) {}

func (*closeAlarm) close() {}
