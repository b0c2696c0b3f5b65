package measure

import (
	"regexp"
	"strings"
	"time"

	"tacho/store/record"
)

const (
	noticeRule  = "━━━━━\n"
	noticeStart = noticeRule + "llama-swap loading model:"
	// noticeTail holds the notice's last two lines.
	noticeTail = 64
)

var noticeDuration = regexp.MustCompile(`Done! \((\d{1,6}\.\d+s)\)`)

// A loadingNotice takes out of a thought the progress that llama-swap streams there while
// it loads a model. That comes first, between two rules, in pieces of a few characters.
type loadingNotice struct {
	state noticeState
	held  string // noticeAwaited: all text so far; noticeOpen: its end
	// loadMS is set once the notice has closed.
	loadMS record.Opt[float64]
}

type noticeState uint8

const (
	noticeAwaited noticeState = iota
	noticeOpen
	noticeClosed // only the blank line that follows it is still to come
	noticeOver
)

// filter returns the part of text, which came at now, that the model generated.
func (n *loadingNotice) filter(text string, now time.Duration) string {
	if n.state == noticeAwaited {
		text = n.await(text)
	}
	if n.state == noticeOpen {
		text = n.skip(text, now)
	}
	if n.state == noticeClosed && text != "" && text != " " {
		n.state = noticeOver
		return strings.TrimPrefix(strings.TrimPrefix(text, " \n"), "\n")
	}
	if n.state == noticeClosed {
		return ""
	}
	return text
}

func (n *loadingNotice) await(text string) string {
	all := n.held + text
	n.held = ""
	if rest, ok := strings.CutPrefix(all, noticeStart); ok {
		n.state = noticeOpen
		return rest
	}
	if strings.HasPrefix(noticeStart, all) {
		n.held = strings.Clone(all)
		return ""
	}
	n.state = noticeOver
	return all
}

func (n *loadingNotice) skip(text string, now time.Duration) string {
	notice, rest, closed := strings.Cut(n.held+text, noticeRule)
	n.held = strings.Clone(notice[max(0, len(notice)-noticeTail):])
	if !closed {
		return ""
	}
	took := now
	if said := noticeDuration.FindStringSubmatch(n.held); said != nil {
		took, _ = time.ParseDuration(said[1]) // the pattern admits nothing else
	}
	n.state = noticeClosed
	n.loadMS = record.Millis(took)
	return rest
}
