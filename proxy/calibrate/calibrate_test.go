package calibrate

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

// inProcess serves requests without sockets, so that a fake clock can run and a
// busy machine cannot change the result.
type inProcess struct{ http.Handler }

type pipeWriter struct {
	http.ResponseWriter
	body    *io.PipeWriter
	started func()
}

func (w pipeWriter) Write(p []byte) (int, error) { w.started(); return w.body.Write(p) }

func (s inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	from, to := io.Pipe()
	ready := make(chan *http.Response, 1)
	head := httptest.NewRecorder()
	started := sync.OnceFunc(func() {
		ready <- &http.Response{StatusCode: head.Code, Header: head.Header().Clone(), Body: from}
	})
	go func() {
		s.ServeHTTP(pipeWriter{ResponseWriter: head, body: to, started: started}, req)
		started()
		to.Close()
	}()
	return <-ready, nil
}

func simulated() *proxytest.Server {
	return proxytest.New(proxytest.Options{
		Runtime:        record.VLLM,
		Slots:          8,
		TokenTime:      30 * time.Millisecond,
		Slowdown:       0.05,
		PrefillTime:    200 * time.Microsecond,
		TokensPerChunk: 4,
	})
}

func calibrate(
	ctx context.Context, server http.Handler, starting func(concurrency, run int), levels ...int,
) (*record.Calibration, error) {
	c, err := Prepare(ctx, Options{
		Upstream:     &url.URL{Scheme: "http", Host: "simulated"},
		Transport:    inProcess{Handler: server},
		Levels:       levels,
		Runs:         3,
		InputTokens:  1024,
		OutputTokens: 512,
		Starting:     starting,
		Progress:     func(int) {},
		Power: func() func() record.Opt[float64] {
			return func() record.Opt[float64] { return record.Some(200.0) }
		},
		Save: func(*record.Calibration, []record.Trait) error { return nil },
	})
	if err != nil {
		return nil, err
	}
	return c.Run(ctx)
}

func TestTheCurveOfAKnownServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := simulated()
		c, err := calibrate(t.Context(), sim, func(int, int) {})
		if err != nil || len(c.Levels) != 5 || c.Rising() || len(c.Warnings) > 0 {
			t.Fatalf("%+v, %v", c, err)
		}
		for _, l := range c.Levels {
			truth := sim.Throughput(l.Concurrency, 1024, 512)
			if math.Abs(l.TotalTokS/truth-1) > 0.05 || l.InputTokens != 1024 || l.OutputTokens != 512 {
				t.Errorf("want %g tok/s: %+v", truth, l)
			}
		}
	})
}

func TestAFailedRequestSpoilsOnlyItsRun(t *testing.T) {
	for failures, want := range map[int64]string{
		1:  "2 levels, failed runs 1, <nil>",
		99: "1 levels, failed runs 0, at concurrency 2, 3 runs failed",
	} {
		synctest.Test(t, func(t *testing.T) {
			sim := simulated()
			var left atomic.Int64
			arm := sync.OnceFunc(func() { left.Store(failures) })
			c, err := calibrate(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost && left.Add(-1) >= 0 {
					w.WriteHeader(http.StatusInternalServerError)
					return
				}
				sim.ServeHTTP(w, r)
			}), func(concurrency, _ int) {
				if concurrency == 2 {
					arm()
				}
			}, 2, 1)
			last := c.Levels[len(c.Levels)-1]
			got := fmt.Sprintf("%d levels, failed runs %d, %v", len(c.Levels), last.FailedRuns, err)
			if !strings.HasPrefix(got, want) ||
				last.MinTotalTokS < 0.95*sim.Throughput(last.Concurrency, 1024, 512) {
				t.Errorf("%s: %+v", got, last)
			}
			time.Sleep(time.Hour) // for abandoned requests to end
		})
	}
}

func TestOtherTrafficIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := simulated()
		c, _ := calibrate(t.Context(), sim, func(int, int) {
			sim.ServeHTTP(httptest.NewRecorder(),
				httptest.NewRequest(http.MethodPost, "/v1/completions", strings.NewReader(`{"prompt":"say 50"}`)))
		}, 1)
		if !strings.Contains(fmt.Sprint(c.Warnings), "150 more tokens") {
			t.Error(c.Warnings)
		}
	})
}
