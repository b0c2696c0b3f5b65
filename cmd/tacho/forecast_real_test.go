//go:build linux

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// BenchmarkRealForecast forecasts three times the traffic on a real server, and sets that against sending it.
// An error is forecast ÷ measured − 1, and "held" is the share of the four ranges that hold what was measured.
// Each run takes over three minutes.
//
//	go test -run '^$' -bench RealForecast -count 3 -timeout 0 ./cmd/tacho
func BenchmarkRealForecast(b *testing.B) {
	// At these costs a server mostly sleeps, as it does while a GPU works, so other programs barely move its speed.
	b.Run("vllm", func(b *testing.B) {
		costs := []string{"TINY_STEP_MS=40", "TINY_TOKEN_MS=1.8"}
		server := startTinyWith(b, costs, "tinyvllm", "/health")
		benchmarkForecasts(b, server.url, trialTraffic{api: "chat", rate: 1, agents: 3})
	})
	// llama.cpp's chat templates and parsers take more CPU than this model does, and cannot be paced.
	b.Run("paced llama.cpp", func(b *testing.B) {
		b.Setenv("LD_PRELOAD", buildPacer(b))
		b.Setenv("TINY_STEP_MS", "30")
		b.Setenv("TINY_TOKEN_MS", "1.2")
		benchmarkForecasts(b, llamaCpp(b), trialTraffic{api: "completions", rate: 0.75, agents: 2})
	})
	// This one works at the CPU's own speed, so it needs a machine that does nothing else.
	b.Run("plain llama.cpp", func(b *testing.B) {
		benchmarkForecasts(b, llamaCpp(b), trialTraffic{api: "completions", rate: 5, agents: 2})
	})
}

// buildPacer returns a library that gives llama.cpp's steps a length.
func buildPacer(t testing.TB) string {
	library := filepath.Join(t.TempDir(), "pace.so")
	cc := exec.Command(program(t, "cc"), "-shared", "-fPIC", "-o", library, tinythink("pace.c"))
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return library
}

const (
	trialScale = 3
	// Light and heavy stages take turns, so that a change in the machine's speed falls on both.
	trialRounds = 2
	trialStage  = 50 * time.Second
	// trialPause is the longest that an agent waits between an answer and its next request.
	trialPause = 400 * time.Millisecond
)

// A trialTraffic is what a light stage sends.
type trialTraffic struct {
	api string
	// rate is independent requests a second. In a closed loop, so many agents send instead.
	rate   float64
	agents int

	closedLoop, unstreamed, calibrated bool
}

func benchmarkForecasts(b *testing.B, upstream string, open trialTraffic) {
	// A server's first answer is its slowest.
	post(b, upstream+chatPath, script("think 5 say 3", ""))
	closed := open
	closed.closedLoop = true
	unstreamed := open
	unstreamed.unstreamed = true
	calibrated := open
	calibrated.calibrated = true
	b.Run("open", func(b *testing.B) { open.benchmark(b, upstream) })
	b.Run("closed", func(b *testing.B) { closed.benchmark(b, upstream) })
	b.Run("unstreamed", func(b *testing.B) { unstreamed.benchmark(b, upstream) })
	b.Run("calibrated", func(b *testing.B) { calibrated.benchmark(b, upstream) })
}

// benchmark keeps the heavy stages in a database of their own, which the forecast never sees.
func (traffic trialTraffic) benchmark(b *testing.B, upstream string) {
	light := newUser(b)
	heavy := newUser(b)
	if traffic.calibrated {
		light.run("calibrate", "--upstream", upstream, "--yes", "--concurrency", "1,2,4,8",
			"--input-tokens", "64", "--output-tokens", "32")
	}
	random := rand.New(rand.NewPCG(1, 1))
	for b.Loop() {
		for range trialRounds {
			traffic.sendStage(light, upstream, 1, random)
			traffic.sendStage(heavy, upstream, trialScale, random)
		}
	}
	answer := light.run("forecast", "--scale", strconv.Itoa(trialScale), "--format", "json")
	forecast := gjson.Get(answer, "forecasts.0")
	scenario := forecast.Get(fmt.Sprintf("scenarios.#(scale==%d)", trialScale))
	b.ReportMetric(0, "ns/op")
	if !scenario.Exists() {
		b.ReportMetric(1, "refused")
		b.Logf("no forecast: %s", forecast.Get("message"))
		return
	}
	figures := []string{"latency_ms"}
	if !traffic.unstreamed {
		figures = append(figures, "ttft_ms")
	}
	records := answeredRecords(heavy)
	reportForecastErrors(b, scenario, records, figures)
	b.ReportMetric(0, "refused")
	b.ReportMetric(100*forecast.Get("fit_error").Num, "fit-%err")
	// Near 1, the traffic was too light for the forecast to be put to any test.
	before := recordedPercentile(answeredRecords(light), "latency_ms", 50)
	b.ReportMetric(recordedPercentile(records, "latency_ms", 50)/before, "heavy/light")
}

