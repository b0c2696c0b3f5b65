package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

const quickShape = " --yes --input-tokens 40 --output-tokens 40 --runs 1"

func (u *user) calibrate(upstream, args string) gjson.Result {
	u.t.Helper()
	return gjson.Parse(u.run(strings.Fields("calibrate --format json --upstream " + upstream + args)...))
}

func TestCalibrateBesideServeWithAGPU(t *testing.T) {
	u := newUser(t)
	library := u.path("libnvidia-ml.so.1")
	compile := exec.Command(program(t, "cc"), "-shared", "-fPIC", "-o", library, "../../testdata/nvml/nvml.c")
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	u.env = append(u.env, "LD_LIBRARY_PATH="+u.dir, "FAKE_NVML="+u.path("words"))
	_, upstream := simulate(t, proxytest.Options{Runtime: record.SGLang, Slots: 2, TokenTime: 5 * time.Millisecond})
	u.write("t.toml", "[[upstream]]\nname = 'box'")
	s := u.serve(upstream, "--config", "t.toml")
	eventually(t, "serve has stored what it found", func() bool {
		return u.report().Get("environment.0.values.runtime").Str != ""
	})
	c := u.calibrate(upstream, quickShape+" --concurrency 1,2")
	check(t, c, `{"upstream":"box","levels.#":2,"levels.1.concurrency":2,"levels.1.runs":1,"levels.0.power_w":200}`)
	post(t, s.base+chatPath, script("say 200", ""))
	eventually(t, "a sample of the GPUs", func() bool { return u.report().Get("utilization.0.gpus").Int() == 2 })

	u.write("words", "hang")
	post(t, s.base+chatPath, script("", ""))
	if status := s.stop(); status != 0 {
		t.Errorf("with a hung driver, status %d", status)
	}
	check(t, u.report(), `{"totals.requests":2,"utilization.0.gpu_util":0.4,
		"utilization.0.avg_power_w":[220,260],"environment.0.missing.#":0,
		"utilization.0.models.0.capability_source":"calibrated","utilization.0.models.0.capability_tok_s":%s}`,
		c.Get("capability_tok_s").Raw)
}

