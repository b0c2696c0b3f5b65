// Package webui serves tacho's read-only pages and its JSON API.
//
// Its pages show the same [report.Report] as the terminal. Browsing must not slow
// the proxy beside it, so reports are cached and built one at a time.
package webui

import (
	"context"
	"crypto/tls"
	"embed"
	"html/template"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/adaptor"
	"github.com/gofiber/fiber/v2/middleware/etag"
	"github.com/gofiber/fiber/v2/middleware/filesystem"
	"golang.org/x/sync/semaphore"

	"tacho/internal/contain"
	"tacho/internal/search"
	"tacho/report"
	"tacho/report/view"
	"tacho/store"
	"tacho/store/record"
)

//go:embed templates static/*.* static/uplot/*.min.* static/uplot/LICENSE
var files embed.FS

// A Source is where the records are kept.
type Source interface {
	report.Source
	// Latest is like Requests, newest first.
	Latest(ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string) error
	// Request returns nil if there is none with that id.
	Request(ctx context.Context, id string) (*record.Request, error)
}

// Options configure a [Server].
type Options struct {
	// Open returns the source, and a function to call when done with it.
	Open func(context.Context) (Source, func(), error)
	// Report holds the settings; the period and filter come from each URL.
	Report report.Options
	// AllowsHost says which Host headers are answered.
	AllowsHost func(host string) bool
	// Token, if set, is needed for all but /healthz.
	Token string
	// TLS, if set, makes it serve https.
	TLS *tls.Config

	// The rest is unset when no proxy runs beside the UI.
	Health func() store.Health
	// Lag is that of the sending to a central store. Nil means that there is none.
	Lag     func() store.Lag
	Live    func() []record.Live
	Metrics http.Handler
	// BaseURLs are the proxies' addresses.
	BaseURLs []string

	Log *slog.Logger
}

// A Server is the UI's listener.
type Server struct {
	opts        Options
	app         *fiber.App
	ln          net.Listener
	conns       *connections
	draining    atomic.Bool
	templates   *template.Template
	pages       map[string]pageRoute
	hosts       hostCensus
	reports     *reports
	comparisons *cache[string, *report.CompareReport]
	forecasts   *cache[string, *report.ForecastReport]
	curves      *cache[*report.Report, []report.Scenario]
	panics      *contain.Guard
	// building admits one report, comparison or forecast at a time.
	building *semaphore.Weighted
	// listing admits one search of the requests at a time, and exporting the work of one export.
	listing, exporting *semaphore.Weighted
	// These count the exports in progress, at work or not.
	downloads, largeDownloads *semaphore.Weighted
	ctx                       context.Context
	cancel                    context.CancelFunc
	// patience bounds the search for conversations.
	patience search.Patience
	// done is closed when no more connections are accepted.
	done chan struct{}
}

// Start serves on ln until Drain or Stop is called.
func Start(ln net.Listener, opts Options) *Server {
	ln = retryingListener{Listener: ln, log: opts.Log}
	if opts.TLS != nil {
		ln = tls.NewListener(ln, opts.TLS)
	}
	s := &Server{
		opts:           opts,
		ln:             ln,
		conns:          newConnections(),
		templates:      template.Must(template.New("").Funcs(templateFuncs()).ParseFS(files, "templates/*.html")),
		pages:          map[string]pageRoute{},
		building:       semaphore.NewWeighted(1),
		panics:         contain.NewGuard(opts.Log, "the web UI"),
		listing:        semaphore.NewWeighted(1),
		exporting:      semaphore.NewWeighted(1),
		downloads:      semaphore.NewWeighted(maxDownloads),
		largeDownloads: semaphore.NewWeighted(maxLargeDownloads),
		done:           make(chan struct{}),
	}
	s.reports = newReports(&s.opts, s.building)
	s.comparisons = newStudies[*report.CompareReport](s)
	s.forecasts = newStudies[*report.ForecastReport](s)
	s.curves = newCache[*report.Report, []report.Scenario](s.building, 1)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.app = fiber.New(fiber.Config{
		DisableStartupMessage: true,
		Immutable:             true,
		GETOnly:               true,
		ErrorHandler:          s.failSafely,
		ReadTimeout:           time.Minute,
		WriteTimeout:          maxPause,
		ReadBufferSize:        32 << 10,
	})
	s.app.Server().ConnState = s.conns.track
	s.route()
	go func() {
		defer close(s.done)
		if err := s.app.Listener(ln); err != nil {
			opts.Log.Error("the web UI stopped", "cause", err)
		}
	}()
	return s
}

func (s *Server) route() {
	s.app.Use(s.closeWhenDraining, s.containPanics, s.guard)
	s.app.Get("/healthz", s.healthz)
	s.app.Use(s.authorise, s.dropSlashes)

	if s.opts.Metrics != nil {
		s.app.Get("/metrics", adaptor.HTTPHandler(s.containHandler(s.opts.Metrics)))
	}
	s.app.Use("/static", etag.New())
	s.app.Get("/static/report.css", func(c *fiber.Ctx) error {
		return c.Type("css", "utf-8").SendString(view.Stylesheet)
	})
	s.app.Use("/static", filesystem.New(filesystem.Config{Root: http.FS(files), PathPrefix: "static"}))

	s.routeOverview()
	s.routePlanning()
	s.routeRequests()
	s.routePresets()
	s.routeManual()
	s.app.Get("/suggestions", s.visit(s.suggestions))
	s.app.Get("/api/report", s.filtered(s.apiReport))
}

// Drain makes way for another process that shares the listening socket. It stops
// accepting, lets pages and downloads finish, and asks clients to connect anew. It
// returns when all connections have ended, or ctx has. Call Stop after it.
func (s *Server) Drain(ctx context.Context) {
	s.draining.Store(true)
	s.stopAccepting()
	select {
	case <-s.conns.drain():
	case <-ctx.Done():
	}
}

// Stop closes the listener and, within a second, every connection.
func (s *Server) Stop() {
	s.cancel()
	s.stopAccepting()
	// Its errors are that a page is still loading, and that the listener is closed.
	_ = s.app.ShutdownWithTimeout(time.Second)
	s.conns.closeAll()
}

func (s *Server) stopAccepting() {
	_ = s.ln.Close() // it may be closed already
	<-s.done
}
