package webui

import (
	"cmp"
	"testing"
)

func TestEveryPageWithNothingRecordedAnswersAndSaysWhatToDo(t *testing.T) {
	site := emptySite(t)
	tab := chromium.Tab(t)
	for path, want := range map[string]struct{ tab, answer, advice string }{
		"":             {"Overview", "cannot tell whether anything is wrong", "tacho serve"},
		"capacity":     {"Capacity", "cannot tell whether the server can take more", "tacho serve"},
		"changes":      {"Changes", "nothing to compare yet", `tacho note "`},
		"who":          {"Who", "cannot tell who uses the server", "tacho serve"},
		"presets":      {"Presets", "cannot tell whether the caps fit", "tacho serve"},
		"requests":     {"Requests", "This period has no request.", "tacho serve"},
		"conversation": {"Requests", "no conversation of more than one turn", "conversation_memory"},
		"live":         {"Live", "can't tell what is in flight", "tacho serve"},
		"hosts":        {"Hosts", "cannot tell which host", "tacho serve"},
	} {
		tab.Open(site.url(path))
		tab.Shows("header [aria-current]", want.tab)
		tab.Shows(".answer", want.answer)
		tab.Shows(".card", want.advice)
		tab.Inspect("empty-" + cmp.Or(path, "overview"))
	}
}