func TestCalibrateAsksFirstAndKeepsLevelsWhenInterrupted(t *testing.T) {
	u := newUser(t)
	sim := proxytest.New(proxytest.Options{Runtime: record.VLLM})
	upstream := host(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The warm-up is three requests, and the first level one.
		if sim.Stats().Requests < 4 || r.Method != http.MethodPost {
			sim.ServeHTTP(w, r)
			return
		}
		io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	u.fails("calibrate --upstream "+upstream, 2, "--yes")
	u.fails("calibrate --yes --concurrency 0 --upstream "+upstream, 2, "--concurrency")
	u.fails("calibrate --yes --input-tokens 99999 --upstream "+upstream, 1, "context window of 32768")
	if sim.Stats().Requests > 0 || len(must(os.ReadDir(u.dir))) > 0 {
		t.Error("it loaded the server or made a file")
	}
	p := start(t, u.command(strings.Fields("calibrate --upstream "+upstream+quickShape)...))
	p.awaitOutput(t, "2 at once, run 1")
	if status := p.signal(os.Interrupt); status != 1 {
		t.Errorf("status %d", status)
	}
	contains(t, p.output(), "1 knee", "still rising", "are kept")
	s := u.serve(upstream)
	s.stop()
	check(t, u.report(),
		`{"utilization.0.models.0.calibration.unfinished":true,"utilization.0.models.0.calibration.levels.#":1}`)
}

func serverCounter(t testing.TB, upstream, name string) float64 {
	_, page := get(t, upstream+"/metrics")
	value := regexp.MustCompile(`(?m)^llamacpp:` + name + ` (\S+)`).FindStringSubmatch(page)[1]
	return must(strconv.ParseFloat(value, 64))
}

func TestRealLlamaCppCalibration(t *testing.T) {
	u := newUser(t)
	direct := llamaCpp(t)
	// Through a tacho, each of its requests leaves a record to compare with.
	s := u.serve(direct)
	check(t, u.calibrate(s.base, quickShape+" --concurrency 1,4"), `{"levels.#":2,"model":"tinythink.gguf"}`)
	s.stop()
	var tokens float64
	records := u.records()
	for _, r := range records {
		tokens += r.Get("completion_tokens").Num
	}
	check(t, records[len(records)-1], `{"completion_tokens":40,"prompt_tokens":[30,60],"purpose":"calibration"}`)
	if counted := serverCounter(t, direct, "tokens_predicted_total"); counted < tokens || counted > tokens+400 {
		t.Errorf("the server counted %g tokens, and tacho %g", counted, tokens)
	}
	check(t, u.report(), `{"totals.requests":0}`)
}

// BenchmarkWhatIf takes the forecast for 4 at once from a batch that ran one at a
// time, then runs it so. It reports the forecast ÷ what happened.
func BenchmarkWhatIf(b *testing.B) {
	for name, server := range map[string]func(*testing.B) string{
		"simulated": func(b *testing.B) string {
			_, url := simulate(b, proxytest.Options{
				Runtime:     record.VLLM,
				Slots:       8,
				TokenTime:   2 * time.Millisecond,
				Slowdown:    0.1,
				PrefillTime: 20 * time.Microsecond,
			})
			return url
		},
		"llama.cpp": func(b *testing.B) string { return llamaCpp(b) },
	} {
		b.Run(name, func(b *testing.B) {
			u := newUser(b)
			upstream := server(b)
			u.calibrate(upstream, " --yes --input-tokens 32 --output-tokens 128 --runs 5 --concurrency 1,2,4")
			s := u.serve(upstream)
			batch := func(client string, atOnce int) {
				var workers sync.WaitGroup
				jobs := make(chan int)
				for range atOnce {
					workers.Go(func() {
						for i := range jobs {
							text := fmt.Sprintf("think %d say %d", 5+i%9, 3+i%5)
							if name == "simulated" {
								text = fmt.Sprintf("think %d say %d", 50+i%9*10, 30+i%5*10)
							}
							post(b, s.base+chatPath, script(text, `"stream":true`), "X-Tacho-Client", client)
						}
					})
				}
				for i := range 48 {
					jobs <- i
				}
				close(jobs)
				workers.Wait()
			}
			batch("one", 1)
			batch("four", 4)
			s.stop()
			r := u.report()
			forecast := r.Get(`what_if.#(client=="one").levels.2.seconds`).Num
			actual := r.Get(`what_if.#(client=="four").took_s`).Num
			b.ReportMetric(forecast/actual, "forecast/actual")
		})
	}
}

// BenchmarkCalibrate reports calibrate's figure ÷ the truth, over real sockets.
func BenchmarkCalibrate(b *testing.B) {
	b.Run("simulated", func(b *testing.B) {
		sim, url := simulate(b, proxytest.Options{
			Runtime:   record.VLLM,
			Slots:     8,
			TokenTime: 2 * time.Millisecond,
			Slowdown:  0.1,
		})
		measured := newUser(b).calibrate(url, " --yes --runs 1").Get("capability_tok_s").Num
		b.ReportMetric(measured/sim.Throughput(8, 1024, 512), "measured/true")
	})
	b.Run("llama.cpp", func(b *testing.B) {
		url := llamaCpp(b)
		c := newUser(b).calibrate(url, " --yes --input-tokens 32 --output-tokens 256 --runs 9 --concurrency 4")
		seconds := serverCounter(b, url, "tokens_predicted_seconds_total") +
			serverCounter(b, url, "prompt_seconds_total")
		// It adds up the seconds of its slots, which ran side by side.
		counted := 4 * serverCounter(b, url, "tokens_predicted_total") / seconds
		b.ReportMetric(c.Get("capability_tok_s").Num/counted, "measured/counters")
	})
}
