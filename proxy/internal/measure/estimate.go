package measure

import (
	"math"
	"unicode"
	"unicode/utf8"
)

const (
	// thoughtMarkup is the tokens of a thought that never show as its text: two
	// tags and a newline.
	thoughtMarkup = 3
	// toolCallMarkup is about what a template wraps around a tool call.
	toolCallMarkup = 12
)

// A charClass is a kind of character. Tokenizers split text where it changes.
type charClass uint8

const (
	other charClass = iota
	letter
	digit
	space
	mark
)

// oneTokenWord is the number of Latin letters that a word's first token holds.
const oneTokenWord = 6

func isLatin(b byte) bool { return (b|0x20)-'a' <= 'z'-'a' }

func startsWord(text string) bool { return len(text) > 1 && text[0] == ' ' && isLatin(text[1]) }

// plainWords weighs the words of Latin letters, each after one space, that text starts with. They are
// most of most texts. end is where they stop, and last the length of the last one.
func plainWords(text string) (weight float64, end, last int) {
	var words, further int
	for startsWord(text[end:]) {
		start := end + 1
		for end += 2; end < len(text) && isLatin(text[end]); {
			end++
		}
		last = end - start
		words++
		further += max(0, last-oneTokenWord)
	}
	return float64(words) + 0.2*float64(further), end, last
}

// weighChar returns r's class, its weight if it starts a run of that class, and its weight if it
// continues one. Before it came run characters of the class last.
func weighChar(r rune, last charClass, run int) (class charClass, first, further float64) {
	switch {
	case r < utf8.RuneSelf && isLatin(byte(r)):
		if run < oneTokenWord {
			return letter, 1, 0
		}
		return letter, 1, 0.2
	case r >= '0' && r <= '9':
		if last == space {
			return digit, 2, 0.6
		}
		return digit, 1, 0.6
	case r == ' ':
		if run == 1 {
			return space, 0, 1
		}
		return space, 0, 0
	case r == '\n':
		return mark, 1, 0
	case r < unicode.MaxASCII:
	case r >= 0x2e80 && r < 0xd800: // Chinese, Japanese and Korean
		return letter, 1, 0.7
	case r >= 0x900 && r < 0x1e00: // Indic scripts and Thai
		return letter, 1, 0.45
	case unicode.IsLetter(r):
		return letter, 1, 0.25
	case r > 0xffff: // emoji
		return other, 1.5, 1.5
	}
	return mark, 1, 0.3
}

// weigh adds a chunk's characters, and its worth in tokens. It follows how BPE
// tokenizers split text before merging: a token never spans two words, and scripts
// differ in how many characters fit in one. docs/servers.md has the measured error.
func (t *tally) weigh(chunk string) {
	var weight, foreign float64
	last := other
	run := 0
	for chunk != "" {
		if last != space && startsWord(chunk) {
			words, end, length := plainWords(chunk)
			weight += words
			last = letter
			run = length
			t.chars += int64(end)
			chunk = chunk[end:]
			continue
		}
		r, size := utf8.DecodeRuneInString(chunk)
		chunk = chunk[size:]
		t.chars++
		if r > unicode.MaxASCII {
			foreign++
		}
		if class, first, further := weighChar(r, last, run); class == last {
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
