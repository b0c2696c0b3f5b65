package store

import (
	"context"

	"tacho/store/record"
)

// ServerSamples calls visit with each sample that ended in span, oldest first.
// It reuses one record.
func (db *DB) ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error {
	return scan(ctx, db, visit, "server_samples WHERE to_at > ? AND to_at <= ? ORDER BY to_at",
		span.From.UnixMicro(), span.To.UnixMicro())
}

// GPUSamples is like ServerSamples.
func (db *DB) GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error {
	return scan(ctx, db, visit, "gpu_samples WHERE to_at > ? AND to_at <= ? ORDER BY to_at",
		span.From.UnixMicro(), span.To.UnixMicro())
}
