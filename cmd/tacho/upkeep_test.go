package main

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

func TestTwoTachosCountTimeAndTokensOnce(t *testing.T) {
	u := newUser(t)
	started := time.Now()
	_, upstream := simulate(t, proxytest.Options{Runtime: record.VLLM})
	both := []*serving{u.serve(upstream), u.serve(upstream)}
	for _, s := range both {
		post(t, s.base+chatPath, script("say 500", ""))
	}
	eventually(t, "both have recorded", func() bool { return len(u.records()) == 2 })
	for _, s := range both {
		s.stop()
	}
	check(t, u.report(), `{"period.observed_s":[0,%g],"utilization.0.server_tokens":1000,"findings.#":0}`,
		time.Since(started).Seconds())
}

func TestAnUpstreamThatPointsBackAtTacho(t *testing.T) {
	a := freeAddress()
	b := freeAddress()
	for _, ring := range [][]string{{a, a}, {a, b, a}} {
		var all []*serving
		for i, listen := range ring[:len(ring)-1] {
			all = append(all, newUser(t).serve("", "--listen", listen, "--upstream", "http://"+ring[i+1]))
		}
		if status, reply, _ := call(http.MethodPost, all[0].base+chatPath, "{}"); status != http.StatusLoopDetected {
			t.Errorf("%d %s", status, reply)
		}
		for _, s := range all {
			s.stop()
		}
	}
}

func TestACorruptFileIsNamedAndLeftAlone(t *testing.T) {
	u := seeded(t)
	damaged := must(os.ReadFile(u.path("tacho.db")))
	copy(damaged[4096:], strings.Repeat("\xff", 40_000))
	u.write("tacho.db", string(damaged))
	_, upstream := simulate(t, proxytest.Options{})
	s := u.serve(upstream)
	post(t, s.base+chatPath, script("", ""))
	s.stop()
	contains(t, s.output(), "tacho.db is corrupt")
	if string(must(os.ReadFile(u.path("tacho.db")))) != string(damaged) {
		t.Error("the file changed")
	}
}

func TestRetentionAndBackup(t *testing.T) {
	u := newUser(t)
	u.seed(time.Now())
	_, upstream := simulate(t, proxytest.Options{})
	all := len(u.records())
	s := u.serve(upstream)
	u.run("backup", "copy.db")
	u.fails("backup copy.db", 1, "already exists")
	s.stop()
	if len(u.records()) != all || len(u.records("--db", "copy.db")) != all {
		t.Error("requests were lost without a retention, or in the copy")
	}
	recent := len(u.records("--since", "47h"))
	u.serve(upstream, "--retention", "2d")
	eventually(t, "old requests are gone", func() bool { return len(u.records("--to", "49h")) == 0 })
	if kept := len(u.records()); kept < recent {
		t.Errorf("kept %d of %d recent requests", kept, recent)
	}
	check(t, u.report(),
		`{"period.observed_s":[172000,172900],"notes.#":2,"utilization.0.models.0.capability_tok_s":339}`)
}

func TestTLSOnEverySide(t *testing.T) {
	u := newUser(t)
	upstream := httptest.NewTLSServer(proxytest.New(proxytest.Options{Runtime: record.VLLM}))
	defer upstream.Close()
	u.write("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw})))
	u.write("key", string(pem.EncodeToMemory(&pem.Block{
		Type:  "PRIVATE KEY",
		Bytes: must(x509.MarshalPKCS8PrivateKey(upstream.TLS.Certificates[0].PrivateKey)),
	})))
	u.write("t.toml", "tls_cert = 'cert'")
	u.fails("serve --config t.toml --upstream "+upstream.URL, 2, "tls_key")
	u.write("t.toml", "tls_cert = 'cert'\ntls_key = 'key'\nui_tls_cert = 'cert'\nui_tls_key = 'key'\nca_file = 'cert'")
	s := u.serve(upstream.URL, "--config", "t.toml")
	contains(t, s.output(), "Server: vllm", "clients: https://", "UI: https://")
	for _, url := range []string{s.base + "/v1/models", s.base + "/v1/models", s.ui} {
		resp := must(upstream.Client().Get(url))
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			t.Error(url, resp.Status)
		}
	}
}

// Each file in testdata/formats was written by a release, and holds a row of every
// kind. What it held must be there, whole, in every later one.
func TestEveryReleasedFormatOpensWhole(t *testing.T) {
	const folder = "../../testdata/formats/"
	fixtures := must(filepath.Glob(folder + "*.db"))
	if len(fixtures) == 0 {
		t.Fatal("no fixtures")
	}
	_, upstream := simulate(t, proxytest.Options{})
	for _, fixture := range fixtures {
		u := newUser(t)
		name := strings.TrimSuffix(fixture, ".db")
		u.write("tacho.db", string(must(os.ReadFile(fixture))))
		whole := func() {
			records := u.records()
			lines := documents(string(must(os.ReadFile(name + ".jsonl"))))
			if len(records) != len(lines) {
				t.Fatalf("%s: %d of %d requests", fixture, len(records), len(lines))
			}
			for i, want := range lines {
				check(t, records[i], "%s", want.Raw)
			}
			want := must(os.ReadFile(name + ".json"))
			from := gjson.GetBytes(want, `period\.from`).Str
			to := gjson.GetBytes(want, `period\.to`).Str
			check(t, u.report("--from", from, "--to", to), "%s", want)
		}
		whole()
		u.serve(upstream).stop() // which migrates it
		whole()
	}
}
