package service

import (
	"fmt"
	"net"

	"tacho/cmd/internal/config"
	"tacho/proxy"
	"tacho/proxy/hardware"
	"tacho/store/record"
)

// A route is one upstream and the proxy in front of it.
type route struct {
	config.Upstream
	listener net.Listener
	baseURL  string // the proxy's
	proxy    *proxy.Proxy
	gpus     *hardware.Watcher // nil if there are none to watch
}

// A Route describes an upstream and the way to it.
type Route struct {
	Name string
	// Address is the upstream's, and BaseURL the proxy's.
	Address, BaseURL string
	// Server and Usage are what [proxy.Proxy.Describe] says.
	Server, Usage string
}

// Routes are in the order of the settings.
func (s *Service) Routes() []Route {
	var routes []Route
	for _, r := range s.routes {
		described := Route{Name: r.Name, Address: r.Address(), BaseURL: r.baseURL}
		described.Server, described.Usage = r.proxy.Describe()
		routes = append(routes, described)
	}
	return routes
}

func (s *Service) openRoutes(upstreams []config.Upstream) error {
	for _, u := range upstreams {
		ln, err := s.opts.Listen.open("upstream "+u.Name, u.Listen, "--listen")
		if err != nil {
			return err
		}
		s.routes = append(s.routes, &route{Upstream: u, listener: ln, baseURL: urlOf(ln, s.proxyTLS)})
	}
	return nil
}

func (s *Service) startProxy(r *route, bodies *proxy.BodyLimits, conversations *proxy.Conversations) {
	s.records.Traits(SettledTraits(&r.Upstream))
	r.proxy = proxy.New(r.listener, proxy.Options{
		Name:            r.Name,
		Upstream:        r.URL.URL,
		Key:             r.Key,
		Runtime:         record.Runtime(r.Runtime),
		ContextLength:   r.Windows(),
		AskUsage:        proxy.AskUsage(r.AskUsage),
		Transport:       proxy.NewTransport(s.rootCAs),
		TLS:             s.proxyTLS,
		AllowsHost:      s.cfg.AllowsHost,
		TrustedProxies:  s.cfg.Trusted(),
		UserHeader:      string(s.cfg.UserHeader),
		UserNames:       s.cfg.UserNames,
		UpstreamTimeout: s.cfg.UpstreamTimeout,
		ClientTimeout:   s.cfg.ClientTimeout,
		Bodies:          bodies,
		Conversations:   conversations,
		Sink:            s.records,
		Trace:           s.records.trace(),
		Log:             s.log,
	})
	go func() {
		if err := r.proxy.Serve(); err != nil {
			s.failed <- fmt.Errorf("serving upstream %s: %w", r.Name, err)
		}
	}()
}

// inFlight counts the open requests of each upstream.
func (s *Service) inFlight() map[string]int {
	counts := map[string]int{}
	for _, r := range s.routes {
		counts[r.Name] = r.proxy.InFlight()
	}
	return counts
}

func (s *Service) live() []record.Live {
	var live []record.Live
	for _, r := range s.routes {
		live = append(live, r.proxy.Live()...)
	}
	return live
}
