// Package prefix follows conversations, and finds what their prompts repeat and where they break.
//
// It remembers only hashes, under a key that never leaves memory, and within a bound. It does no
// I/O and never sees a clock. docs/conversations.md says what is compared.
package prefix

import (
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"tacho/store/record"
)

const (
	// MaxBody is the largest body that is read.
	MaxBody = 256 << 20
	// WorkingCopies is the memory that reading a body takes, itself included, in times its size.
	WorkingCopies = 4
	// maxPooled is the largest body whose buffers are used again.
	maxPooled = 2 << 20
)

// A Cache remembers recent prompts. It is safe for concurrent use.
type Cache struct {
	seed       maphash.Seed
	started    time.Time
	renderings sync.Pool

	mu sync.Mutex
	memory
}

// memory is what a cache's lock guards. Its times count from the cache's start.
type memory struct {
	// seen holds the marks of the prompts that servers have read, and the history of each turn,
	// by which one that has been forgotten is told from one that never was.
	seen  hashSet
	turns turns
	// skipped is when a request last went unread.
	skipped time.Duration
}

// NewCache returns a cache that holds at most limit bytes: half for blocks, and half for turns.
func NewCache(limit int, now time.Time) *Cache {
	c := &Cache{seed: maphash.MakeSeed(), started: now}
	c.skipped = -1
	c.renderings.New = func() any { return &rendering{seed: c.seed} }
	c.seen.buckets = make([]bucket, max(1, limit/2/bucketBytes))
	c.turns = turns{limit: limit / 2, index: map[uint64][]*turn{}}
	return c
}

// A Request is one that has gone to a server.
type Request struct {
	Body            []byte
	API             record.API
	Runtime         record.Runtime
	Upstream, Model string
	Sender          Sender
	At              time.Time
}

// A Sender is who a request came from. A conversation has only one.
type Sender struct{ Client, UserAgent, KeyHash, User string }

// A Prompt is what was found about a request. It keeps no reference to the body.
type Prompt struct {
	cache  *Cache
	turn   *turn
	sender uint64
	// unread are the sums of its marks, until the server has read it.
	unread []uint64
	share  record.Opt[float64]
}

// Skip notes that a request went unread, so that turns are not counted across it.
func (c *Cache) Skip(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped = now.Sub(c.started)
}

// Observe compares a request with the earlier ones. It returns nil if it holds no prompt to compare.
func (c *Cache) Observe(q *Request) *Prompt {
	if len(q.Body) > MaxBody {
		return nil
	}
	r := c.renderings.Get().(*rendering) //nolint:forcetypeassert // it holds no other kind
	if len(q.Body) <= maxPooled {
		defer c.recycle(r)
	}
	r.api = q.API
	r.runtime = q.Runtime
	if !r.render(q.Body) {
		return nil
	}
	upstream := maphash.String(c.seed, q.Upstream)
	model := join(upstream, maphash.String(c.seed, record.ModelName(q.Model)))
	s := search{memory: &c.memory, rendering: r, sender: join(upstream, maphash.Comparable(c.seed, q.Sender))}
	s.marks = r.marks(join(model, maphash.Bytes(c.seed, r.salt)))
	s.turn = r.describe()
	s.turn.at = q.At.Sub(c.started)
	s.turn.whole = s.marks[len(s.marks)-1].sum
	s.turn.model = model
	if len(r.previous) > 0 {
		// The history that the server puts after the instructions is not here to be marked.
		s.marks = slices.DeleteFunc(s.marks, func(m mark) bool { return m.end > r.instructionsEnd })
	}

	unread := sums(s.marks)

	c.mu.Lock()
	defer c.mu.Unlock()
	found := s.find()
	s.place(found)
	share := s.share(found)
	s.remember(found)
	return &Prompt{cache: c, turn: s.turn, sender: s.sender, unread: unread, share: share}
}

func (c *Cache) recycle(r *rendering) {
	r.body.raw = nil
	r.previous = nil
	r.salt = nil
	c.renderings.Put(r)
}

// marks ends a block with each part too, so that a turn that only grew repeats all of the last.
func (r *rendering) marks(scope uint64) []mark {
	marks := r.blocks[:0]
	from := mark{sum: scope}
	markUpTo := func(end int) {
		if end > from.end {
			marks = appendMarks(marks, r.seed, from, r.text[:end])
			from = marks[len(marks)-1]
		}
	}
	markUpTo(r.toolsEnd())
	markUpTo(r.systemEnd)
	for _, m := range r.messages {
		markUpTo(m.end)
	}
	markUpTo(len(r.text))
	r.blocks = marks
	return marks
}