func reportForecastErrors(b *testing.B, scenario gjson.Result, records []gjson.Result, figures []string) {
	var ranges, held float64
	for _, figure := range figures {
		for _, percent := range []int{50, 95} {
			measured := recordedPercentile(records, figure, percent)
			estimate := scenario.Get(fmt.Sprintf("%s.p%d", figure, percent))
			unit := fmt.Sprintf("%s-p%d-%%err", strings.TrimSuffix(figure, "_ms"), percent)
			b.ReportMetric(100*(estimate.Get("value").Num/measured-1), unit)
			ranges++
			if estimate.Get("low").Num <= measured && measured <= estimate.Get("high").Num {
				held++
			}
		}
	}
	b.ReportMetric(held/ranges, "held")
}

// recordedPercentile is by nearest rank.
func recordedPercentile(records []gjson.Result, key string, percent int) float64 {
	var values []float64
	for _, record := range records {
		if value := record.Get(key); value.Type == gjson.Number {
			values = append(values, value.Num)
		}
	}
	slices.Sort(values)
	return values[(percent*len(values)+99)/100-1]
}

// sendStage sends scale times the traffic through a tacho of its own, and waits for every answer.
func (traffic trialTraffic) sendStage(u *user, upstream string, scale int, random *rand.Rand) {
	tacho := u.serve(upstream)
	defer tacho.stop()
	url := tacho.base + tinyRequest{api: traffic.api}.path()
	var senders sync.WaitGroup
	defer senders.Wait()
	if !traffic.closedLoop {
		// So many moments drawn evenly are a Poisson process, without the chance in its count.
		count := int(traffic.rate * float64(scale) * trialStage.Seconds())
		for _, body := range traffic.bodies(count, random) {
			delay := time.Duration(random.Int64N(int64(trialStage)))
			senders.Go(func() {
				time.Sleep(delay)
				sendTrialRequest(u.t, url, body, "app")
			})
		}
		return
	}
	end := time.Now().Add(trialStage)
	for agent := range scale * traffic.agents {
		own := rand.New(rand.NewPCG(random.Uint64(), 1))
		senders.Go(func() { traffic.sendInTurn(u.t, url, fmt.Sprint("agent", agent), end, own) })
	}
}

// sendInTurn is one agent, which waits for each answer.
func (traffic trialTraffic) sendInTurn(t testing.TB, url, client string, end time.Time, random *rand.Rand) {
	const batch = 20
	for {
		for _, body := range traffic.bodies(batch, random) {
			time.Sleep(time.Duration(random.Int64N(int64(trialPause))))
			if time.Now().After(end) {
				return
			}
			sendTrialRequest(t, url, body, client)
		}
	}
}

// sendTrialRequest lets the server fail. llama.cpp does when, after a prompt of nonsense, the model emits bad UTF-8.
func sendTrialRequest(t testing.TB, url, body, client string) {
	if _, _, err := call(http.MethodPost, url, body, "X-Tacho-Client", client); err != nil {
		t.Error(err)
	}
}

// answeredRecords leaves out the requests that failed, which must be few.
func answeredRecords(u *user) []gjson.Result {
	records := u.records()
	sent := len(records)
	records = slices.DeleteFunc(records, func(r gjson.Result) bool { return r.Get("outcome").Str != "ok" })
	if 10*len(records) <= 9*sent {
		u.t.Fatalf("only %d of %d requests were answered", len(records), sent)
	}
	return records
}

// bodies have prompts of random words, so that no cache holds them.
func (traffic trialTraffic) bodies(count int, random *rand.Rand) []string {
	const fewestWords, mostWords = 4, 80
	const fewestTokens, mostTokens = 10, 60
	vocabulary := strings.Fields("hi say think in the a is of to and")
	promptLengths := shuffledLengths(count, fewestWords, mostWords, random)
	answerLengths := shuffledLengths(count, fewestTokens, mostTokens, random)
	bodies := make([]string, count)
	for i := range bodies {
		words := make([]string, promptLengths[i])
		for w := range words {
			words[w] = vocabulary[random.IntN(len(vocabulary))]
		}
		request := tinyRequest{
			api:    traffic.api,
			stream: !traffic.unstreamed,
			system: strings.Join(words, " "),
			text:   "think forever",
			limit:  answerLengths[i],
			extra:  `"ignore_eos":true`,
		}
		bodies[i] = request.body()
	}
	return bodies
}

// shuffledLengths are spread evenly in their logarithm, so that every stage has the same mix.
func shuffledLengths(count, least, most int, random *rand.Rand) []int {
	lengths := make([]int, count)
	for i, rank := range random.Perm(count) {
		share := (float64(rank) + 0.5) / float64(count)
		lengths[i] = int(math.Round(float64(least) * math.Pow(float64(most)/float64(least), share)))
	}
	return lengths
}
