package view

import (
	"strings"
	"testing"
	"time"

	"tacho/report"
)

func TestAFilterThatMatchesNothingIsNamedWithItsCandidates(t *testing.T) {
	const candidates = `There are "gpu1" and "gpu2".`
	r := &report.Report{
		Zone:        time.UTC,
		Filter:      report.Filter{Upstream: "gpu9"},
		NotMeasured: []report.Gap{{Kind: "filter", Message: candidates}},
	}
	if subtitle := Subtitle(r); !strings.HasSuffix(subtitle, " · upstream gpu9") {
		t.Errorf("the subtitle is %q", subtitle)
	}
	var page strings.Builder
	if err := Text(&page, r, false); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{page.String(), Summary(r)} {
		if !strings.Contains(text, "the filter: upstream gpu9.") || strings.Count(text, candidates) != 1 {
			t.Errorf("want the filter, and its candidates once:\n%s", text)
		}
	}
}