// describe hashes each part apart from the others, so that one can be compared when another changed.
func (r *rendering) describe() *turn {
	t := &turn{carried: r.length(r.instructionsEnd, len(r.text))}
	t.size = r.length(0, r.instructionsEnd) + t.carried
	if r.plain {
		return t
	}
	t.tools = make([]uint64, len(r.toolEnds))
	start := 0
	for i, end := range r.toolEnds {
		t.tools[i] = maphash.Bytes(r.seed, r.text[start:end])
		t.head = join(t.head, t.tools[i])
		start = end
	}
	r.systemBlocks = appendMarks(r.systemBlocks[:0], r.seed, mark{}, r.text[start:r.systemEnd])
	t.system = sums(r.systemBlocks)
	for _, sum := range t.system {
		t.head = join(t.head, sum)
	}
	t.instructions = maphash.Bytes(r.seed, r.text[start:r.instructionsEnd])
	t.history = make([]uint64, len(r.messages))
	for i, m := range r.messages {
		t.history[i] = m.sum
	}
	return t
}

func (s *search) find() lineage {
	switch {
	case s.plain:
		return s.inText()
	case len(s.previous) > 0:
		return s.byPrevious()
	}
	return s.inMessages()
}

// place gives the turn its conversation, its number and its break.
func (s *search) place(found lineage) {
	t := s.turn
	switch before := found.before; {
	case found.retried != nil:
		t.conversation = found.retried.conversation
		t.number = found.retried.number
		if found.retried.failed {
			// The server has yet to meet that break.
			t.broke = found.retried.broke
		}
	case found.forgotten:
		t.conversation = newName()
	case before == nil:
		t.conversation = newName()
		t.number = 1
	default:
		t.conversation = before.conversation
		if before.number > 0 {
			t.number = before.number + 1
		}
		if before.greeting && s.turns.isFollowed(before) {
			// That greeting was somebody else's.
			t.conversation = newName()
		} else {
			t.broke = s.breakFrom(found)
		}
	}
}

func newName() string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), rand.Uint64()))
}

// share counts only the prompts that are remembered, so it can be low but not high. Leaving out the
// low ones after a start or a loss would inflate every average.
func (s *search) share(found lineage) record.Opt[float64] {
	t := s.turn
	repeated := s.length(0, s.seen.repeated(s.marks, t.at))
	if len(s.previous) > 0 {
		before := found.before
		if before == nil {
			return record.Opt[float64]{}
		}
		t.size += before.carried
		t.carried += before.carried
		switch {
		case found.retried != nil && found.retried.whole == t.whole && found.retried.cachedFor(t):
			repeated = t.size
		case before.cachedFor(t) && s.breakFrom(found) == breakage{}:
			repeated = before.size
		}
	}
	return record.Some(math.Round(1e4*float64(repeated)/float64(t.size)) / 1e4)
}

// cachedFor reports whether a cache could still have held t when next came.
func (t *turn) cachedFor(next *turn) bool {
	return t.read && t.model == next.model && next.at-t.at < recently
}

func (s *search) remember(found lineage) {
	switch {
	case found.retried != nil:
		s.turns.follow(found.retried)
	case found.before != nil:
		s.turns.follow(found.before)
	default:
		for _, m := range s.messages {
			if m.answer {
				s.seen.add(s.key(byAnswer, m.sum), s.turn.at)
			}
		}
	}
	if key := s.turn.keys[byHistory]; key != 0 {
		s.seen.add(key, s.turn.at)
		s.turns.add(s.turn)
	}
}

// Read notes that the server has read the prompt, so that its cache could hold it.
func (p *Prompt) Read(now time.Time) {
	c := p.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	p.turn.read = true
	at := now.Sub(c.started)
	for _, sum := range p.unread {
		c.seen.add(sum, at)
	}
	p.unread = nil
}

// Failed notes that the request ended with no sign that the server had read it.
func (p *Prompt) Failed() {
	p.cache.mu.Lock()
	defer p.cache.mu.Unlock()
	p.turn.failed = true
}

// Answered notes the id by which a later request may name the response, and that one's length.
func (p *Prompt) Answered(id string, size int) {
	c := p.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	t := p.turn
	if t.queue == nil || t.keys[byResponse] != 0 {
		return
	}
	t.carried += size
	t.keys[byResponse] = join(p.sender+byResponse, maphash.String(c.seed, id))
	c.turns.file(t, t.keys[byResponse])
}

// Fill writes what was found into rec, which must hold the outcome. A request that the server
// turned away has a turn, but nothing that a cache could have served or missed.
func (p *Prompt) Fill(rec *record.Request) {
	t := p.turn
	rec.Conversation = t.conversation
	rec.Turn = record.Opt[int64]{V: t.number, Known: t.number > 0}
	if rec.Outcome == record.Rejected {
		return
	}
	rec.RepeatedShare = p.share
	if t.broke.part != "" {
		rec.PrefixBreak = t.broke.part
		rec.PrefixBreakAt = record.Some(int64(t.broke.at))
	}
}
