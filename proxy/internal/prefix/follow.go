package prefix

import (
	"hash/maphash"
	"slices"
	"time"

	"tacho/store/record"
)

const (
	// distinctive is the length from which two people are unlikely to send the same message.
	distinctive = 48
	edgeBytes   = 24
	// replyWithin is how long a greeting is expected to be followed up.
	replyWithin = 10 * time.Minute
)

// The kinds of key under which a turn is filed, which are also their places in its keys.
const (
	// byHistory finds the turns that a request extends.
	byHistory = iota
	// byTail is the last two messages, which a sliding window or a compaction keeps.
	byTail
	// byShape is the first message, and the last answer with its place. They stay when a client
	// trims old results or moves a reminder.
	byShape
	byResponse
	// byAnswer files no turn. It marks an answer as one that the sender has used.
	byAnswer
)

// A search looks for the turn before a request, among those of its sender.
type search struct {
	*memory
	*rendering
	sender uint64
	marks  []mark
	turn   *turn
}

// A lineage is what a search found: nothing, for a new conversation.
type lineage struct {
	before, retried *turn
	rewritten       bool
	// forgotten is set if there was a turn before, and it is no longer held.
	forgotten bool
}

func (s *search) key(kind, sum uint64) uint64 { return join(s.sender+kind, sum) }

func (s *search) historyKey(messages int) uint64 {
	return s.key(byHistory, s.messages[messages-1].chain)
}

func (s *search) tailKey(messages int) uint64 {
	return s.key(byTail, join(s.messages[messages-2].sum, s.messages[messages-1].sum))
}

func (s *search) shapeKey(answer int) uint64 {
	return s.key(byShape, join(s.messages[0].sum+uint64(answer), s.messages[answer].sum))
}

// lastAnswer returns the messages from..to that make the last answer before end. to is 0 if there is none.
func (s *search) lastAnswer(end int) (from, to int) {
	for to = end; to > 0 && !s.messages[to-1].answer; {
		to--
	}
	for from = to; from > 0 && s.messages[from-1].answer; {
		from--
	}
	return from, to
}

// inMessages searches for a request that holds its whole history.
func (s *search) inMessages() lineage {
	count := len(s.messages)
	asked, answered := s.lastAnswer(count)
	s.turn.keys[byHistory] = s.historyKey(count)
	s.turn.greeting = count == 1 && s.messages[0].size < distinctive
	if answered > 0 && count > 1 {
		s.turn.keys[byTail] = s.tailKey(count)
		s.turn.keys[byShape] = s.shapeKey(answered - 1)
		s.turn.edges = s.edges(min(answered, count-1))
	}
	if retried := s.retried(); retried != nil {
		return lineage{retried: retried}
	}
	for n := count - 1; n > 0; n-- {
		key := s.historyKey(n)
		if before := s.likeliest(s.turns.index[key]); before != nil {
			// A request that went unread may lie between them.
			return lineage{before: before, forgotten: n < asked && before.at <= s.skipped}
		}
		if s.seen.find(key) != 0 {
			return lineage{forgotten: true}
		}
		if n == asked {
			// This is where the turn before would have ended.
			if before := s.rewritten(asked); before != nil {
				return lineage{before: before, rewritten: true}
			}
		}
	}
	return lineage{}
}

// retried returns the turn that the request repeats.
func (s *search) retried() *turn {
	for _, t := range slices.Backward(s.turns.index[s.turn.keys[byHistory]]) {
		switch {
		case s.turn.greeting && !t.failed:
			return nil
		case t.whole == s.turn.whole, t.number != 1 && !s.plain:
			return t
		}
	}
	return nil
}

// likeliest chooses among turns with one history: the same tools and system prompt count most,
// then having no next turn yet. Greetings are taken in order, and others from the newest.
func (s *search) likeliest(alike []*turn) (best *turn) {
	bestScore := -1
	for _, t := range alike {
		score := 0
		if t.head == s.turn.head {
			score += 2
		}
		if !s.turns.isFollowed(t) {
			score++
		}
		if score > bestScore || score == bestScore && (!t.greeting || s.turn.at-best.at > replyWithin) {
			best = t
			bestScore = score
		}
	}
	return best
}

