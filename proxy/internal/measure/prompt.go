package measure

import (
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// readPrompts reads a prompt to which the server adds no template. A list of prompts gets
// n choices for each; a list of numbers is one prompt, already tokenized.
func (q *Request) readPrompts(v gjson.Result) {
	if v.IsArray() && v.Get("0").Type != gjson.Number {
		q.prompts = v.Get("#").Int()
	}
	q.rawPrompts = v
}

// A rawPrompt is what a reply's reader must know of such a prompt, without its text.
type rawPrompt struct {
	// length and sum tell an echo of it.
	length int
	sum    uint32
	// opens is the tag of a thought that it leaves open.
	opens *tagPair
}

// describePrompts runs last, as echo can follow the prompt.
func (q *Request) describePrompts() {
	describe := func(text string) {
		p := rawPrompt{opens: openThought(text)}
		if q.echo {
			p.length = len(text)
			p.sum = crc32.ChecksumIEEE([]byte(text))
		}
		q.described = append(q.described, p)
	}
	if q.rawPrompts.Type == gjson.String {
		describe(q.rawPrompts.Str)
	} else if q.prompts > 0 && q.prompts <= maxChoices {
		items(q.rawPrompts, func(prompt gjson.Result) { describe(prompt.Str) })
	}
	q.rawPrompts = gjson.Result{}
}

func openThought(prompt string) *tagPair {
	prompt = strings.TrimRight(prompt, " \r\n")
	for i := range thoughtTags {
		if tag := &thoughtTags[i]; !tag.isWord() && strings.HasSuffix(prompt, tag.open) {
			return tag
		}
	}
	return nil
}

// choicesEach is the number of choices for each prompt.
func (q *Request) choicesEach() int64 { return max(q.choices/max(q.prompts, 1), 1) }

// promptOf describes the prompt that a choice continues, as far as that is known.
func (q *Request) promptOf(choice int64) rawPrompt {
	if i := choice / q.choicesEach(); i < int64(len(q.described)) {
		return q.described[i]
	}
	return rawPrompt{}
}

// cutEcho returns a choice's first text less the prompt, which servers repeat in one piece.
func (p rawPrompt) cutEcho(text string) (rest string, found bool) {
	if p.length == 0 || len(text) < p.length || crc32.ChecksumIEEE([]byte(text[:p.length])) != p.sum {
		return text, false
	}
	return text[p.length:], true
}

// billingHeader starts the line that Claude Code puts before its system prompt. It has a
// new value in each request, and vLLM drops it.
const billingHeader = "x-anthropic-billing-header"

// billingLine ends with its last field, as a gateway may join the prompt on without a break.
var billingLine = regexp.MustCompile(`^` + billingHeader + `:?(( *[\w.-]+=[^;\s]*;?)+|.*) *[\r\n]*`)

// BillingLineSize is the length of that line at the start of a system prompt, or 0.
func BillingLineSize(system []byte) int { return len(system) - len(withoutBillingLine(view(system))) }

func withoutBillingLine(system string) string {
	if !strings.HasPrefix(system, billingHeader) {
		return system
	}
	return system[len(billingLine.FindString(system)):]
}
