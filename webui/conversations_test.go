package webui

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/store/record"
)

// agentTroubles has one client break its prefix, and the prompts of another go uncached.
func agentTroubles(s *scene) {
	for _, client := range []string{"counter", "sound"} {
		s.add(24, 0, time.Minute, func(i int, r *record.Request) {
			r.Upstream = "agents"
			r.Client = client
			r.Conversation = "<" + client + ">"
			r.Turn = tokens(i + 1)
			r.PromptTokens = tokens(10_000 + 100*i)
			r.CachedTokens = tokens(0)
			r.RepeatedShare = record.Some(0.0)
			switch {
			case i == 0:
			case client == "sound":
				r.RepeatedShare.V = 0.99
			default:
				r.PrefixBreak = record.InSystem
				r.PrefixBreakAt = tokens(1024)
			}
		})
	}
}

func TestARequestLeadsToItsConversation(t *testing.T) {
	s := newScene("one")
	path := s.path(t)
	s.write(t, path, func(s *scene) {
		agentTroubles(s)
		s.add(3, 0, time.Minute, func(_ int, r *record.Request) { r.Client = "plain" })
	})
	site := browse(t, report.Options{}, path)
	const heading = "Conversations and the prefix cache"
	if !strings.Contains(site.page("who"), heading) || strings.Contains(site.page("who?client=plain"), heading) {
		t.Error("the section is not shown just where prompts repeat")
	}
	turns := idsIn(site.api("requests?client=counter&order=asc"))
	page := site.page("request?id=" + turns[2])
	for _, words := range []string{"turn 3", "Repeated", "about 1,024 bytes into the system prompt"} {
		if !strings.Contains(page, words) {
			t.Errorf("the request's page lacks %q", words)
		}
	}
	list := site.page(captured(page, `href="([^"]*)">&lt;counter&gt;`)[0])
	if got := idsOn(list); !slices.Equal(got, turns) || len(got) != 24 {
		t.Errorf("its conversation lists %v, want %v", got, turns)
	}
	exported := site.page(captured(list, `href="([^"]*)" download>jsonl`)[0])
	reported := site.api("report?conversation=%3Ccounter%3E").Get("totals.requests").Int()
	if lines := strings.Count(exported, "\n"); lines != 24 || reported != 24 {
		t.Errorf("%d are exported and %d reported, want 24", lines, reported)
	}
}
