// Package webui serves tacho's read-only pages and its JSON API.
package webui

import (
	"log/slog"
	"net"
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/store"
)

// Options configure a [Server].
type Options struct {
	// Health is the recorder's state.
	Health func() store.Health
	Log    *slog.Logger
}

// A Server is the UI's listener.
type Server struct {
	opts Options
	app  *fiber.App
	ln   net.Listener
	done chan struct{}
}

// Start serves on ln until Stop is called.
func Start(ln net.Listener, opts Options) *Server {
	s := &Server{opts: opts, ln: ln, done: make(chan struct{})}
	s.app = fiber.New(fiber.Config{DisableStartupMessage: true, ReadTimeout: time.Minute})
	s.app.Get("/healthz", s.healthz)
	go func() {
		defer close(s.done)
		if err := s.app.Listener(ln); err != nil {
			opts.Log.Error("the web UI stopped", "cause", err)
		}
	}()
	return s
}

// Stop closes the listener.
func (s *Server) Stop() {
	// Their errors are that a page was still loading, or that ln is closed already.
	_ = s.app.ShutdownWithTimeout(time.Second)
	_ = s.ln.Close()
	<-s.done
}
