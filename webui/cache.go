package webui

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
)

const (
	// A result is kept for this many times as long as it took to build. So a small
	// database is always fresh, and reloading a large one takes little CPU.
	keepFactor       = 60
	minKeep, maxKeep = 500 * time.Millisecond, 5 * time.Minute
)

// A cache keeps the last few results of slow work. Caches that share a turn build one result at a time.
type cache[K comparable, V any] struct {
	turn *semaphore.Weighted
	kept *lru.Cache[K, expiring[V]]
}

type expiring[V any] struct {
	value V
	until time.Time
}

func newCache[K comparable, V any](turn *semaphore.Weighted, size int) *cache[K, V] {
	kept, _ := lru.New[K, expiring[V]](size) // it fails only for a size below 1
	return &cache[K, V]{turn: turn, kept: kept}
}

func (c *cache[K, V]) fresh(key K) (V, bool) {
	kept, _ := c.kept.Get(key)
	return kept.value, time.Now().Before(kept.until)
}

// find returns a fresh result that will do, under whatever key.
func (c *cache[K, V]) find(willDo func(V) bool) (none V, found bool) {
	for _, key := range c.kept.Keys() {
		if kept, _ := c.kept.Peek(key); time.Now().Before(kept.until) && willDo(kept.value) {
			return c.fresh(key)
		}
	}
	return none, false
}

// of returns the key's result, and builds it if need be. build holds the turn, so it must not ask for it again.
func (c *cache[K, V]) of(ctx context.Context, key K, build func() (V, error)) (none V, _ error) {
	if value, ok := c.fresh(key); ok {
		return value, nil
	}
	if err := awaitTurn(ctx, c.turn); err != nil {
		return none, err
	}
	defer c.turn.Release(1)
	if value, ok := c.fresh(key); ok {
		return value, nil
	}
	c.kept.Remove(key)
	start := time.Now()
	value, err := build()
	if err != nil {
		return none, err
	}
	keep := min(max(keepFactor*time.Since(start), minKeep), maxKeep)
	c.kept.Add(key, expiring[V]{value: value, until: time.Now().Add(keep)})
	// A UI that nobody looks at gives the memory back.
	time.AfterFunc(keep, func() {
		if kept, _ := c.kept.Peek(key); !time.Now().Before(kept.until) {
			c.kept.Remove(key)
		}
	})
	return value, nil
}
