package proxy

import (
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"tacho/store/record"
)

// guardHost stands in for Ollama's guard against DNS rebinding. On loopback it
// refuses foreign Host names, which tacho's rewriting of Host would let through.
func (p *Proxy) guardHost(host string) *refusal {
	addr, ok := p.listener.Addr().(*net.TCPAddr)
	if !ok || !addr.IP.IsLoopback() || p.prober.Server().Runtime != record.Ollama || p.opts.AllowsHost(host) {
		return nil
	}
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	own, _ := os.Hostname() // without one, the other names still pass
	if strings.EqualFold(name, own) || strings.HasSuffix(name, ".local") || strings.HasSuffix(name, ".internal") {
		return nil
	}
	return &refusal{
		status: http.StatusForbidden,
		code:   "foreign_host",
		message: "Ollama on loopback answers only to local names, so tacho does too; " +
			"for a front proxy's name, add it to allowed_hosts",
	}
}

// hintAtOrigins explains a 403 that Ollama gives without a word.
func (p *Proxy) hintAtOrigins(req *outbound, resp *http.Response) {
	pageRefused := resp.StatusCode == http.StatusForbidden && req.fields.get("Origin") != ""
	if pageRefused && p.prober.Server().Runtime == record.Ollama {
		p.problems.warn("Ollama refused a request from a web page",
			"add the page's origin to OLLAMA_ORIGINS where Ollama runs")
	}
}

// spoilsConnection reports whether the upstream may drop the connection after
// this request. llama.cpp does after every stream, though it promises keep-alive,
// and the next request to take that connection would fail.
func (p *Proxy) spoilsConnection(m *meter) bool {
	mayStream := m == nil || m.request == nil || m.request.Stream
	return mayStream && (p.dropsAfterStreams.Load() || p.prober.Server().Runtime == record.LlamaCpp)
}

// noteServer covers a llama.cpp that refuses probes.
func (p *Proxy) noteServer(resp *http.Response) {
	if resp.Header.Get("Server") == "llama.cpp" {
		p.dropsAfterStreams.Store(true)
	}
}
