package view

import (
	"html"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/report"
	"tacho/store"
	"tacho/store/record"
)

// written returns a document's text on one line, its Markdown and its HTML.
func written(t *testing.T, d Document) (text, markdown, page string) {
	t.Helper()
	var out [3]strings.Builder
	for _, err := range []error{d.Text(&out[0], false), d.Markdown(&out[1]), d.HTML(&out[2])} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return strings.Join(strings.Fields(out[0].String()), " "), out[1].String(), out[2].String()
}

func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

func outlookOf(maxScale float64, limit report.Name) report.Outlook {
	scenario := func(scale, ms float64) report.Scenario {
		e := report.Estimate{Value: record.Some(ms), Low: record.Some(ms / 2), High: record.Some(ms * 2)}
		met := report.ForecastTimes{P50: e, P95: e}
		return report.Scenario{
			Scale:        scale,
			Overloaded:   scale > 3,
			Extrapolated: scale > 1,
			LatencyMS:    met,
			FirstTokenMS: met,
		}
	}
	return report.Outlook{
		Upstream:           "gpu1",
		Model:              "m",
		MaxScale:           record.Some(maxScale),
		MaxScaleLow:        record.Some(maxScale / 2),
		MaxScaleHigh:       record.Some(maxScale * 2),
		LimitedBy:          limit,
		TargetFirstTokenMS: record.Some(2000.0),
		Scenarios:          []report.Scenario{scenario(1, 0), scenario(2, 800), scenario(3, 900), scenario(5, 60_000)},
		Server:             &report.FittedServer{BatchLimit: record.Some[int64](8)},
	}
}

func forecastOf(o report.Outlook, filter report.Filter) Document {
	r := &report.ForecastReport{Forecasts: []report.Outlook{o}, Filter: filter, Zone: time.UTC}
	return ForecastDocument(r, report.Question{Scales: []float64{2, 5}})
}

func TestAForecastOpensWithItsAnswer(t *testing.T) {
	for want, o := range map[string]report.Outlook{
		"m can take about 3× today's traffic (1.5–6×)":         outlookOf(3, "kv_cache"),
		"its batch limit; --batch-limit 16 tries":              outlookOf(3, "batch_limit"),
		"m can take at least 50×":                              outlookOf(100, ""),
		"m has no room to grow: only about 0.5×":               outlookOf(0.5, "prefill"),
		"m has no room to grow: even a small part":             outlookOf(0, "decode"),
		"m cannot meet a p95 of 2 s to the first token at any": outlookOf(0, "target"),
	} {
		says(t, forecastOf(o, report.Filter{}).Sections[0].Blocks[0].Text, want)
	}
}

func TestAForecastMarksWhatIsDoubtful(t *testing.T) {
	text, _, page := written(t, forecastOf(outlookOf(3, "decode"), report.Filter{}))
	says(t, text, "2× extrapolated 800 ms 400 ms–1.6 s", "5× overloaded, extrapolated 60 s 30–120 s", "Overloaded: ")
	says(t, page, `<path class="band"`, `<path class="dashed"`)
	says(t, page, `<path class="overloaded"`, `<path class="extrapolated"`)
	if strings.Contains(text, "900 ms") {
		t.Errorf("a scale that is only for the chart is in the table:\n%s", text)
	}
	if strings.Contains(page, "NaN") || strings.Contains(page, "Inf") {
		t.Errorf("a wait of 0 broke the chart:\n%s", page)
	}
}

func TestAForecastOfOneClientSaysWhoseTheTimesAre(t *testing.T) {
	chat := report.Filter{Client: "chat"}
	for _, o := range []report.Outlook{
		outlookOf(100, ""), outlookOf(3, "decode"), outlookOf(0.5, "decode"),
		outlookOf(0, "decode"), outlookOf(0, "target"),
	} {
		says(t, forecastOf(o, chat).Sections[0].Blocks[0].Text, "everyone's requests")
	}
	text, _, _ := written(t, forecastOf(outlookOf(3, "decode"), chat))
	says(t, text, "Whole answer, everyone's Median", "First token, everyone's Median")
	text, _, _ = written(t, forecastOf(outlookOf(3, "decode"), report.Filter{}))
	if strings.Contains(text, "everyone") {
		t.Errorf("without a filter:\n%s", text)
	}
}

func TestARefusedForecastGivesNoNumber(t *testing.T) {
	o := outlookOf(3, "decode")
	o.Doubt = "poor_fit"
	o.Message = "Run `tacho calibrate`."
	d := forecastOf(o, report.Filter{})
	if len(d.Sections) != 1 || d.Sections[0].Blocks[0].Text != "No forecast for m. Run `tacho calibrate`." {
		t.Errorf("%+v", d.Sections)
	}
}

