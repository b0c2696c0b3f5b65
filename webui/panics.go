package webui

import (
	"net/http"

	"github.com/gofiber/fiber/v2"
)

// The UI shares its process with the proxy, so every goroutine that does its work
// starts with the guard.

func (s *Server) containPanics(c *fiber.Ctx) error { return s.panics.Run(c.Next) }

// failSafely is the error handler, which Fiber calls outside of all middleware.
func (s *Server) failSafely(c *fiber.Ctx, cause error) error {
	c.Response().ResetBody()
	if s.panics.Run(func() error { return s.fail(c, cause) }) == nil {
		return nil
	}
	status := http.StatusInternalServerError
	return c.Status(status).Type("txt").SendString(http.StatusText(status))
}

// containHandler is for a handler that the adaptor runs in a goroutine of its own.
func (s *Server) containHandler(handler http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := s.panics.Run(func() error {
			handler.ServeHTTP(w, r)
			return nil
		})
		if err != nil {
			w.Header().Del(fiber.HeaderContentEncoding)
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}
