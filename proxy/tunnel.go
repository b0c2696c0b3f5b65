package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"
)

// tunnel joins a client to an upstream that has switched protocols, as for a
// WebSocket. Nothing in the tunnel is measured.
func (p *Proxy) tunnel(c *fasthttp.RequestCtx, conn *clientConn, resp *http.Response, peer *upstreamBody) {
	// A read of the hijacked connection starts with what fasthttp had buffered.
	c.HijackSetNoResponse(true)
	c.Hijack(func(client net.Conn) {
		defer peer.conn.drop()
		defer context.AfterFunc(p.ctx, peer.conn.drop)()
		if _, err := fmt.Fprintf(client, "HTTP/1.1 %s\r\n", resp.Status); err != nil || resp.Header.Write(client) != nil {
			return
		}
		// A failed write makes the copies fail too. Either side's end ends both.
		_, _ = io.WriteString(client, "\r\n")
		done := make(chan struct{})
		go func() {
			defer close(done)
			_, _ = io.Copy(client, peer)
			_ = conn.SetReadDeadline(time.Unix(1, 0))
		}()
		_, _ = io.Copy(peer.conn, client)
		peer.conn.drop()
		<-done
	})
}
