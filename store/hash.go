package store

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"sync"
)

// A hasher keeps keyed hashes ready, as setting one up costs more than using it.
type hasher struct {
	key  []byte
	macs sync.Pool
}

func newHasher(key []byte) *hasher {
	return &hasher{key, sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

// Hash returns the keyed hash that is stored in place of a secret.
func (w *Writer) Hash(secret string) string {
	h := w.hasher.Load()
	mac := h.macs.Get().(hash.Hash) //nolint:forcetypeassert // it holds no other kind
	defer h.macs.Put(mac)
	mac.Reset()
	_, _ = io.WriteString(mac, secret) // a hash takes any bytes
	return hex.EncodeToString(mac.Sum(nil)[:8])
}
