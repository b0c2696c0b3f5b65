// Package person lets a filter name a user of whom only a hash is stored.
package person

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tacho/report"
	"tacho/store/record"
)

// ErrSeveralHashes means that one filter cannot hold all of a person's requests.
var ErrSeveralHashes = errors.New("each database has its own hash")

// A directory is a source that can hash a name with its own key.
type directory interface {
	StoredUsers(ctx context.Context, span record.Span, name string) ([]string, error)
}

// Stored returns the hash under which source has requests from the typed user in span. Without
// one, it returns what was typed, which may be a stored user or a part of one.
func Stored(ctx context.Context, source report.Source, span record.Span, typed string) (string, error) {
	typed = strings.TrimSpace(typed)
	users, canHash := source.(directory)
	if _, hashed := record.UserHash(typed); hashed || typed == "" || !canHash {
		return typed, nil
	}
	stored, err := users.StoredUsers(ctx, span, typed)
	switch {
	case err != nil:
		return "", err
	case len(stored) == 0 || slices.Contains(stored, typed):
		return typed, nil
	case len(stored) > 1:
		return "", fmt.Errorf("user: %w of %q; choose one of %s", ErrSeveralHashes, typed, strings.Join(stored, ", "))
	}
	return stored[0], nil
}
