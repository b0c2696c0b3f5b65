// Package databases reads what --db names as one: files, central stores, or both.
package databases

import (
	"context"
	"errors"
	"slices"

	"tacho/store"
	"tacho/store/postgres"
)

// A Reader keeps its connections to the stores. It is for any number of goroutines.
type Reader struct {
	paths    []string
	stores   []*postgres.Store
	hashKeys [][]byte
}

// Connect takes paths and URLs. hashKey is the fleet's, or empty.
func Connect(ctx context.Context, names []string, hashKey string) (*Reader, error) {
	r := &Reader{}
	if hashKey != "" {
		r.hashKeys = [][]byte{[]byte(hashKey)}
	}
	for _, name := range names {
		if !postgres.IsURL(name) {
			r.paths = append(r.paths, name)
			continue
		}
		if slices.Contains(r.Stores(), postgres.Redacted(name)) {
			continue
		}
		central, err := postgres.Open(ctx, name)
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		r.stores = append(r.stores, central)
	}
	return r, nil
}

// Open returns the files and the stores' hosts as they are now. The caller closes it.
func (r *Reader) Open(ctx context.Context) (*store.Set, error) {
	var hosts []store.Member
	for _, central := range r.stores {
		members, err := central.Members(ctx, r.hashKeys...)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, members...)
	}
	return store.OpenSetWith(ctx, r.paths, hosts...)
}

// Stores are their URLs, without the passwords.
func (r *Reader) Stores() (names []string) {
	for _, central := range r.stores {
		names = append(names, central.String())
	}
	return names
}

// Close closes the connections to the stores.
func (r *Reader) Close() (err error) {
	for _, central := range r.stores {
		err = errors.Join(err, central.Close())
	}
	return err
}
