// Package wait bounds a wait by a length of time.
package wait

import (
	"context"
	"time"
)

// Closed reports whether c is closed within that time.
func Closed(c <-chan struct{}, within time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(within):
		return false
	}
}

// Sleep returns after that time, or as soon as ctx ends.
func Sleep(ctx context.Context, length time.Duration) { Closed(ctx.Done(), length) }
