package webui

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

func cutAt(r *record.Request, length int, by record.Cause) {
	r.CompletionTokens = tokens(length)
	r.Truncated = record.Some(true)
	r.TruncatedBy = by
}

// troubles raises each finding that counts requests, for a client of its own.
func troubles(s *scene) {
	s.watch("default")
	s.watch("spare")
	// The first few of a client's requests have the trouble.
	client := func(name string, count, troubled int, all, trouble func(*record.Request)) {
		s.add(count, 0, 10*time.Minute, func(i int, r *record.Request) {
			r.Client = name
			all(r)
			if i < troubled {
				trouble(r)
			}
		})
	}
	nothing := func(*record.Request) {}
	capped := func(r *record.Request) { r.MaxTokens = tokens(500) }
	cut := func(r *record.Request) { cutAt(r, 500, record.ByRequestCap) }
	client("tight", 120, 60, capped, cut)
	client("nearly", 100, 100, nothing, func(r *record.Request) { r.CompletionTokens = tokens(2040) })
	client("thinker", 10, 3, capped, func(r *record.Request) {
		cut(r)
		r.ReasoningTokens = tokens(500)
		r.Answered = record.Some(false)
	})
	client("full", 40, 3, nothing, func(r *record.Request) { cutAt(r, 9, record.ByContext) })
	client("past", 100, 3, capped, func(r *record.Request) { r.CompletionTokens = tokens(900) })
	client("loops", 20, 3, nothing, func(r *record.Request) { cutAt(r, 4000, record.ByRequestCap) })
	client("trimmed", 5, 3, nothing, func(r *record.Request) {
		r.Runtime = record.Ollama
		r.ContextWindow = tokens(2048)
		r.PromptTokens = tokens(2048)
	})
	client("uncapped", 30, 30, nothing, func(r *record.Request) {
		r.MaxTokens = record.Opt[int64]{}
		r.CapState = record.CapNone
	})
	client("leaver", 60, 4, func(r *record.Request) { r.Upstream = "spare" }, func(r *record.Request) {
		r.Outcome = record.ClientLeft
	})
	client("tight", 5, 5, capped, func(r *record.Request) {
		cut(r)
		r.Purpose = record.PurposeTest
	})
	s.add(60, day, time.Minute, func(i int, r *record.Request) {
		r.Client = "computed"
		r.Model = "llama"
		r.MaxTokens = tokens(500 + i)
		if i%6 == 0 {
			cutAt(r, 500+i, record.ByRequestCap)
		}
	})
	s.add(60, 2*day, 10*time.Second, func(_ int, r *record.Request) { r.Client = "batch" })
	for step, limit := range []int{500, 1000} {
		s.add(100, time.Duration(step)*day, time.Minute, func(i int, r *record.Request) {
			r.Client = "raised"
			r.MaxTokens = tokens(limit)
			if i < 10 {
				cutAt(r, limit, record.ByRequestCap)
			}
		})
	}
	shipping := func(prompt, thinking, purpose string) func(int, *record.Request) {
		return func(_ int, r *record.Request) {
			r.Client = "shipper"
			r.SystemPrompt = prompt
			r.Thinking = thinking
			r.Purpose = purpose
		}
	}
	s.add(3, -300*day, time.Hour, shipping("old", "off", ""))
	s.add(3, -10*day, time.Minute, shipping("new", "on", record.PurposeTest))
	s.add(9, day, time.Hour, shipping("old", "off", ""))
	s.add(20, day, time.Hour, shipping("new", "off", ""))
	sharedTroubles(s)
	agentTroubles(s)
}