func comparisonOf(metric string, change float64, verdict report.Verdict) report.Comparison {
	return report.Comparison{
		Model:   "m",
		Metric:  metric,
		Before:  record.Some(40.0),
		After:   record.Some(40 * (1 + change)),
		Change:  record.Some(change),
		Low:     record.Some(change - 0.02),
		High:    record.Some(change + 0.02),
		Verdict: verdict,
	}
}

func TestAComparisonOpensWithItsAnswer(t *testing.T) {
	for want, comparisons := range map[string][]report.Comparison{
		"m decodes 15% slower, like for like: 34 tok/s against 40 (-17% to -13%).": {
			comparisonOf(decodeMetric, -0.15, report.Worse),
		},
		"m decodes 25% faster":  {comparisonOf(decodeMetric, 0.25, report.Better)},
		"m decodes 3× as fast,": {comparisonOf(decodeMetric, 2, report.Better)},
		"Worse: median latency. As the server is no slower, look for more load": {
			comparisonOf(decodeMetric, 0, report.Same),
			comparisonOf(prefillMetric, 0, report.Same),
			comparisonOf(latencyMetric, 1, report.Worse),
		},
		"tacho cannot tell whether m got faster or slower: no overlap.": {
			{Model: "m", Metric: decodeMetric, Verdict: report.Unknown, Reason: "no overlap"},
		},
		"No requests were recorded": nil,
	} {
		d := CompareDocument(&report.CompareReport{Comparisons: comparisons, Zone: time.UTC})
		says(t, d.Sections[0].Blocks[0].Text, want)
	}
}

func TestNamesAndNotesStayTextInPlans(t *testing.T) {
	const name = "1. <b>[x](y)|\x1b[2J\u202e\n# z"
	o := outlookOf(3, "decode")
	o.Model = name
	c := comparisonOf(decodeMetric, 0, report.Same)
	c.Model = name
	compared := &report.CompareReport{Comparisons: []report.Comparison{c}, Zone: time.UTC}
	compared.Event = name
	for _, d := range []Document{forecastOf(o, report.Filter{Client: name}), CompareDocument(compared)} {
		text, markdown, page := written(t, d)
		says(t, text, "1. <b>[x](y)|")
		says(t, html.UnescapeString(page), "1. <b>[x](y)|")
		for _, markup := range []string{"<b>[", "\n1. ", "\n# z"} {
			if strings.Contains(markdown+page, markup) {
				t.Errorf("%s holds %q", d.Title, markup)
			}
		}
		if strings.Contains(markdown, "[x](y)") || strings.ContainsAny(text+markdown, "\x1b\u202e") {
			t.Errorf("%s holds a link or a control character", d.Title)
		}
	}
}

func TestRoomToGrowGivesWayToFindings(t *testing.T) {
	for _, c := range []struct {
		finding  report.Finding
		maxScale float64
		want     string
	}{
		{finding: report.Finding{Kind: "no_cap"}, maxScale: 3, want: "~3×"},
		{finding: report.Finding{Kind: "no_cap"}, maxScale: 100, want: "≥50×"},
		{finding: report.Finding{Kind: "no_cap"}, maxScale: 0.8, want: "none"},
		{finding: report.Finding{Kind: "saturated", Upstream: "gpu1"}, maxScale: 3, want: "none"},
		{finding: report.Finding{Kind: "saturated", Upstream: "gpu2"}, maxScale: 3, want: "~3×"},
		{finding: report.Finding{Kind: "stalled", Upstream: "gpu1"}, maxScale: 3, want: "unknown"},
		{finding: report.Finding{Kind: "failing_requests"}, maxScale: 3, want: "unknown"},
	} {
		r := &report.Report{Findings: []report.Finding{c.finding}}
		r.Headroom = append(r.Headroom, outlookOf(c.maxScale, "decode"))
		got := roomToGrow(r)[0].Value
		if got != c.want || !slices.Contains(report.Kinds(), c.finding.Kind) {
			t.Errorf("%v× beside %s on %q gives %s", c.maxScale, c.finding.Kind, c.finding.Upstream, got)
		}
	}
}

func TestUnknownRoomIsNotMeasured(t *testing.T) {
	r := weekOf(t, func(l *store.Loader) { serving(l, "default", 0, 5, 100, 40) })
	text, _, _ := written(t, ReportDocument(r))
	says(t, text, "How much more traffic m can take.")
	if strings.Contains(text, "Room to grow") {
		t.Error(text)
	}
}

func TestAFittedCapabilityIsAnEstimate(t *testing.T) {
	fitted := report.Capability{TokS: record.Some(300.0), Source: report.SourceFitted}
	u := &report.Utilization{Real: record.Some(0.1), EffectiveTokS: record.Some(30.0)}
	u.Models = []report.ModelUse{{Capability: fitted}}
	says(t, realUtilization(&report.Report{}, u).Detail, "a possible ~300 (estimated from")
}
