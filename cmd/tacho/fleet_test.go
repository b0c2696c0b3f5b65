package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

func TestPrometheusSaysWhatTheReportSays(t *testing.T) {
	prometheus, promtool, u := program(t, "prometheus"), program(t, "promtool"), newUser(t)
	stdoutOf(t, exec.Command(promtool, "test", "rules", "../../monitoring/rules_test.yml"))
	u.env = append(u.env, "TACHO_CAPABILITY=1000")
	var hosts []*serving
	for _, db := range []string{"a.db", "b.db"} {
		_, upstream := simulate(t, proxytest.Options{Runtime: record.SGLang})
		hosts = append(hosts, u.serve(upstream, "--db", db))
	}
	u.write("p.yml", fmt.Sprintf("{global: {scrape_interval: 250ms}, scrape_configs: [{job_name: tacho, static_configs: [{targets: [%q, %q]}]}]}",
		strings.TrimPrefix(hosts[0].ui, "http://"), strings.TrimPrefix(hosts[1].ui, "http://")))
	address := freeAddress()
	p := start(t, exec.Command(prometheus, "--config.file", u.path("p.yml"), "--storage.tsdb.path", u.path("tsdb"), "--web.listen-address", address))
	query := func(expr string, at time.Time) gjson.Result {
		_, reply, _ := call(http.MethodGet, "http://"+address+"/api/v1/query?"+url.Values{"query": {expr}, "time": {at.Format(time.RFC3339Nano)}}.Encode(), "")
		return gjson.Parse(reply)
	}
	both := func(expr string, at time.Time) bool { return query(expr, at).Get("data.result.#").Int() == 2 }
	// scraped returns a moment by which each host was scraped n times since another, and at which both were up.
	// On a busy machine scrapes time out, and a host is then absent from that scrape's start until the next.
	scraped := func(n int, since time.Time) (at time.Time) {
		p.await(t, "both are scraped", func() bool {
			at = time.Now().Truncate(time.Millisecond)
			window := max(at.Sub(since).Milliseconds()-1, 1)
			enough := fmt.Sprintf("count_over_time(tacho_recording[%dms]) >= %d and tacho_recording", window, n)
			if !both(enough, at) {
				return false
			}
			p.await(t, "the scrapes that had begun have ended", func() bool {
				return both(fmt.Sprintf("timestamp(up) * 1000 > %d", at.UnixMilli()), time.Now())
			})
			return both(enough, at)
		})
		return at
	}
	ask := func(s *serving, text string) {
		post(t, s.base+chatPath, script(text, `"stream":true,"max_tokens":100`))
	}
	// A counter's first value is no increase to Prometheus.
	ask(hosts[0], "")
	ask(hosts[1], "")
	from := scraped(2, time.Now())
	scraped(1, from)
	for i := range 40 {
		ask(hosts[i%3%2], fmt.Sprint("think 30 say ", 2*i+9))
	}
	// Prometheus extrapolates by up to a scrape at each end, so its error goes by their number.
	to := scraped(20, time.Now())
	for _, s := range hosts {
		_, page := get(t, s.ui+"/metrics")
		lint := exec.Command(promtool, "check", "metrics")
		lint.Stdin = strings.NewReader(page)
		stdoutOf(t, lint)
		s.stop()
	}

	r := u.report("--db", "a.db", "--db", "b.db", "--from", from.Format(time.RFC3339Nano), "--to", to.Format(time.RFC3339Nano))
	check(t, r, `{"capped.answers":40,"capped.capped":9,"utilization.1.upstream":"default@b"}`)
	want := map[string]float64{"Answers cut": r.Get("capped.rate").Num, "Thinking": r.Get("thinking.token_share").Num,
		"Real utilization": (r.Get("utilization.0.real").Num + r.Get("utilization.1.real").Num) / 2}
	window := fmt.Sprint(to.Sub(from).Milliseconds(), "ms")
	for _, panel := range gjson.GetBytes(must(os.ReadFile("../../monitoring/dashboard.json")), "panels").Array() {
		title := panel.Get("title").Str
		for _, expr := range panel.Get("targets.#.expr").Array() {
			got := query(strings.NewReplacer("$__range", window, "$__rate_interval", window).Replace(expr.Str), to)
			if got.Get("status").Str != "success" || got.Get("data.result.#").Int() == 0 && !strings.Contains(expr.Str, "_gpu_") {
				t.Errorf("%s: %s", title, got.Raw)
			}
			// Prometheus divides by the time between its first and last scrape.
			if w, value := want[title], got.Get("data.result.0.value.1").Float(); w > 0 && (value < 0.95*w || value > 1.2*w || title != "Real utilization" && value > 1.05*w) {
				t.Errorf("%s is %g, and %g in the report", title, value, w)
			}
		}
		delete(want, title)
	}
	if len(want) > 0 {
		t.Errorf("no panel for %v", want)
	}
}

