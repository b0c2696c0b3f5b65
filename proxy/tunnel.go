package proxy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// tunnel joins a client to an upstream that has switched protocols, as for a
// WebSocket. Nothing in the tunnel is measured. Each direction ends by itself,
// and a failure of either ends both.
func (p *Proxy) tunnel(c *fasthttp.RequestCtx, conn *clientConn, resp *http.Response, peer *upstreamBody) {
	var head bytes.Buffer
	fmt.Fprintf(&head, "HTTP/1.1 %s\r\n", resp.Status)
	_ = resp.Header.Write(&head) // a buffer takes everything
	head.WriteString("\r\n")

	breakOff := func() {
		peer.conn.drop()
		_ = conn.socket.Close()
	}
	pass := func(to net.Conn, from io.Reader) {
		clean := false
		defer func() {
			if !clean {
				breakOff()
			}
		}()
		defer p.problems.contain(forwardingFailed)
		_, err := io.Copy(to, from)
		clean = err == nil && closeWrite(to) == nil
	}
	conn.takeOver(c, peer.conn.drop, func(fromClient io.Reader) {
		defer context.AfterFunc(p.ctx, breakOff)()
		_ = conn.SetReadDeadline(time.Time{}) // on a closed connection the copies fail too
		var down sync.WaitGroup
		down.Go(func() {
			pass(conn.Conn, io.MultiReader(&head, peer))
			// The upstream may be gone for good, so a silent client is not waited for for ever.
			conn.limitStalls()
		})
		pass(peer.conn.Conn, fromClient)
		down.Wait()
	})
}
