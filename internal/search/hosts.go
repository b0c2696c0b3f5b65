package search

import (
	"context"
	"slices"
	"time"

	"tacho/store/record"
)

// A hostSet is a source that can say what it watched without a pass over the requests.
type hostSet interface {
	Len() int
	Background(ctx context.Context, span record.Span) (*record.Facts, error)
}

// Hosts returns those of a source that has several.
func Hosts(ctx context.Context, source Source) ([]record.Host, error) {
	set, ok := source.(hostSet)
	if !ok || set.Len() < 2 {
		return nil, nil
	}
	facts, err := set.Background(ctx, record.Span{From: time.Unix(0, 0), To: time.Unix(0, 0)})
	if err != nil {
		return nil, err
	}
	return facts.Hosts, nil
}

// SeveralServers reports whether the source has several hosts, or watched several upstreams during span.
func SeveralServers(ctx context.Context, source Source, span record.Span) (bool, error) {
	hosts, err := Hosts(ctx, source)
	set, ok := source.(hostSet)
	if err != nil || len(hosts) > 1 || !ok {
		return len(hosts) > 1, err
	}
	facts, err := set.Background(ctx, span)
	if err != nil {
		return false, err
	}
	another := func(u record.Uptime) bool { return u.Upstream != facts.Uptime[0].Upstream }
	return slices.ContainsFunc(facts.Uptime, another), nil
}
