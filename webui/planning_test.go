package webui

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/report"
	"tacho/store"
	"tacho/store/record"
	"tacho/store/rollup"
)

func TestThePlanningAPINamesWhatItRefuses(t *testing.T) {
	const seventeenScales = "scale=1,2,3,4,5,6,7,8,9&scale=10,11,12,13,14,15,16,17"
	site := oddSite(t)
	for query, want := range map[string]string{
		"forecast?scale=0":                     "scale: ",
		"forecast?scale=101":                   "at most 100",
		"forecast?" + seventeenScales:          "at most 16",
		"forecast?replicas=65":                 "replicas: ",
		"forecast?batch-limit=many":            "batch_limit: ",
		"forecast?batch-limit=1&batch_limit=2": "batch_limit is given more than once",
		"forecast?target_first_token=2":        "target_first_token: ",
		"forecast?target-latency=soon":         "target_latency: ",
		"forecast?note=1":                      `"note" is not a parameter`,
		"forecast?conversation=c":              `"conversation" is not a parameter`,
		"forecast?client=nobody":               `the client "nobody"`,
		"forecast?model=qwen":                  "several names",
		"compare?scale=2":                      `"scale" is not a parameter`,
		"compare?at=soon":                      "at: ",
		"compare?note=9":                       "note: there is no note 9",
		"compare?note=1&at=1h":                 "at and note both",
		"compare?at=3d&since=1d":               "not within the period",
		"compare?at=3d&client=nobody":          `the client "nobody"`,
		"compare":                              "give one with at or note",
	} {
		if got := gjson.Get(site.get("api/"+query, http.StatusBadRequest), "error").Str; !strings.Contains(got, want) {
			t.Errorf("%s: %q lacks %q", query, got, want)
		}
	}
}

// A stuckSource reads nothing until its visitor has left.
type stuckSource struct {
	*store.Set
	entered chan struct{}
}

func (s stuckSource) Parts(ctx context.Context) ([]rollup.Source, error) {
	s.entered <- struct{}{}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAForecastHasTheTurnUntilItsVisitorLeaves(t *testing.T) {
	set := must(store.OpenSet(t.Context(), roomyDB()))
	defer set.Close()
	source := stuckSource{Set: set, entered: make(chan struct{}, 1)}
	open := func(context.Context) (Source, func(), error) { return source, func() {}, nil }
	site := site{t: t, server: startOn(t, listen(), Options{Open: open})}

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	go http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, site.url("api/forecast"), nil)))
	select {
	case <-source.entered:
	case <-time.After(time.Minute):
		t.Fatal("the forecast never began")
	}
	if site.server.building.TryAcquire(1) {
		t.Fatal("other work could run beside the forecast")
	}
	leave()
	if err := awaitTurn(t.Context(), site.server.building); err != nil {
		t.Fatalf("the forecast went on without its visitor: %v", err)
	}
}

func TestWorkPastTheBoundsIsRefused(t *testing.T) {
	set := must(store.OpenSet(t.Context(), roomyDB()))
	defer set.Close()
	start := newScene("").start
	opts := report.Options{Span: record.Span{From: start, To: start.Add(day)}}
	asked := report.Question{Scales: []float64{2}}
	opts.Bounds.Replayed = 3*steadyRequests - 1
	_, err := report.BuildForecast(t.Context(), set, opts, asked)
	if err == nil || !strings.Contains(err.Error(), "2 scales of 1 model would replay 1,800 requests") {
		t.Errorf("a forecast past the bound: %v", err)
	}
	opts.Bounds.Replayed++
	must(report.BuildForecast(t.Context(), set, opts, asked))

	split := report.Split{At: start.Add(time.Hour)}
	opts.Bounds.Read = steadyRequests - 1
	must(report.BuildCompare(t.Context(), set, opts, split))
	opts.Client = "app"
	if _, err = report.BuildCompare(t.Context(), set, opts, split); err == nil ||
		!strings.Contains(err.Error(), "600 requests read one by one") {
		t.Errorf("a filtered comparison past the bound: %v", err)
	}
}

const steadyRequests = 600

// steadyTraffic is five hours of streams that come in threes, and decode at a pace in ms a token.
func steadyTraffic(s *scene, upstream, model string, pace float64) {
	s.add(steadyRequests, 0, 30*time.Second, func(i int, r *record.Request) {
		output := 150 + i/3*37%100
		r.StartedAt = r.StartedAt.Add(-time.Duration(i%3) * 29990 * time.Millisecond)
		r.Upstream = upstream
		r.Model = model
		r.Stream = record.Some(true)
		r.CompletionTokens = tokens(output)
		r.TextChunks = r.CompletionTokens
		r.TTFTMS = record.Some(100.0)
		r.LatencyMS = record.Some(100 + pace*float64(output-1)*(1+float64(i%7)/200))
		r.LastTokenMS = r.LatencyMS
	})
}

func (s *scene) watchUntil(upstream string, end time.Time) {
	s.Uptime(s.name+upstream, record.Uptime{Upstream: upstream, Span: record.Span{From: s.start, To: end}})
}

var roomyDB = fixture("roomy", func(s *scene) {
	s.watchUntil("default", s.start.Add(5*time.Hour))
	steadyTraffic(s, "default", "qwen", 20)
	s.Traits([]record.Trait{
		{At: s.start, Upstream: "default", Model: "qwen", Key: record.TraitBatchLimit, Value: "8", Origin: record.Probed},
	})
})

// upstreamsDB has a quick replica, a slow one, a model of its own, and an upstream with too little to fit.
var upstreamsDB = fixture("upstreams", func(s *scene) {
	for _, upstream := range []string{"quick", "slow", oddClients[4], oddClients[2]} {
		s.watchUntil(upstream, s.start.Add(5*time.Hour))
	}
	steadyTraffic(s, "quick", oddModels[0], 20)
	steadyTraffic(s, "slow", oddModels[0], 30)
	steadyTraffic(s, oddClients[4], oddModels[1], 20)
	s.add(5, 0, time.Minute, func(_ int, r *record.Request) { r.Upstream = oddClients[2] })
	s.Note(&record.Note{At: s.start.Add(150 * time.Minute), Text: oddClients[2] + " " + oddClients[3]})
})
