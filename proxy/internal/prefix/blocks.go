package prefix

import (
	"hash/maphash"
	"math/bits"
	"time"
)

// recently is how long a prompt counts as one that a cache could still hold.
const recently = time.Hour

// nextBlock returns the end of the block that starts at offset. Blocks grow with the offset, so
// that a share is off by a 32nd at most, and a prompt of 400 KB has only 250 of them.
func nextBlock(offset int) int { return offset + max(16, offset/32) }

// join chains two keyed hashes.
func join(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0x9e3779b97f4a7c15, 0xd6e8feb86659fd93)
	return high ^ low ^ b
}

// A mark is the hash of a prompt from its start up to end.
type mark struct {
	sum uint64
	end int
}

// appendMarks marks the end of each of text's blocks. Those of from are kept, and continued.
func appendMarks(marks []mark, seed maphash.Seed, from mark, text []byte) []mark {
	for from.end < len(text) {
		end := min(nextBlock(from.end), len(text))
		from = mark{sum: join(from.sum, maphash.Bytes(seed, text[from.end:end])), end: end}
		marks = append(marks, from)
	}
	return marks
}

func sums(marks []mark) []uint64 {
	all := make([]uint64, len(marks))
	for i, m := range marks {
		all[i] = m.sum
	}
	return all
}

// A hashSet remembers hashes in a fixed space, with nothing for the garbage collector to trace.
type hashSet struct{ buckets []bucket }

// A bucket fills one cache line, the last used first. An entry is the low 40 bits of a hash and,
// in the 24 below them, the minute of its use.
type bucket [8]uint64

const (
	bucketBytes = 64
	minuteBits  = 24
	minuteMask  = 1<<minuteBits - 1
)

func (s *hashSet) bucket(sum uint64) *bucket {
	index, _ := bits.Mul64(sum, uint64(len(s.buckets)))
	return &s.buckets[index]
}

func isRecent(entry uint64, now time.Duration) bool {
	used := time.Duration(entry&minuteMask) * time.Minute
	return entry != 0 && now-used < recently+time.Minute
}

// find returns sum's entry, or 0.
func (s *hashSet) find(sum uint64) uint64 {
	for _, entry := range s.bucket(sum) {
		if entry&^minuteMask == sum<<minuteBits {
			return entry
		}
	}
	return 0
}

func (s *hashSet) add(sum uint64, now time.Duration) {
	b := s.bucket(sum)
	moving := sum<<minuteBits | uint64(now/time.Minute)&minuteMask
	for i := range b {
		b[i], moving = moving, b[i]
		if moving == 0 || moving&^minuteMask == sum<<minuteBits {
			return
		}
	}
}

// repeated returns the length of the longest start of a prompt that was added recently.
func (s *hashSet) repeated(marks []mark, now time.Duration) int {
	// Each bucket is a miss of the processor's cache. In a loop this short, many are fetched at once.
	var heads uint64
	for _, m := range marks {
		heads |= s.bucket(m.sum)[0]
	}
	if heads == 0 {
		return 0
	}
	for i := len(marks) - 1; i >= 0; i-- {
		if isRecent(s.find(marks[i].sum), now) {
			return marks[i].end
		}
	}
	return 0
}
