package proxy

import (
	"io"
	"net"
	"net/http"
	"testing"
)

func TestEveryWayOfLeavingIsNoticed(t *testing.T) {
	for name, leave := range map[string]func(*rig, *net.TCPConn){
		"half-close": func(_ *rig, conn *net.TCPConn) { conn.CloseWrite() },
		"reset": func(_ *rig, conn *net.TCPConn) {
			conn.SetLinger(0)
			conn.Close()
		},
		"after the loop has failed": func(r *rig, conn *net.TCPConn) {
			r.listener.loop.close()
			conn.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			blocked := make(chan struct{})
			r := newRig(t, posts(func(_ http.ResponseWriter, req *http.Request) {
				io.Copy(io.Discard, req.Body)
				if req.URL.Path == chatPath {
					close(blocked)
					<-req.Context().Done()
				}
			}))
			conn := r.dial(rawPost("/earlier", "{}"))
			conn.reply()
			io.WriteString(conn, rawPost(chatPath, "{}"))
			receive(t, blocked)
			leave(r, conn.Conn.(*net.TCPConn))
			check(t, r.record(), `{"outcome":"client_left"}`)
			eventually(t, "the loop forgets the connection", func() bool {
				r.listener.loop.mu.Lock()
				defer r.listener.loop.mu.Unlock()
				return len(r.listener.loop.members) == 0
			})
		})
	}
}
