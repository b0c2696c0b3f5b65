package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"

	"tacho/store/record"
)

// A stager adds an import's requests to its temporary database, and gives an id to each that has none.
type stager struct {
	requests *inserter[record.Request]
	// countRepeat counts on disk, as alike rows may be any distance apart.
	countRepeat *sql.Stmt
}

func newStager(ctx context.Context, tx *sql.Tx) (*stager, error) {
	requests, err := newInserter[record.Request](ctx, tx, "requests")
	if err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, "CREATE TABLE repeats (id TEXT PRIMARY KEY, n INTEGER)"); err != nil {
		return nil, err
	}
	countRepeat, err := tx.PrepareContext(ctx,
		"INSERT INTO repeats VALUES (?, 2) ON CONFLICT DO UPDATE SET n = n + 1 RETURNING n")
	return &stager{requests: requests, countRepeat: countRepeat}, err
}

// add numbers the second and later of alike requests, so that they stay apart and yet get the same ids next time.
func (s *stager) add(ctx context.Context, r *record.Request) error {
	if r.ID != "" {
		_, err := s.requests.add(ctx, r)
		return err
	}
	named := *r
	named.ID = idFromContents(r)
	if added, err := s.requests.add(ctx, &named); added || err != nil {
		return err
	}
	var n int64
	if err := s.countRepeat.QueryRowContext(ctx, named.ID).Scan(&n); err != nil {
		return err
	}
	named.ID = fmt.Sprintf("%s-%d", named.ID, n)
	_, err := s.requests.add(ctx, &named)
	return err
}

// idFromContents must not change between releases, or a file that is imported again would count twice.
// It takes no secret, which could be guessed from it.
func idFromContents(r *record.Request) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %.3f %d %d %q %q %q", r.StartedAt.UnixMicro(), r.LatencyMS.V,
		r.PromptTokens.V, r.CompletionTokens.V, r.Upstream, r.Model, r.Client))
	return fmt.Sprintf("row-%x", sum[:12])
}
