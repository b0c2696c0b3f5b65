// Package demo makes up the traffic that `tacho demo` shows.
package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

// Model is the name of the simulated model.
const Model = "simulated-27b"

// Server returns the simulated server. speed is how many times faster than life
// it runs.
func Server(speed float64) *proxytest.Server {
	return proxytest.New(proxytest.Options{Runtime: record.VLLM, Model: Model, Version: "0.27.0", Context: 262144, Slots: 16,
		TokenTime: time.Duration(float64(time.Second) / 30 / speed), Slowdown: 0.025})
}

// A caller is one made-up service.
type caller struct {
	client, preset string
	maxTokens      int // 0 for none
	think, say     float64
}

// Traffic sends a few services' requests to the proxy at base, rounds from each.
func Traffic(ctx context.Context, base string, rounds int) error {
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	group, ctx := errgroup.WithContext(ctx)
	for i, c := range []caller{
		{client: "chat-ui", preset: "general", maxTokens: 400, think: 140, say: 90},
		{client: "summariser", maxTokens: 2000, say: 160},
		{client: "code-agent", think: 80, say: 60},
	} {
		group.Go(func() error {
			random := rand.New(rand.NewPCG(uint64(i), 1))
			for range rounds {
				if err := c.call(ctx, client, base, random); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// around returns a length with the given median and a long tail, as answers have.
func around(random *rand.Rand, median, spread float64) int64 {
	return int64(math.Round(median * math.Exp(spread*random.NormFloat64())))
}

func (c caller) call(ctx context.Context, client *http.Client, base string, random *rand.Rand) error {
	var limit string
	if c.maxTokens > 0 {
		limit = fmt.Sprintf(`"max_tokens":%d,`, c.maxTokens)
	}
	body := fmt.Sprintf(`{"model":%q,%s"stream":true,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":"%sthink %d say %d"}]}`,
		Model, limit, strings.Repeat("word ", int(around(random, 400, 0.6))), around(random, c.think, 0.6), around(random, c.say, 0.5))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("X-Tacho-Client", c.client)
	req.Header.Set("X-Tacho-Preset", c.preset)
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
