package report

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
	"tacho/store/rollup"
)

func saysMerged(t *testing.T, r *Report, words string) {
	t.Helper()
	for _, gap := range r.NotMeasured {
		if gap.Kind == "merged" && strings.Contains(gap.Message, words) {
			return
		}
	}
	t.Errorf("%q is not among the merged: %v", words, r.NotMeasured)
}

func TestADifferentCapAndPromptOnEveryRequest(t *testing.T) {
	db := rolledUp(t, func(s *scene) {
		s.add(1000, 0, time.Second, func(i int, r *record.Request) {
			r.MaxTokens = n(1000 + i)
			r.SystemPrompt = r.ID
			if i == 0 {
				// This cap proves to be a chosen one only in the next hour.
				capped500(r)
				cutAt(500, record.ByRequestCap)(r)
			}
		})
		s.add(200, time.Hour, time.Second, func(i int, r *record.Request) {
			capped500(r)
			first(10, cutAt(500, record.ByRequestCap))(i, r)
		})
	})
	r := build(t, db)
	check(t, r, `{"totals.requests":1200,"presets.#.cap_state":["set","varies"],
		"findings.0.requests":11,"findings.0.evidence.cut_by_cap":11,"findings.0.evidence.answers":201}`)
	countsAreLists(t, db, r, nil)
	saysMerged(t, r, "Each cap of app")
	saysMerged(t, r, "Each system prompt of app")
}

// crowdOf serves rows from memory, as storing so many is most of a test's time.
type crowdOf struct {
	Source
	rows []record.Request
}

func (c crowdOf) Requests(_ context.Context, span record.Span, visit func(*record.Request) error, _ ...string) error {
	for i := range c.rows {
		if !span.Contains(c.rows[i].StartedAt) {
			continue
		}
		if err := visit(&c.rows[i]); err != nil {
			return err
		}
	}
	return nil
}

func TestMoreClientsThanAreToldApart(t *testing.T) {
	t.Parallel()
	const clients = rollup.MaxKinds + 1000
	source := crowdOf{Source: newDB(t, func(*scene) {})}
	add := func(client string, alter func(*record.Request)) {
		r := ordinaryRequest(len(source.rows), time.Duration(len(source.rows))*100*time.Millisecond)
		r.Client = client
		alter(r)
		source.rows = append(source.rows, *r)
	}
	for range 5 {
		add("full", cutAt(9, record.ByContext))
	}
	for i := range clients {
		add(fmt.Sprint("client-", i), capped500)
	}
	// This one differs from its client's others, and is rare enough to be merged.
	add("full", both(cutAt(9, record.ByContext), func(r *record.Request) { r.CachedTokens = n(1) }))

	opts := Options{Span: span(0, week), Zone: time.UTC}
	r := must(Build(t.Context(), source, opts))
	if r.Totals.Requests != clients+6 || r.Totals.CompletionTokens.V != 200*clients+9*6 {
		t.Errorf("the totals are not whole: %+v", r.Totals)
	}
	if len(r.Presets) > rollup.MaxKinds {
		t.Errorf("%d presets", len(r.Presets))
	}
	if len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Message, "6 of 6 answers") {
		t.Errorf("got %+v", r.Findings)
	}
	countsAreLists(t, source, r, nil)
	saysMerged(t, r, record.Others)

	opts.Client = fmt.Sprint("client-", clients-1)
	if r.Preset(opts.Client+"/m/500") != nil {
		t.Fatalf("%s was not merged", opts.Client)
	}
	check(t, must(Build(t.Context(), source, opts)),
		`{"totals.requests":1,"presets.#.max_tokens":[500],"latency.total.n":1}`)
}
