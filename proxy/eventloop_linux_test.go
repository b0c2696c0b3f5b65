package proxy

import (
	"io"
	"net"
	"net/http"
	"testing"

	"golang.org/x/sys/unix"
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

// A bystander is a member that does nothing.
type bystander struct{}

func (bystander) onEvent() (stays bool) { return true }

func (bystander) onDismissal() {}

// A socket stays in an epoll set for as long as anything holds it open: a steady stream, or a child
// between fork and exec. The loop would spin on its event.
func TestASocketThatOutlivesItsMembershipFallsSilent(t *testing.T) {
	for name, awaited := range map[string]socketEvent{"hung up": peerHungUp, "readable": readable} {
		t.Run(name, func(t *testing.T) {
			ln := must(net.Listen("tcp", "127.0.0.1:0"))
			defer ln.Close()
			peer := must(net.Dial("tcp", ln.Addr().String()))
			socket := quiet(must(ln.Accept())).(*quietSocket)
			var loop eventLoop
			defer loop.close()
			socket.raw.Control(func(fd uintptr) {
				key, _ := loop.add(socket, awaited, bystander{})
				go socket.Close()
				eventually(t, "closing begins", func() bool { return socket.raw.Control(func(uintptr) {}) != nil })
				loop.remove(key)
				peer.Close()
				eventually(t, "the hang-up arrives", func() bool {
					n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
					return n == 1
				})
				eventually(t, "the set has nothing to report", func() bool {
					n, _ := unix.EpollWait(loop.set, make([]unix.EpollEvent, 1), 0)
					return n == 0
				})
			})
		})
	}
}
