package calibrate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

func concurrencies(c *record.Calibration) (levels []int) {
	for _, level := range c.Levels {
		levels = append(levels, level.Concurrency)
	}
	return levels
}

func complain(w http.ResponseWriter, status int, message string) {
	if status == http.StatusOK {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"error\":{\"code\":500,\"message\":%q}}\n\n", message)
		return
	}
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"message":%q}}`, message)
}

// admitting fails the requests past a limit. Like llama-swap, it frees a place a
// little after the reply's last event.
func admitting(limit int64, status int, message string) http.Handler {
	sim := proxytest.New(proxytest.Options{
		Runtime:        record.VLLM,
		Slots:          64,
		TokenTime:      time.Millisecond,
		TokensPerChunk: 64,
	})
	var running atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			defer running.Add(-1)
			if running.Add(1) > limit {
				complain(w, status, message)
				return
			}
			defer time.Sleep(10 * time.Millisecond)
		}
		sim.ServeHTTP(w, r)
	})
}

func TestALimitEndsTheCurveAndIsNamed(t *testing.T) {
	const full = "Context size has been exceeded."
	for name, tc := range map[string]struct {
		limit       int64
		status      int
		message     string
		asked, want []int
		cause       error
	}{
		"llama-swap":        {limit: 10, status: 429, want: []int{1, 2, 4, 8, 10}, cause: errTooMany},
		"only a high level": {limit: 10, status: 429, asked: []int{32}, want: []int{10}, cause: errTooMany},
		"a full queue": {
			limit:   3,
			status:  503,
			message: "The request queue is full.",
			want:    []int{1, 2, 3},
			cause:   errTooMany,
		},
		"a shared cache": {limit: 2, status: 200, message: full, want: []int{1, 2}, cause: errCacheFull},
		"halving":        {limit: 2, status: 500, message: full, asked: []int{16}, want: []int{2}, cause: errCacheFull},
		"memory":         {limit: 1, status: 500, message: "CUDA out of memory", want: []int{1}, cause: errOutOfMemory},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, err := calibrate(t.Context(), admitting(tc.limit, tc.status, tc.message), func(int, int) {},
					tc.asked...)
				if err != nil || !slices.Equal(concurrencies(c), tc.want) || !c.Unfinished ||
					c.Workload != forcedChat() {
					t.Errorf("want levels %v, got %+v, %v", tc.want, c, err)
				}
				if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], tc.cause.Error()) {
					t.Errorf("warnings: %q", c.Warnings)
				}
				time.Sleep(time.Hour) // for abandoned requests to end
			})
		})
	}
}

func TestALimitBelowOneRequestIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := calibrate(t.Context(), admitting(0, 429, ""), func(int, int) {}); !errors.Is(err, errTooMany) {
			t.Error(err)
		}
	})
}

func TestAWorkloadThatFailsIsReplaced(t *testing.T) {
	const harmony = "Unexpected token 200002 while expecting start token 200006 SECRET"
	longChat := func(body gjson.Result) bool {
		return body.Get("messages").Exists() && body.Get("max_tokens").Int() > 4
	}
	always := func(gjson.Result) bool { return true }
	completions := record.Workload{Path: completionsPath, IgnoreEOS: true}
	for name, tc := range map[string]struct {
		runtime record.Runtime
		status  int
		message string
		fails   func(body gjson.Result) bool // if it has ignore_eos
		want    record.Workload
	}{
		"gpt-oss":          {runtime: record.VLLM, status: 200, message: harmony, fails: longChat, want: completions},
		"gpt-oss, at once": {runtime: record.SGLang, status: 500, message: harmony, fails: longChat, want: completions},
		"on every API":     {runtime: record.VLLM, status: 500, message: harmony, fails: always, want: plainChat()},
		"a strict server":  {runtime: record.VLLM, status: 400, message: "SECRET", fails: always, want: plainChat()},
		"an unknown error": {runtime: record.VLLM, status: 200, message: "SECRET", fails: longChat, want: plainChat()},
		"broken UTF-8": {
			runtime: record.LlamaCpp,
			status:  200,
			message: "Failed to parse input at pos 9: SECRET out of memory",
			fails:   func(body gjson.Result) bool { return !body.Get("grammar").Exists() },
			want:    record.Workload{Path: chatPath, IgnoreEOS: true, Grammar: asciiGrammar},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := proxytest.New(proxytest.Options{
					Runtime:        tc.runtime,
					TokenTime:      time.Millisecond,
					TokensPerChunk: 64,
				})
				server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodPost {
						raw, _ := io.ReadAll(r.Body)
						if body := gjson.ParseBytes(raw); body.Get("ignore_eos").Bool() && tc.fails(body) {
							complain(w, tc.status, tc.message)
							return
						}
						r.Body = io.NopCloser(bytes.NewReader(raw))
					}
					sim.ServeHTTP(w, r)
				})
				c, err := calibrate(t.Context(), server, func(int, int) {}, 1, 2)
				if err != nil || len(c.Levels) != 2 || c.Workload != tc.want || c.Levels[1].InputTokens != 1024 {
					t.Fatalf("%+v, %v", c, err)
				}
				if c.Warnings[0] != caveat(tc.want) || strings.Contains(fmt.Sprint(c), "SECRET") {
					t.Errorf("warnings: %q", c.Warnings)
				}
			})
		})
	}
}
