package webui

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/store/record"
)

// sharedTroubles gives one upstream model loads, and then failures, a stall and a queue, an hour apart.
func sharedTroubles(s *scene) {
	s.Uptime(s.name, record.Uptime{Upstream: "common", Span: record.Span{From: s.start, To: s.start.Add(5 * time.Hour)}})
	// stream adds requests whose first token comes after wait. change may be nil.
	stream := func(client string, count int, start, step, wait time.Duration, change func(*record.Request)) {
		s.add(count, start, step, func(i int, r *record.Request) {
			r.Upstream = "common"
			r.Client = client
			r.User = []string{"kim", "lou"}[i%2]
			r.Stream = record.Some(true)
			r.TTFTMS = record.Millis(wait)
			r.LatencyMS = record.Millis(wait + 4*time.Second)
			r.LastTokenMS = r.LatencyMS
			r.TextChunks = r.CompletionTokens
			if change != nil {
				change(r)
			}
		})
	}
	const promptly = 100 * time.Millisecond
	stream("chat", 50, 0, time.Minute, promptly, nil)
	stream("rare", 4, time.Hour, 10*time.Minute, 8*time.Second, func(r *record.Request) {
		r.ServerLoadMS = record.Some(7900.0)
	})
	stream("chat", 20, 2*time.Hour, 10*time.Second, promptly, func(r *record.Request) {
		r.Outcome = record.UpstreamError
		r.ErrorKind = record.OutOfMemory
		r.Status = tokens(500)
		r.CompletionTokens = record.Opt[int64]{}
	})
	for i := range 8 {
		since := time.Duration(i) * time.Minute
		stream("chat", 1, 3*time.Hour+since, 0, 10*time.Minute-since, nil)
	}
	stream("chat", 60, 4*time.Hour, 5*time.Second, 20*time.Second, nil)
	for i := range 30 {
		from := s.start.Add(4*time.Hour + time.Duration(i)*record.SampleEvery)
		span := record.Span{From: from, To: from.Add(record.SampleEvery)}
		s.ServerSample(&record.ServerSample{Upstream: "common", Span: span, Running: tokens(1), Waiting: tokens(4)})
	}
}

func TestEachIncidentListsTheRequestsThatItCounts(t *testing.T) {
	s := newScene("one")
	path := s.path(t)
	s.write(t, path, sharedTroubles)
	site := browse(t, report.Options{}, path)
	for _, scope := range []string{"since=6d", "since=6d&user=kim"} {
		var kinds []string
		overview := site.page("?" + scope)
		for _, incident := range site.api("report?" + scope).Get("incidents").Array() {
			query := incident.Get("requests_query").Str
			if query == "" {
				continue
			}
			kind := incident.Get("kind").Str
			kinds = append(kinds, kind)
			want := incident.Get("requests").Int()
			if listed := idsIn(site.api("requests?limit=1000&" + query)); int64(len(listed)) != want || want == 0 {
				t.Errorf("%s: the API lists %d for %s", scope, len(listed), incident.Raw)
			}
			site.checkFilterIsKept(site.page("requests?"+query), "?"+query, incident)
			if !strings.Contains(overview, kind+" for ") {
				t.Errorf("%s: the overview lacks %s", scope, incident.Raw)
			}
		}
		if want := []string{"failing", "stalling", "queueing"}; !slices.Equal(kinds, want) {
			t.Errorf("%s: the incidents are %q, want %q", scope, kinds, want)
		}
	}
}
