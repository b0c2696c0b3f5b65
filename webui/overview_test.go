package webui

import (
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/store/record"
)

func TestTheOverviewShowsFindingsWithoutRequests(t *testing.T) {
	s := newScene("bypassed")
	path := s.path(t)
	s.write(t, path, func(s *scene) {
		s.watch("default")
		for from := s.start; from.Before(s.start.Add(time.Hour)); from = from.Add(record.SampleEvery) {
			span := record.Span{From: from, To: from.Add(record.SampleEvery)}
			s.ServerSample(&record.ServerSample{Upstream: "default", Span: span, Generated: tokens(500)})
		}
	})
	page := browse(t, report.Options{}, path).page("")
	for _, words := range []string{"bypass_traffic", "No requests in this period"} {
		if !strings.Contains(page, words) {
			t.Errorf("%q is not in %s", words, page)
		}
	}
}
