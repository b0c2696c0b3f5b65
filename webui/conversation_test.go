package webui

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/internal/search"
	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// A step is a turn of a conversation, and the bar that it must get. A negative figure is unknown.
type step struct {
	turn, prompt, cached int
	share                float64
	broke                record.PromptPart
	bar                  string
}

var steps = []step{
	{1, 1000, 0, 0, "", "~1,000 new"},
	{2, 2000, 1000, 0.5, "", "1,000 cached, ~1,000 new"},
	{3, 4000, 400, 0.1, record.InSystem, "400 cached, ~1,600 reread, ~2,000 new"},
	{4, 5000, 0, 0.8, "", "~4,000 repeated but not cached, ~1,000 new"},
	{4, 5000, 5000, 1, "", "5,000 cached"},
	{3, 2500, 2000, 0.8, "", "2,000 cached, ~500 new"},
	{4, 4000, -1, 0.625, "", "~2,500 repeated, ~1,500 new"},
	{5, 6000, -1, 0.1, record.InHistory, "~600 repeated, ~3,400 reread, ~2,000 new"},
	{6, 7000, 1000, -1, "", "1,000 cached, 6,000 not known"},
	{7, 8000, -1, -1, "", "8,000 not known"},
	{8, -1, -1, 0.9, "", ""},
}

var talksDB = fixture("talks", func(s *scene) {
	s.watch("default")
	s.add(len(steps), 0, time.Second, func(i int, r *record.Request) {
		step := steps[i]
		r.ID = fmt.Sprint("step", i)
		r.Client = oddClients[0]
		r.Model = oddModels[0]
		r.Conversation = "mixed"
		r.Turn = tokens(step.turn)
		r.PromptTokens = record.Plausible(tokens(step.prompt))
		r.CachedTokens = record.Plausible(tokens(step.cached))
		r.RepeatedShare = record.Opt[float64]{V: max(step.share, 0), Known: step.share >= 0}
		r.PrefixBreak = step.broke
		r.PrefixBreakAt = record.Opt[int64]{V: 64, Known: step.broke != ""}
	})
	s.add(2000, time.Hour, 20*time.Second, func(i int, r *record.Request) {
		prompt := 2000 + 100*(i%700)
		r.ID = fmt.Sprint("long", i+1)
		r.Conversation = "long"
		r.Turn = tokens(i + 1)
		r.PromptTokens = tokens(prompt)
		r.CachedTokens = tokens(prompt - 100)
		if i%175 == 0 && i > 0 {
			r.PrefixBreak = record.InHistory
			r.CachedTokens = tokens(1000)
		}
		r.RepeatedShare = record.Some(float64(r.CachedTokens.V) / float64(prompt))
	})
})

// talksSite never gives up a search, however busy the machine.
func talksSite(t *testing.T) site {
	site := browse(t, report.Options{}, talksDB())
	site.server.patience = search.Patience{Likely: time.Hour, Unlikely: time.Hour}
	return site
}

func TestAConversationSaysWhereItStoppedLooking(t *testing.T) {
	site := talksSite(t)
	link := captured(site.page("request?id=long1000"), `href="([^"]*)">See its conversation`)[0]
	site.server.patience = search.Patience{}
	page := site.page(link)
	if !strings.Contains(page, "Turns were looked for from") {
		t.Errorf("it says %q", captured(page, `class="remark">([^<]*)`))
	}
	list := site.page(captured(page, `href="([^"]*)">Search a week`)[0])
	if !strings.Contains(list, "of 2,000 requests") {
		t.Error("the wider search misses turns")
	}
	refusal := site.get("conversation?id=mixed", http.StatusNotFound)
	if !strings.Contains(refusal, "looked for back to") {
		t.Errorf("one that is out of reach gets %s", refusal)
	}
}

func TestAConversationsBarsInABrowser(t *testing.T) {
	site := talksSite(t)
	tab := site.open("request?id=step2")
	tab.Follow(".onward a")
	tab.Shows(".answer", "It has 11 requests, of which 2 changed what had been sent before, so the server had to read "+
		"~5,000 tokens again. The first was turn 3, with a change about 64 bytes into the system prompt.",
		"of the 7 prompts for which the server said")
	const titles = `[...document.querySelectorAll('.prompt')].map(c => c.firstChild.title).join('|')`
	bars := strings.Split(tab.Eval(titles), "|")
	for i, step := range steps {
		if bars[i] != step.bar {
			t.Errorf("request %d has %q, want %q", i, bars[i], step.bar)
		}
	}
	const notes = "a change about 64 bytes into the system prompt|sent again|branches from turn 2|" +
		"a change in the history at message 65|Its length is not known"
	if got := tab.Text(".prompt small"); got != notes {
		t.Errorf("the notes are %s", got)
	}
	tab.Shows(".turns [aria-current]", "Turn 3")
	tab.Inspect("odd-conversation")
	tab.Follow(".turns a")
	tab.Shows(".subtitle", "step0")
}

func TestALongConversationInABrowser(t *testing.T) {
	site := talksSite(t)
	tab := site.open("conversation")
	tab.Shows(".answer", "This period has 2 conversations of more than one turn, of which 2 changed")
	tab.Inspect("odd-conversations")
	tab.Follow("tbody a")
	tab.Shows("main", "It has 2,000 requests, of which 11 changed", "Page 20 of 20", "Turn 2,000")
	tab.Follow("[rel=prev]")
	tab.Shows("main", "Page 19 of 20", "Turn 1,801")
	tab.Inspect("long-conversation")
}

func TestAConversationIsFoundFromAnywhere(t *testing.T) {
	site := talksSite(t)
	fromList := captured(site.page("requests?conversation=mixed"), `href="([^"]*)">turn 3<`)[0]
	for _, link := range []string{
		fromList, "conversation?id=mixed", "conversation?conversation=mixed&since=1h",
		"conversation?id=mixed&at=2020-01-01",
	} {
		if ids := slices.Compact(idsOn(site.page(link))); len(ids) != len(steps) {
			t.Errorf("%s has %v", link, ids)
		}
	}
	site.get("conversation?id=mix", http.StatusNotFound)
	site.get("conversation?id=mixed&at=soon", http.StatusBadRequest)
	site.get("conversation?id=mixed&page=2", http.StatusBadRequest)
	if page := emptySite(t).page("conversation"); !strings.Contains(page, "no conversation of more than one turn") {
		t.Errorf("without any it says %s", page)
	}
}

func TestAConversationRereadsWhatTheReportSays(t *testing.T) {
	s := newScene("one")
	path := s.path(t)
	s.write(t, path, agentTroubles)
	site := browse(t, report.Options{}, path)
	reread := site.api("report").Get(`findings.#(kind=="prefix_broken").evidence.reread_tokens`).Int()
	page := site.page("conversation?id=%3Ccounter%3E")
	if reread == 0 || !strings.Contains(page, "~"+unit.Count(reread)+" ") {
		t.Errorf("the report says %d, and the page %s", reread, captured(page, `class="remark">([^<]*)`))
	}
}
