package webui

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/gofiber/fiber/v2"

	"tacho/report"
	"tacho/store/record"
)

var errPanicked = errors.New("this failed on a bug in tacho, and its log says where; traffic is unaffected")

// contain turns a panic in work into an error. The UI shares its process with the
// proxy, so every goroutine that does the UI's work starts with it.
func contain(log *slog.Logger, work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			// The value itself could quote a user's text.
			log.Error("the web UI failed; traffic is unaffected. Please report this",
				"panic", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
			err = errPanicked
		}
	}()
	return work()
}

func (s *Server) containPanics(c *fiber.Ctx) error { return contain(s.opts.Log, c.Next) }

// failSafely is the error handler, which Fiber calls outside of all middleware.
func (s *Server) failSafely(c *fiber.Ctx, cause error) error {
	c.Response().ResetBody()
	if contain(s.opts.Log, func() error { return s.fail(c, cause) }) == nil {
		return nil
	}
	status := http.StatusInternalServerError
	return c.Status(status).Type("txt").SendString(http.StatusText(status))
}

// containHandler is for a handler that the adaptor runs in a goroutine of its own.
func (s *Server) containHandler(handler http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := contain(s.opts.Log, func() error {
			handler.ServeHTTP(w, r)
			return nil
		})
		if err != nil {
			w.Header().Del(fiber.HeaderContentEncoding)
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

// A containedSource is for [report.Build], which reads in goroutines of its own. It
// covers the reading, and all that is done with each row.
type containedSource struct {
	source report.Source
	log    *slog.Logger
}

func (c containedSource) Facts(ctx context.Context, span record.Span) (facts *record.Facts, err error) {
	err = contain(c.log, func() error {
		facts, err = c.source.Facts(ctx, span)
		return err
	})
	return facts, err
}

func (c containedSource) FirstSeen(ctx context.Context, key record.Sighting) (first time.Time, err error) {
	err = contain(c.log, func() error {
		first, err = c.source.FirstSeen(ctx, key)
		return err
	})
	return first, err
}

func (c containedSource) Requests(
	ctx context.Context, span record.Span, visit func(*record.Request) error, fields ...string,
) error {
	return contain(c.log, func() error { return c.source.Requests(ctx, span, visit, fields...) })
}

func (c containedSource) GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error {
	return contain(c.log, func() error { return c.source.GPUSamples(ctx, span, visit) })
}

func (c containedSource) ServerSamples(
	ctx context.Context, span record.Span, visit func(*record.ServerSample) error,
) error {
	return contain(c.log, func() error { return c.source.ServerSamples(ctx, span, visit) })
}