func TestTheDashboardDividesByObservedTime(t *testing.T) {
	promtool, u := program(t, "promtool"), newUser(t)
	dashboard := must(os.ReadFile("../../monitoring/dashboard.json"))
	expr := gjson.GetBytes(dashboard, `panels.#(title=="Real utilization").targets.0.expr`).Str
	expr = "round(100 * " + strings.ReplaceAll(expr, "$__range", "7d") + ")"
	// Each generates at half of its capability for one day of the week.
	const test = `
  - interval: 5m
    input_series:
      - {series: 'tacho_tokens_total{instance="a",upstream="u",model="m",kind="completion"}', values: %[1]s 0+60000x288 %[2]s}
      - {series: 'tacho_capability_tokens_per_second{instance="a",upstream="u",model="m"}', values: %[1]s 400+0x288 %[2]s}
      - {series: 'tacho_recording{instance="a"}', values: %[3]s}
    promql_expr_test:
      - {eval_time: 7d, expr: %[4]q, exp_samples: [{labels: '{}', value: %[5]d}]}`
	u.write("test.yml", "tests:"+
		fmt.Sprintf(test, "_x1728", "", "_x1728 1+0x288", expr, 50)+
		fmt.Sprintf(test, "_x288", "stale", "_x288 1+0x288 stale", expr, 50)+
		fmt.Sprintf(test, "_x1728", "", "1+0x2016", expr, 7))
	stdoutOf(t, exec.Command(promtool, "test", "rules", u.path("test.yml")))
}

