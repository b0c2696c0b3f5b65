package search

import (
	"context"

	"tacho/store/record"
)

// InPasses lets a test sort in many passes without as many rows.
func (s *Search) InPasses(ctx context.Context, size int, visit func(*record.Request) error) error {
	return s.inPasses(ctx, size, visit)
}