// rewritten returns the turn whose history the request has kept a part of, and changed. The
// request's last answer starts at asked.
func (s *search) rewritten(asked int) *turn {
	// A compaction may put a few messages of its own after those that it keeps.
	for n := min(len(s.messages)-1, asked+4); n >= max(2, asked-4); n-- {
		if t := s.nearest(s.tailKey(n), s.messages[n-1].size); t != nil {
			return t
		}
	}
	_, earlier := s.lastAnswer(asked)
	if earlier == 0 {
		return nil
	}
	t := s.nearest(s.shapeKey(earlier-1), s.messages[0].size)
	if t == nil || t.number != 1 {
		return t
	}
	// Prompts whose examples come from a pool can have that shape too. But they bring no new
	// answer, and nothing of the other's query.
	edges := s.edges(earlier)
	sameQuery := edges[0] == t.edges[0] || edges[1] == t.edges[1]
	if !sameQuery || s.seen.find(s.key(byAnswer, s.messages[asked].sum)) != 0 {
		return nil
	}
	return t
}

// edges hashes the start and the end of a message, one of which a client that adds to it leaves alone.
func (s *search) edges(index int) [2]uint64 {
	m := s.messages[index]
	text := s.text[m.end-m.size : m.end]
	size := min(len(text), edgeBytes)
	return [2]uint64{maphash.Bytes(s.seed, text[:size]), maphash.Bytes(s.seed, text[len(text)-size:])}
}

// nearest returns the unfollowed turn under key that has most in common with the request. The key
// stands for two messages. They are evidence enough if the one that the user wrote is long; else it
// takes a third.
func (s *search) nearest(key uint64, written int) (best *turn) {
	alike := s.turns.index[key]
	if len(alike) == 0 {
		return nil
	}
	most := 2
	if written >= distinctive {
		most = 1
	}
	mine := slices.Compact(slices.Sorted(slices.Values(s.turn.history)))
	for _, t := range slices.Backward(alike) {
		if common := countCommon(mine, t.history); common > most && !s.turns.isFollowed(t) {
			best = t
			most = common
		}
	}
	return best
}

// countCommon counts those of sorted that are in others.
func countCommon(sorted, others []uint64) (common int) {
	counted := make([]bool, len(sorted))
	for _, sum := range others {
		if i, found := slices.BinarySearch(sorted, sum); found && !counted[i] {
			counted[i] = true
			common++
		}
	}
	return common
}

// inText searches for a prompt without messages, which follows one that it starts with. A turn is
// filed under the start of its last block, as that is a block's start in any longer prompt too.
func (s *search) inText() lineage {
	last := len(s.marks) - 1
	if last == 0 || len(s.text)-s.systemEnd < distinctive {
		return lineage{}
	}
	s.turn.keys[byHistory] = s.key(byHistory, s.marks[last-1].sum)
	if retried := s.retried(); retried != nil {
		return lineage{retried: retried}
	}
	for _, from := range slices.Backward(s.marks[:last]) {
		var longest *turn
		for _, t := range s.turns.index[s.key(byHistory, from.sum)] {
			if t.size <= from.end || t.size >= len(s.text) || longest != nil && t.size < longest.size {
				continue
			}
			if t.whole == join(from.sum, maphash.Bytes(s.seed, s.text[from.end:t.size])) {
				longest = t
			}
		}
		if longest != nil {
			return lineage{before: longest}
		}
	}
	return lineage{}
}

// byPrevious searches for a request that names the response before it.
func (s *search) byPrevious() lineage {
	key := s.key(byResponse, maphash.Bytes(s.seed, s.previous))
	s.turn.keys[byHistory] = join(key, s.historyKey(len(s.messages)))
	found := lineage{before: s.likeliest(s.turns.index[key]), retried: s.retried()}
	found.forgotten = found.before == nil && found.retried == nil
	return found
}

// breakFrom returns where the request first differs from the turn before.
func (s *search) breakFrom(found lineage) breakage {
	now := s.turn
	before := found.before
	sameSystem := slices.Equal(now.system, before.system)
	if len(s.previous) > 0 {
		// The server itself puts back the system messages of the first input.
		sameSystem = now.instructions == before.instructions
	}
	switch {
	case s.plain:
	case !slices.Equal(now.tools, before.tools):
		return breakage{part: record.InTools, at: commonStart(now.tools, before.tools)}
	case !sameSystem:
		offset := 0
		for range commonStart(now.system, before.system) {
			offset = nextBlock(offset)
		}
		return breakage{part: record.InSystem, at: offset}
	case found.rewritten:
		if same := commonStart(now.history, before.history); same < min(len(before.history), len(now.history)) {
			return breakage{part: record.InHistory, at: s.messages[same].index}
		}
	}
	return breakage{}
}

func commonStart(a, b []uint64) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
