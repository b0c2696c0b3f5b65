package store

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tacho/store/record"
)

const (
	// secretBudget bounds the memory of the secrets that a keyring remembers.
	secretBudget = 8 << 20
	// maxSecret keeps one huge system prompt from pushing out all the others.
	maxSecret = secretBudget / 8
	// originOverhead is about what an origin costs besides its secret.
	originOverhead = 260
)

// A hasher keeps keyed hashes ready, as setting one up costs more than using it.
type hasher struct {
	key  []byte
	macs sync.Pool
}

func newHasher(key []byte) *hasher {
	return &hasher{key: key, macs: sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

func (h *hasher) hash(secret string) string {
	mac := h.macs.Get().(hash.Hash) //nolint:forcetypeassert // it holds no other kind
	defer h.macs.Put(mac)
	mac.Reset()
	_, _ = io.WriteString(mac, secret) // a hash takes any bytes
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// id tells keys apart without giving them away.
func (h *hasher) id() string { return h.hash("tacho: the id of this key") }

// A keyring hashes secrets under the database's key. A request cannot wait for that
// key to be read, and the database may be replaced before the request is stored. So
// the keyring remembers the latest secrets, in memory only, to hash them again.
//
// With a fleet's shared key it hashes under that, and only passes the database's own on.
type keyring struct {
	current, own atomic.Pointer[hasher]
	shared       bool

	mu      sync.Mutex
	origins *simplelru.LRU[string, origin] // by hash
	// sums spares the latest secrets their hashing, which for a long system prompt the request waits for.
	sums map[origin]string
	size int
	// changedAt is when a key that had been used was last replaced.
	changedAt time.Time
}

// An origin is what a hash was made from.
type origin struct {
	hasher *hasher
	secret string // empty if it was too long to remember
}

// newKeyring starts with a random key, which a new database adopts.
func newKeyring(sharedKey string) *keyring {
	k := &keyring{shared: sharedKey != "", sums: map[origin]string{}}
	k.own.Store(newHasher(newKey()))
	k.current.Store(k.own.Load())
	if k.shared {
		k.current.Store(newHasher([]byte(sharedKey)))
	}
	// NewLRU fails only for a size below 1. The bound that counts is secretBudget.
	k.origins, _ = simplelru.NewLRU(math.MaxInt, func(_ string, o origin) {
		delete(k.sums, o)
		k.size -= len(o.secret) + originOverhead
	})
	return k
}

// Hash returns the keyed hash that is stored in place of a secret. If the database
// turns out to have another key, [Writer.Request] stores the hash under that one.
func (w *Writer) Hash(secret string) string { return w.keys.hash(secret) }

func (k *keyring) hash(secret string) string {
	if sum, known := k.recall(secret); known {
		return sum
	}
	made := origin{hasher: k.current.Load()}
	sum := made.hasher.hash(secret)

	k.mu.Lock()
	defer k.mu.Unlock()
	if made.hasher != k.current.Load() {
		k.changedAt = time.Now()
	}
	if _, known := k.origins.Get(sum); known {
		return sum
	}
	if len(secret) <= maxSecret {
		made.secret = strings.Clone(secret)
		k.sums[made] = sum
	}
	k.origins.Add(sum, made)
	k.size += len(made.secret) + originOverhead
	for k.size > secretBudget {
		k.origins.RemoveOldest()
	}
	return sum
}

// recall returns the hash of a secret that is remembered under the current key, and counts that as a use.
func (k *keyring) recall(secret string) (sum string, known bool) {
	if len(secret) > maxSecret {
		return "", false // looking it up would read all of it, under the lock that every request needs
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	sum, known = k.sums[origin{hasher: k.current.Load(), secret: secret}]
	k.origins.Get(sum)
	return sum, known
}

func (k *keyring) Key() []byte { return k.own.Load().key }

func (k *keyring) Use(key []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if bytes.Equal(key, k.Key()) {
		return
	}
	k.own.Store(newHasher(key))
	if k.shared {
		return
	}
	k.current.Store(k.own.Load())
	if k.origins.Len() > 0 {
		k.changedAt = time.Now()
	}
}

// keptHeader names the key in use, for a kept file.
func (k *keyring) keptHeader() keptHeader {
	return keptHeader{Format: keptFormat, KeyID: k.current.Load().id(), SharedKey: k.shared}
}

// accepts reports whether a kept file's hashes mean anything in this database.
func (k *keyring) accepts(kept keptHeader) bool {
	return kept.SharedKey || kept.KeyID == k.own.Load().id()
}

// rehash returns b with every hash under the current key, or unknown where that
// cannot be had. It changes no record, as others may still be reading them.
func (k *keyring) rehash(b *batch) *batch {
	k.mu.Lock()
	changedAt := k.changedAt
	k.mu.Unlock()
	if changedAt.IsZero() {
		return b
	}
	current := k.current.Load()
	done := map[string]string{"": ""}
	translate := func(sum string, startedAt time.Time) string {
		if again, ok := done[sum]; ok {
			return again
		}
		k.mu.Lock()
		from, known := k.origins.Peek(sum)
		k.mu.Unlock()
		switch {
		case !known && startedAt.After(changedAt), known && bytes.Equal(from.hasher.key, current.key):
			return sum
		case from.secret == "":
			return ""
		}
		done[sum] = current.hash(from.secret)
		return done[sum]
	}
	out := *b
	out.requests = make([]*record.Request, len(b.requests))
	for i, r := range b.requests {
		copied := *r
		replaceHashes(&copied, func(sum string) string { return translate(sum, r.StartedAt) })
		out.requests[i] = &copied
	}
	return &out
}

// replaceHashes puts each of r's keyed hashes through replace.
func replaceHashes(r *record.Request, replace func(sum string) string) {
	r.KeyHash = replace(r.KeyHash)
	r.SystemPrompt = replace(r.SystemPrompt)
	if sum, hashed := record.UserHash(r.User); hashed {
		r.User = record.HashedUser(replace(sum))
	}
}
