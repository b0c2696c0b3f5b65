package webui

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/internal/search"
	"tacho/report"
	"tacho/store/record"
)

// tied gives each column few values, and leaves some unknown.
func tied(i int, r *record.Request) {
	n := record.Opt[int64]{V: int64(100 * (i % 3)), Known: i%4 > 0}
	r.StartedAt = r.StartedAt.Truncate(5 * time.Minute)
	r.LatencyMS = record.Some(float64(1000 + i%3))
	r.TTFTMS = record.Opt[float64]{V: float64(n.V), Known: n.Known}
	r.PromptTokens = n
	r.CompletionTokens = n
	r.ReasoningTokens = n
	r.MaxTokens = n
	r.Concurrency = n
}

func TestArrivalsNeitherRepeatNorSkipRows(t *testing.T) {
	s := newScene("one")
	path := s.path(t)
	s.write(t, path, func(s *scene) { s.add(30, 0, time.Minute, tied) })
	site := browse(t, report.Options{}, path)
	for _, column := range search.Columns() {
		for _, order := range []string{"asc", "desc"} {
			list := "requests?since=6d&sort=" + column + "&order=" + order
			before := idsIn(site.api(list + "&limit=1000"))
			list += "&limit=13"
			reply := site.api(list)
			seen := idsIn(reply)
			// One request is late, and one is new.
			s.write(t, path, func(s *scene) {
				s.add(1, time.Duration(s.ids%30)*time.Minute, 0, func(_ int, r *record.Request) { tied(s.ids, r) })
				s.add(1, 0, 0, func(_ int, r *record.Request) { r.StartedAt = time.Now() })
			})
			for reply.Get("next_cursor").Str != "" {
				reply = site.api(list + "&cursor=" + reply.Get("next_cursor").Str)
				seen = append(seen, idsIn(reply)...)
			}
			back := idsIn(reply)
			for reply.Get("previous_cursor").Str != "" {
				reply = site.api(list + "&cursor=" + reply.Get("previous_cursor").Str)
				back = append(idsIn(reply), back...)
			}
			arrived := func(id string) bool { return !slices.Contains(before, id) }
			if len(back) != len(before)+1 || !slices.Equal(slices.DeleteFunc(back, arrived), before) {
				t.Errorf("%s: back %v, want %v and the late one", list, back, before)
			}
			if !slices.Equal(slices.DeleteFunc(seen, arrived), before) {
				t.Errorf("%s: forwards %v, want %v", list, seen, before)
			}
		}
	}
}

func TestACursorPassesTheLimitOfOffsets(t *testing.T) {
	q := &listQuery{order: search.Order{Column: search.ByTime}, at: search.Position{Offset: maxOffset}, limit: 1}
	q.query.Span = record.AllTime()
	a := &listPage{requests: []*record.Request{{ID: "x"}}, offset: maxOffset}
	a.setCursors(q, true)
	if err := q.follow(a.next); err != nil || q.at.Key.ID != "x" || q.at.Offset != maxOffset+1 {
		t.Errorf("%+v, %v", q.at, err)
	}
}

func TestPartsOfNamesAndBadQuestions(t *testing.T) {
	s := newScene("one")
	path := s.path(t)
	s.write(t, path, func(s *scene) {
		s.watch("default")
		s.add(6, 0, time.Minute, func(i int, r *record.Request) {
			r.Client = []string{"OpenCode 10.0.0.1", "openwebui", "open"}[i%3]
		})
	})
	site := browse(t, report.Options{}, path)
	for filter, want := range map[string]int{
		"client=+opencode+": 2, "client=open": 2, "model=QW&upstream=def": 6, "client=zzz": 0, "client=web&show=cut": 0,
	} {
		listed := len(idsIn(site.api("requests?" + filter)))
		exported := strings.Count(site.page("export?"+filter), "\n")
		if listed != want || exported != want {
			t.Errorf("%s: listed %d and exported %d, want %d", filter, listed, exported, want)
		}
	}
	says := func(page string, words ...string) {
		t.Helper()
		for _, word := range words {
			if !strings.Contains(page, word) {
				t.Errorf("no %q in %s", word, page)
			}
		}
	}
	for _, route := range []string{"", "requests"} {
		says(site.page(route+"?client=zzz"), "no request goes by that name", "openwebui")
		says(site.page(route+"?client=opencode"), "client: OpenCode 10.0.0.1")
		says(site.get(route+"?client=ope&since=5d", http.StatusBadRequest), "openwebui", `value="ope"`, `value="5d"`)
	}
	cursor := site.api("requests?limit=1").Get("next_cursor").Str
	for link, word := range map[string]string{
		"api/report?client=ope":                   "openwebui",
		"api/requests?client=ope":                 "openwebui",
		"export?client=ope":                       "openwebui",
		"api/requests?cursor=" + cursor[:20]:      "cut short",
		"api/requests?order=asc&cursor=" + cursor: "another sort",
		"api/requests?offset=1&cursor=" + cursor:  "give one",
		"api/requests?min_tokens=many":            "min_tokens",
	} {
		says(site.get(link, http.StatusBadRequest), word)
	}
}
