package webhook

import (
	"encoding/json"
	"regexp"
	"strings"
)

// A Text is for people to read in a chat. It holds names that clients chose, so in JSON it
// is written such that it can neither notify anyone nor become a link. That holds in the
// plain format too, since chat servers take any JSON with a "text".
type Text string

var (
	// dottedWord finds what could be a domain, and domainDot the dots that make it one.
	// Browsers take the three wide full stops for dots as well.
	dottedWord = regexp.MustCompile(`\S+[.。．｡]\pL[\pL\pN]*`)
	domainDot  = regexp.MustCompile(`[.。．｡](\pL)`)
	// schemeWithoutSlashes finds the links that need neither a domain nor "://".
	schemeWithoutSlashes = regexp.MustCompile(`(?i)\b(mailto|tel|sms):(\S)`)
	channelName          = regexp.MustCompile(`#(\pL)`)
)

// MarshalJSON writes the text disarmed. Slack links bare URLs and domains by itself, and its
// incoming webhooks ignore the "parse" that would turn that off, so those are broken visibly.
func (t Text) MarshalJSON() ([]byte, error) {
	text := dottedWord.ReplaceAllStringFunc(string(t), breakDomains)
	text = schemeWithoutSlashes.ReplaceAllString(text, "$1[:]$2")
	text = channelName.ReplaceAllString(text, "＃$1")
	text = strings.NewReplacer(
		// These three are Slack's control characters, as in <!channel> and <URL|label>.
		"&", "&amp;",
		"<", "&lt;",
		">", "&gt;",
		"://", "[:]//",
		// Slack's imitators notify at a bare @channel, and read Markdown's links.
		"@", "＠",
		"](", "] (",
	).Replace(text)
	return json.Marshal(text)
}

func breakDomains(word string) string {
	// Advice names this server, and cpp is no top-level domain.
	if strings.TrimLeft(word, "(") == "llama.cpp" {
		return word
	}
	return domainDot.ReplaceAllString(word, "[.]$1")
}
