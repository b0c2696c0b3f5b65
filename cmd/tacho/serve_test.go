package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

func TestFromTrafficToReport(t *testing.T) {
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream + "/v1/")
	const stream = `"stream":true,"stream_options":{"include_usage":true},"max_tokens":50`
	for _, text := range []string{"think 10 say 10", "think 10 say 20", "think 10 say 30", "think 10 say 99"} {
		post(t, s.base+chatPath, script(text, stream), "X-Tacho-Client", "app")
	}
	post(t, s.base+chatPath, script("say 9", `"max_tokens":1`), "User-Agent", "probe/1.0")
	post(t, s.base+"/v1/embeddings", `{"input":"one two"}`)
	eventually(t, "records appear while it serves", func() bool { return len(u.records()) == 6 })
	if status := s.stop(); status != 0 {
		t.Errorf("status %d", status)
	}
	check(t, u.records()[4], `{"client":"probe 127.0.0.1","upstream":"default","api":"chat","truncated":true}`)
	r := u.report("--capability", "1000")
	check(t, r, `{"totals.requests":6,"totals.completion_tokens":141,
		"totals.reasoning_tokens":40,"totals.prompt_tokens":20,
		"capped.answers":4,"capped.rate":0.25,"capped.deliberate.capped":1,
		"presets.0.client":"app","presets.0.max_tokens":50,
		"utilization.0.peak_concurrency":1,"utilization.0.models.0.capability_source":"configured",
		"latency.total.n":6}`)
	want := 141 / r.Get("period.observed_s").Num / 1000
	check(t, r, `{"utilization.0.real":[%g,%g]}`, want*0.94, want*1.06)
	check(t, u.report(), `{"utilization.0.real":null}`)
	contains(t, u.run("report"), "Answers cut 25% 1 of 4", "run `tacho calibrate`", "Thinking ~28.4%")
}

func TestSIGTERMLetsStreamsFinishThenWritesEverything(t *testing.T) {
	u := newUser(t)
	release := make(chan struct{})
	sim := proxytest.New(proxytest.Options{})
	arrived := make(chan struct{}, 2)
	s := u.serve(host(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			arrived <- struct{}{}
			<-release
		}
		sim.ServeHTTP(w, r)
	})), "--shutdown-grace", "3s")
	finished := make(chan string)
	go func() {
		finished <- post(t, s.base+chatPath, script("say 5", `"stream":true`), "X-Tacho-Client", "finishes")
	}()
	go call(http.MethodPost, s.base+chatPath, script("say 5 fault hang", `"stream":true`), "X-Tacho-Client", "hangs")
	<-arrived
	<-arrived
	s.Process.Signal(syscall.SIGTERM)
	s.awaitOutput(t, "stopping")
	close(release)
	contains(t, <-finished, "[DONE]")
	<-s.exited
	check(t, u.recordOf(t, "finishes"), `{"outcome":"ok"}`)
	check(t, u.recordOf(t, "hangs"), `{"outcome":"shutdown","completion_tokens":5}`)
}

func TestDowntimeIsNotIdleTime(t *testing.T) {
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{})
	var up time.Duration
	for range 2 {
		started := time.Now()
		s := u.serve(upstream)
		s.stop()
		up += time.Since(started)
		u.run("report")
	}
	check(t, u.report(),
		`{"period.observed_s":[0.0001,%g],"totals.requests":0,"utilization.0.busy":0,`+
			`"not_measured.#(kind==\"downtime\").kind":"downtime"}`, up.Seconds())
}

func TestTrafficFlowsWithoutADatabaseAndIsRecordedOnceThereIsOne(t *testing.T) {
	u := newUser(t)
	u.write("tacho.db", strings.Repeat("not a database ", 100))
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream)
	post(t, s.base+chatPath, script("", ""), "X-Tacho-Client", "early")
	_, health := get(t, s.ui+"/healthz")
	check(t, gjson.Parse(health), `{"status":"degraded","recording":false}`)
	contains(t, s.output(), u.path("tacho.db")+" is not a tacho database")
	u.fails("report", 1, "not a tacho database")
	os.Rename(u.path("tacho.db"), u.path("moved"))
	s.awaitOutput(t, "recording again")
	check(t, u.recordOf(t, "early"), `{"outcome":"ok"}`)
}

