package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

func TestACalibrationsFileIsStamped(t *testing.T) {
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{Runtime: record.SGLang, Slots: 4, TokenTime: 2 * time.Millisecond})
	exporter := host(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `DCGM_FI_DEV_POWER_USAGE{gpu="0",UUID="GPU-a",modelName="H100"} 39`)
	}))
	withPassword := func(url string) string { return strings.Replace(url, "//", "//me:hunter2@", 1) }
	u.env = append(u.env, "TACHO_UPSTREAM_KEY=hunter2")
	u.write("t.toml", fmt.Sprintf("[[upstream]]\nname = 'box'\nurl = '%s'\ndcgm_url = '%s'\nram = '64 GiB'",
		upstream, withPassword(exporter)))
	u.run(strings.Fields("calibrate --config t.toml --out c.json" + quickShape + " --runs 2 --concurrency 1,4")...)
	file := string(must(os.ReadFile(u.path("c.json"))))
	stamp := gjson.Parse(file)
	check(t, stamp, `{"upstream":"box","sets_ceiling":true,"tok_per_w":null,
		"workload.path":"/v1/chat/completions","workload.ignore_eos":true,
		"environment.values.gpu":"H100","environment.values.ram":"64 GiB","environment.values.runtime":"sglang",
		"levels.1.concurrency":4,"levels.1.runs":2,"levels.1.run_tok_s.#":2,"levels.1.spread":[0,2],
		"levels.1.output_tokens":40,"levels.1.power_w":null}`)
	contains(t, stamp.Get("unknown").Raw, `"cuda"`, `"power_w"`)
	contains(t, stamp.Get("warnings").Raw, "--collect-interval")
	contains(t, u.run("version"), "tacho "+stamp.Get("tacho_version").Str+" (")
	if strings.Contains(file, "hunter2") || strings.Contains(file, "127.0.0.1") {
		t.Errorf("it has a secret or an address: %s", file)
	}

	partial := u.calibrate("box", " --config t.toml"+quickShape+" --concurrency 1")
	check(t, partial, `{"sets_ceiling":false}`)
	contains(t, partial.Get("warnings").Raw, "does not replace the ceiling")
}

func TestRealLlamaCppCalibrationFillsASharedCache(t *testing.T) {
	u := newUser(t)
	upstream := llamaCpp(t, "-c", "512", "--kv-unified")
	c := u.calibrate(upstream, " --yes --input-tokens 200 --output-tokens 150 --runs 1 --concurrency 1,4")
	check(t, c, `{"levels.#":1,"levels.0.concurrency":1,"unfinished":true}`)
	contains(t, c.Get("warnings").Raw, "KV cache", "-c in llama.cpp")
}