func TestLabelValuesAreBounded(t *testing.T) {
	_, upstream := simulate(t, proxytest.Options{})
	s := newUser(t).serve(upstream)
	for i := range 300 {
		post(t, s.base+chatPath, script("", ""), "X-Tacho-Client", fmt.Sprint(`"}\`, i))
		call(http.MethodPost, s.base+"/nowhere"+chatPath, fmt.Sprintf(`{"model":"typo %d"}`, i))
	}
	_, page := get(t, s.ui+"/metrics")
	if n := strings.Count(page, "\ntacho_answers_total{"); n > 202 || strings.Contains(page, "typo") {
		t.Errorf("%d series", n)
	}
	contains(t, page, `tacho_answers_total{client="\"}\\0",model="sim",upstream="default"} 1`, `client="(other)",model="sim",upstream="default"} 101`)
}

func TestSpans(t *testing.T) {
	u, received := newUser(t), make(chan string, 100)
	u.env = append(u.env, "OTEL_BSP_SCHEDULE_DELAY=10", "OTEL_BSP_MAX_QUEUE_SIZE=4", "OTEL_EXPORTER_OTLP_ENDPOINT="+host(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var spans collector.ExportTraceServiceRequest
		proto.Unmarshal(must(io.ReadAll(r.Body)), &spans)
		received <- protojson.Format(&spans)
		<-r.Context().Done() // from here on it is a collector that hangs
	})))
	_, upstream := simulate(t, proxytest.Options{Runtime: record.SGLang})
	s := u.serve(upstream)
	post(t, s.base+chatPath, script("CANARY think 7 say 99", `"max_tokens":20`), "traceparent", "00-0102030405060708090a0b0c0d0e0f10-0102030405060708-01")
	export := <-received
	check(t, gjson.Get(export, "resourceSpans.0.scopeSpans.0.spans.0"), `{"name":"chat tinythink","traceId":"AQIDBAUGBwgJCgsMDQ4PEA==","parentSpanId":"AQIDBAUGBwg=",
		"attributes.#(key==\"gen_ai.usage.output_tokens\").value.intValue":"20","attributes.#(key==\"gen_ai.usage.reasoning.output_tokens\").value.intValue":"7",
		"attributes.#(key==\"gen_ai.response.finish_reasons\").value.arrayValue.values.0.stringValue":"length"}`)
	for range 50 {
		post(t, s.base+chatPath, script("", ""))
	}
	if status := s.stop(); status != 0 || len(u.records()) != 51 || strings.Contains(export, "CANARY") {
		t.Errorf("status %d, %d records, after %s", status, len(u.records()), export)
	}
}

func TestDuckDBReadsTheParquetFile(t *testing.T) {
	duckdb, u := program(t, "duckdb"), seeded(t)
	u.write("in", line("bare", ""))
	u.do("import in")
	u.do("export --out week.parquet " + goldenWeek)
	got := stdoutOf(t, exec.Command(duckdb, "-json", "-c", `SELECT count(*) AS requests, sum(completion_tokens)::BIGINT AS completion, sum(reasoning_tokens)::BIGINT AS reasoning,
		count(*) FILTER (truncated) AS cut, count(*) FILTER (completion_tokens IS NULL AND client IS NULL) AS bare,
		min(typeof(started_at) || ', ' || typeof(latency_ms) || ', ' || typeof(max_tokens)) AS types FROM '`+u.path("week.parquet")+"'"))
	r := u.report(strings.Fields(goldenWeek)...)
	check(t, gjson.Get(got, "0"), `{"requests":%s,"completion":%s,"reasoning":%s,"cut":%s,"bare":1,"types":"TIMESTAMP WITH TIME ZONE, DOUBLE, BIGINT"}`,
		r.Get("totals.requests").Raw, r.Get("totals.completion_tokens").Raw, r.Get("totals.reasoning_tokens").Raw, r.Get("capped.capped").Raw)
}

func TestSeveralDatabases(t *testing.T) {
	u := seeded(t)
	u.do("backup copy.db")
	os.Symlink("tacho.db", u.path("link.db"))
	once := u.do("report --format json " + goldenWeek)
	if twice := u.do("report --db tacho.db --db link.db --db ./tacho.db --db copy.db --format json " + goldenWeek); twice != once {
		t.Errorf("copies changed the report:\n%s", cmp.Diff(once, twice))
	}
	u.write("in", line("elsewhere", `"completion_tokens":5`)+line("own", `"upstream":"own"`))
	u.do("import --db gpu2.db in")
	u.write("t.toml", "[[upstream]]\ncapability = 50")
	both := "--db tacho.db --db gpu2.db --config t.toml "
	check(t, u.report(strings.Fields(both+goldenWeek)...), `{"totals.requests":%d,"utilization.0.upstream":"default@gpu2","utilization.1.upstream":"default@tacho",
		"utilization.2.upstream":"own","utilization.0.gpu_util":null,"utilization.0.models.0.capability_tok_s":50,"utilization.1.gpu_util":%s}`,
		gjson.Get(once, "totals.requests").Int()+2, gjson.Get(once, "utilization.0.gpu_util").Raw)
	if exported := u.records(strings.Fields(both)...); !slices.IsSortedFunc(exported, func(a, b gjson.Result) int {
		return strings.Compare(a.Get("started_at").Str, b.Get("started_at").Str)
	}) {
		t.Error("the export is out of order")
	}
	_, found := get(t, u.browse(strings.Fields(both)...).ui+"/api/requests?from=2026-03-02&upstream=default@gpu2")
	check(t, gjson.Parse(found), `{"requests.#":1,"requests.0.id":"elsewhere"}`)
}