func TestEachFindingListsTheRequestsThatItCounts(t *testing.T) {
	uncounted := []string{"low_utilization", "slower", "bypass_traffic"}
	for _, c := range []struct {
		name    string
		style   func(*record.Request)
		rules   record.Rules
		hosts   []string
		filters []string
	}{
		{
			name:    "named clients",
			filters: []string{"client=TIGH", "client=shipper", "model=lla", "upstream=spa", "user=KI"},
		},
		{
			name: "rules and unnamed clients",
			style: func(r *record.Request) {
				if r.Client != "batch" && r.Client != "loops" {
					r.UserAgent = r.Client
				}
				r.Client = ""
			},
			rules:   record.Rules{{Name: "Ruled & named", UserAgent: "tight"}, {Name: "ships", UserAgent: "shipper"}},
			filters: []string{"client=ruled", "client=(unnamed)"},
		},
		{
			name:    "header presets",
			style:   func(r *record.Request) { r.Preset = "a/" + r.Client },
			filters: []string{"client=raised"},
		},
		{name: "two databases", hosts: []string{"two"}, filters: []string{"upstream=spare@two", "client=tight"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var paths []string
			for _, host := range append([]string{"one"}, c.hosts...) {
				s := newScene(host)
				s.style = c.style
				paths = append(paths, s.path(t))
				s.write(t, paths[len(paths)-1], troubles)
			}
			site := browse(t, report.Options{Rules: c.rules}, paths...)
			kinds := site.followFindings("since=6d")
			for _, kind := range report.Kinds() {
				if !slices.Contains(kinds, kind) && !slices.Contains(uncounted, kind) {
					t.Errorf("no %s counts requests", kind)
				}
			}
			for _, filter := range c.filters {
				if len(site.followFindings("since=6d&"+filter)) == 0 {
					t.Errorf("no finding with %s", filter)
				}
			}
		})
	}
}

// followFindings returns the kinds of those whose links it has followed.
func (s site) followFindings(scope string) (kinds []string) {
	s.t.Helper()
	r := s.api("report?" + scope)
	// The page's period may end a moment later.
	withoutPeriod := func(link string) string {
		query := must(url.Parse(link)).Query()
		query.Del("from")
		query.Del("to")
		return query.Encode()
	}
	links := map[string]string{}
	for _, link := range captured(s.page("?"+scope), `href="([^"]*)">See the requests`) {
		links[withoutPeriod(link)] = link
	}
	for _, f := range r.Get("findings").Array() {
		want := f.Get("requests").Int()
		if want == 0 {
			continue
		}
		reply := s.api("requests?limit=1000&" + f.Get("requests_query").Str)
		ids := idsIn(reply)
		if int64(len(ids)) != want || reply.Get("total").Int() != want {
			s.t.Errorf("%s: the API lists %d of %s for %s", scope, len(ids), reply.Get("total"), f.Raw)
		}
		link, shown := links[withoutPeriod("?"+f.Get("requests_query").Str)]
		if !shown {
			continue // the page has only the first few of a kind
		}
		kinds = append(kinds, f.Get("kind").Str)
		page := s.page(link)
		listed := s.walk(page)
		if !slices.Equal(listed, ids) || !strings.Contains(page, unit.Of(want, "request")+"</b>") {
			s.t.Errorf("%s: %s lists %d for %s", scope, link, len(listed), f.Raw)
		}
		s.checkFilterIsKept(page, link, f)
	}
	return kinds
}

func (s site) checkFilterIsKept(page, link string, finding gjson.Result) {
	queryOf := func(link string) url.Values { return must(url.Parse(link)).Query() }
	filter := queryOf(link)
	keeps := func(other url.Values, but string) {
		for key := range filter {
			if key != but && other.Get(key) != filter.Get(key) {
				s.t.Errorf("%v loses %s of %v", other, key, filter)
			}
		}
	}
	keeps(queryOf(captured(page, `href="([^"]*)">Latency`)[0]), "")
	keeps(queryOf(captured(page, `href="([^"]*)">Thought`)[0]), "show")
	form := url.Values{}
	for _, field := range captured(page, `<input [^>]*?name="(\w+" value="[^"]*)"`) {
		key, value, _ := strings.Cut(field, `" value="`)
		form.Set(key, value)
	}
	keeps(form, "")
	if chips := captured(page, `title="Remove this filter">([^<]+)`); len(chips) != len(filter)-2 {
		s.t.Errorf("%v is put as %q", filter, chips)
	}
	exported := s.page(captured(page, `href="([^"]*)" download>jsonl`)[0])
	if lines := strings.Count(exported, "\n"); int64(lines) != finding.Get("requests").Int() {
		s.t.Errorf("exported %d for %s", lines, finding.Raw)
	}
}