func TestWrongUsage(t *testing.T) {
	u := newUser(t)
	u.fails("serve", 2, "--upstream http://")
	u.fails("serve --upstream localhost:8000", 2, "--upstream needs a scheme")
	u.fails("serve --upstrem x", 2, "--upstrem", "tacho serve --help")
	u.fails("reprot", 2, "report")
	u.fails("report --format pdf", 2, "--format", "text")
	u.fails("report --since soon", 2, "--since", "soon")
	u.fails("report --capability=-3", 2, "--capability")
	u.fails("report", 1, u.path("tacho.db"))
	u.fails("export", 1, u.path("tacho.db"))
	_, taken := simulate(t, proxytest.Options{})
	u.fails("serve --upstream http://127.0.0.1:1 --listen "+strings.TrimPrefix(taken, "http://"), 1, "in use",
		"--listen")
	if files := must(os.ReadDir(u.dir)); len(files) > 0 {
		t.Errorf("they made %v", files)
	}
	contains(t, u.run("version"), "tacho ", "go1.")
}

func TestSeveralUpstreamsAndClientRules(t *testing.T) {
	u := newUser(t)
	_, a := simulate(t, proxytest.Options{Runtime: record.VLLM, Key: "secret"})
	_, b := simulate(t, proxytest.Options{Runtime: record.SGLang, Key: "other"})
	settings := fmt.Sprintf("[[upstream]]\nname='a'\nurl=%q\nlisten='127.0.0.1:0'\nkey_env='A_KEY'\n"+
		"[[upstream]]\nname='b'\nurl=%q\nlisten='127.0.0.1:0'\n", a, b)
	u.write("t.toml", settings)
	u.fails("serve --config t.toml", 2, "key_env")
	u.env = append(u.env, "A_KEY=secret")
	s := u.serve("", "--config", "t.toml")
	contains(t, s.output(), "Server: vllm 1.0.0", "TACHO_UPSTREAM_KEY")
	post(t, s.bases[0]+chatPath, script("", ""), "Authorization", "Bearer secret", "User-Agent", "OpenAI/Python 2.1")
	post(t, s.bases[1]+chatPath, script("", ""), "Authorization", "Bearer other", "User-Agent", "curl/8")
	s.stop()

	_, hash, _ := strings.Cut(u.records()[1].Get("client").Str, "key:")
	u.write("t.toml", settings+
		"[[client]]\nname='sdk'\nuser_agent='openai/python'\naddress='127.0.0.0/8'\n"+
		"[[client]]\nname='cron'\nkey_hash='"+hash+"'")
	records := u.records("--config", "t.toml")
	check(t, records[0], `{"client":"sdk","upstream":"a","runtime":"vllm"}`)
	check(t, records[1], `{"client":"cron","upstream":"b","runtime":null}`)
	u.write("t.toml", "[[client]]\nname='all'")
	u.fails("report --config t.toml", 2, "[[client]] number 1", "every request")
}

func TestAModelsSettingsEndWithItsTable(t *testing.T) {
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{})
	const (
		other   = "[[upstream]]\nbatch_limit = 77\n"
		ofModel = "[[upstream.model]]\nname = 'sim'\nquantisation = 'AWQ'\n"
	)
	serveUntil := func(settings, what string, quantised bool) {
		u.write("tacho.toml", settings)
		s := u.serve(upstream, "--config", "tacho.toml")
		post(t, s.base+chatPath, script("say 3", ""))
		eventually(t, what, func() bool {
			values := u.report().Get("environment.0.values")
			return values.Get("batch_limit").Str == "77" && (values.Get("quantisation").Str == "AWQ") == quantised
		})
		s.stop()
	}
	serveUntil(other+ofModel, "the model's setting is stored", true)
	serveUntil(other, "the model's setting has gone, and the upstream's has not", false)
}
