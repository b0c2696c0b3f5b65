package measure

import (
	"math"
	"unicode"
)

const (
	// thoughtMarkup is the tokens of a thought that never show as its text: two
	// tags and a newline.
	thoughtMarkup = 3
	// toolCallMarkup is about what a template wraps around a tool call.
	toolCallMarkup = 12
)

// weigh adds a chunk's worth in tokens. It follows how BPE tokenizers split
// text before merging: a token never spans two words, and scripts differ in how
// many characters fit in one. docs/servers.md has the measured error.
func (t *tally) weigh(chunk string) {
	const (
		other = iota
		letter
		digit
		space
		mark
	)
	var weight, foreign float64
	last := other
	run := 0
	for _, r := range chunk {
		latin := r|0x20 >= 'a' && r|0x20 <= 'z'
		if latin && last == letter && run < 6 {
			run++ // most characters, and they weigh nothing
			continue
		}
		// first is the weight of a character that starts a run of its class, and further that of a later one.
		class := mark
		first, further := 1.0, 0.3
		switch {
		case latin:
			class = letter
			further = 0.2
		case r >= '0' && r <= '9':
			class = digit
			further = 0.6
			if last == space {
				first = 2
			}
		case r == ' ':
			class = space
			first, further = 0, 0
			if run == 1 {
				further = 1
			}
		case r == '\n':
			further = 0
		case r < unicode.MaxASCII:
		case r >= 0x2e80 && r < 0xd800: // Chinese, Japanese and Korean
			class = letter
			first, further = 1, 0.7
		case r >= 0x900 && r < 0x1e00: // Indic scripts and Thai
			class = letter
			further = 0.45
		case unicode.IsLetter(r):
			class = letter
			further = 0.25
		case r > 0xffff: // emoji
			class = other
			first, further = 1.5, 1.5
		}
		if r > unicode.MaxASCII {
			foreign++
		}
		if class == last {
			weight += further
			run++
		} else {
			weight += first
			last = class
			run = 1
		}
	}
	weight = max(weight, 1)
	t.weight += weight
	t.wide = t.wide || foreign > 0
	// Servers hold back a character until all of its tokens have come, and small
	// vocabularies need several for one.
	t.surplus += weight - 1 + foreign*0.05
	if weight >= 2.5 {
		t.crowded++
	}
}

func (t *tally) merge(other *tally) {
	t.chunks += other.chunks
	t.chars += other.chars
	t.weight += other.weight
	t.surplus += other.surplus
	t.crowded += other.crowded
	t.visible = t.visible || other.visible
	t.wide = t.wide || other.wide
}

// estimate is the text's length in tokens, from the text alone. Where a server
// sends each token as it comes, the chunks count them better than any guess.
func (t *tally) estimate() int64 {
	if t.crowded*5 <= t.chunks {
		return t.chunks
	}
	return int64(math.Round(t.weight))
}

// splitTotal returns the thought's part of a known total. Every chunk is at
// least one token; the rest go where the text shows chunks holding several.
func splitTotal(total int64, thought, answer *tally) int64 {
	if !answer.visible {
		return total
	}
	chunks := thought.chunks + answer.chunks
	if total <= chunks {
		return int64(math.Round(float64(total*thought.chunks) / float64(chunks)))
	}
	markup := min(total-chunks, thoughtMarkup)
	// The small share by chunks decides when the text shows nothing.
	ofThought := thought.surplus + 0.01*float64(thought.chunks)
	ofAnswer := answer.surplus + 0.01*float64(answer.chunks)
	rest := float64(total-chunks-markup) * ofThought / (ofThought + ofAnswer)
	return thought.chunks + markup + int64(math.Round(rest))
}
