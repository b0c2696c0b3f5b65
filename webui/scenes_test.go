package webui

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

const day = 24 * time.Hour

func tokens(n int) record.Opt[int64] { return record.Some(int64(n)) }

// A scene fills a real database with requests of the last few days.
type scene struct {
	*store.Loader
	name  string
	start time.Time
	ids   int
	// style, if set, alters each request last.
	style func(*record.Request)
}

func newScene(name string) *scene {
	return &scene{name: name, start: time.Now().Add(-4 * day).Truncate(day)}
}

// add adds ordinary requests, one each step from start. change may alter each.
func (s *scene) add(count int, start, step time.Duration, change func(i int, r *record.Request)) {
	for i := range count {
		s.ids++
		r := &record.Request{
			ID:               fmt.Sprint(s.name, s.ids),
			StartedAt:        s.start.Add(start + time.Duration(i)*step),
			Upstream:         "default",
			Client:           "app",
			Model:            "qwen",
			API:              record.Chat,
			Outcome:          record.OK,
			LatencyMS:        record.Some(10_000.0),
			PromptTokens:     tokens(100),
			CompletionTokens: tokens(200),
			CompletionSource: record.Reported,
			ReasoningTokens:  tokens(0),
			MaxTokens:        tokens(4000),
			CapState:         record.CapSet,
			Truncated:        record.Some(false),
			Answered:         record.Some(true),
			Concurrency:      tokens(1),
			ContextWindow:    tokens(262144),
		}
		change(i, r)
		if s.style != nil {
			s.style(r)
		}
		s.Request(r)
	}
}

func (s *scene) watch(upstream string) {
	s.Uptime(s.name, record.Uptime{Upstream: upstream, Span: record.Span{From: s.start, To: s.start.Add(time.Hour)}})
}

// write adds to the database at path, and rolls it up.
func (s *scene) write(t *testing.T, path string, fill func(*scene)) {
	if err := s.store(t.Context(), path, fill); err != nil {
		t.Fatal(err)
	}
}

func (s *scene) store(ctx context.Context, path string, fill func(*scene)) error {
	db := must(store.Create(ctx, path))
	defer db.Close()
	err := db.Load(ctx, func(l *store.Loader) error {
		s.Loader = l
		fill(s)
		return nil
	})
	if err != nil {
		return err
	}
	return db.RollUp(ctx)
}

func (s *scene) path(t *testing.T) string { return filepath.Join(t.TempDir(), s.name+".db") }

// A site is a UI, and a visitor to it.
type site struct {
	t      *testing.T
	server *Server
}

func browse(t *testing.T, opts report.Options, paths ...string) site {
	set := must(store.OpenSet(t.Context(), paths...))
	t.Cleanup(func() { set.Close() })
	open := func(context.Context) (Source, func(), error) { return set, func() {}, nil }
	return site{t: t, server: startOn(t, listen(), Options{Open: open, Report: opts})}
}

// get takes a relative link, as pages have them.
func (s site) get(link string, status int) string {
	s.t.Helper()
	resp := must(http.Get(s.url(link)))
	defer resp.Body.Close()
	body := bodyOf(resp)
	if resp.StatusCode != status {
		s.t.Fatalf("%s: status %d, %s", link, resp.StatusCode, body)
	}
	return body
}

func (s site) page(link string) string {
	s.t.Helper()
	return s.get(link, http.StatusOK)
}

func (s site) api(link string) gjson.Result {
	s.t.Helper()
	return gjson.Parse(s.page("api/" + link))
}

// captured returns each text that the pattern's group matches.
func captured(page, pattern string) (texts []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		texts = append(texts, html.UnescapeString(match[1]))
	}
	return texts
}

func idsOn(page string) []string { return captured(page, `href="\./request\?[^"]*?\bid=(\w+)`) }

func idsIn(reply gjson.Result) (ids []string) {
	for _, id := range reply.Get("requests.#.id").Array() {
		ids = append(ids, id.Str)
	}
	return ids
}

// walk returns the ids on a page of the list and all that follow it.
func (s site) walk(page string) []string {
	ids := idsOn(page)
	for _, next := range captured(page, `href="([^"]*)" rel="next"`) {
		ids = append(ids, s.walk(s.page(next))...)
	}
	return ids
}
