package rollup

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"
)

// Version rises with every change to what a rollup holds or means. A store discards
// the rollups of any other.
const Version = 7

// Encoded is a rollup as it is stored. Its detail can be left unread.
type Encoded struct{ Main, Detail []byte }

// A Codec encodes and decodes rollups, for any number of goroutines.
type Codec struct {
	packer   *zstd.Encoder
	unpacker *zstd.Decoder
}

// maxDecoded is far above any real rollup, and keeps a damaged one from taking all memory.
const maxDecoded = 1 << 28

// NewCodec returns a codec. It needs no closing.
func NewCodec() *Codec {
	// These fail only for options that are out of range.
	packer, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<20), zstd.WithAllLitEntropyCompression(true))
	unpacker, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecoderMaxMemory(maxDecoded))
	return &Codec{packer: packer, unpacker: unpacker}
}

// Encode takes a rollup that has its detail.
func (c *Codec) Encode(r *Rollup) (Encoded, error) {
	main := *r
	main.Detail = nil
	var e Encoded
	var err error
	if e.Main, err = encode(c, &main); err != nil {
		return e, err
	}
	e.Detail, err = encode(c, r.Detail)
	return e, err
}

// Decode fails if e is damaged. It leaves the detail out if e lacks it.
func (c *Codec) Decode(e Encoded) (*Rollup, error) {
	r, err := decode[Rollup](c, e.Main)
	if err == nil && e.Detail != nil {
		r.Detail, err = decode[Breakdown](c, e.Detail)
	}
	if err == nil && !r.sound() {
		err = errors.New("it contradicts itself")
	}
	if err != nil {
		return nil, fmt.Errorf("a rollup is damaged: %w", err)
	}
	return r, nil
}

// Intact reports whether both parts of e are as they were encoded. It is much quicker than Decode.
func (c *Codec) Intact(e Encoded) bool {
	for _, packed := range [][]byte{e.Main, e.Detail} {
		if plain, err := c.unpacker.DecodeAll(packed, nil); err != nil || len(plain) == 0 {
			return false
		}
	}
	return true
}

func encode[T Rollup | Breakdown](c *Codec, value *T) ([]byte, error) {
	var plain bytes.Buffer
	if err := gob.NewEncoder(&plain).Encode(value); err != nil {
		return nil, err
	}
	return c.packer.EncodeAll(plain.Bytes(), nil), nil
}

// decode relies on zstd's checksum to find damage.
func decode[T Rollup | Breakdown](c *Codec, packed []byte) (*T, error) {
	plain, err := c.unpacker.DecodeAll(packed, nil)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, gob.NewDecoder(bytes.NewReader(plain)).Decode(value)
}
