package webui

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gofiber/fiber/v2"
	"golang.org/x/sync/semaphore"
)

// maxQueueing is how long a page waits for the work of others.
const maxQueueing = time.Minute

func busy(message string) error { return fiber.NewError(http.StatusServiceUnavailable, message) }

// awaitTurn acquires turn, or says that the UI is busy.
func awaitTurn(ctx context.Context, turn *semaphore.Weighted) error {
	ctx, cancel := context.WithTimeout(ctx, maxQueueing)
	defer cancel()
	err := turn.Acquire(ctx, 1)
	if errors.Is(err, context.DeadlineExceeded) {
		return busy("other pages have kept tacho busy for a minute; try again")
	}
	return err
}
