package postgres

import (
	"context"

	"tacho/store/internal/schema"
	"tacho/store/record"
)

// scanSamples visits those that ended in span, in the order of the table's key.
func scanSamples[T any, P schema.Row[T]](
	ctx context.Context, h *host, table string, span record.Span, visit func(*T) error, key ...string,
) error {
	var current T
	p := &pager{
		host:   h,
		table:  table,
		fields: P(&current).Fields(),
		start:  bound{sql: "to_at > ?", args: []any{span.From}},
		end:    bound{sql: "to_at <= ?", args: []any{span.To}},
		visit:  visitCopy(&current, visit),
	}
	p.key = named(p.fields, key...)
	return p.run(ctx)
}

func (h *host) ServerSamples(ctx context.Context, span record.Span, visit func(*record.ServerSample) error) error {
	return scanSamples(ctx, h, "server_samples", span, visit, "to_at", "upstream")
}

func (h *host) GPUSamples(ctx context.Context, span record.Span, visit func(*record.GPUSample) error) error {
	return scanSamples(ctx, h, "gpu_samples", span, visit, "to_at", "upstream", "gpu")
}
