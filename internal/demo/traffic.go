// Package demo makes up the server, history and traffic that `tacho demo` shows.
package demo

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A caller is one made-up service.
type caller struct {
	client, preset string
	maxTokens      int // 0 for none
	think, say     int64
}

// Traffic sends a few services' requests to the proxy at base, until ctx ends,
// or just a short one from each.
func Traffic(ctx context.Context, base string, once bool) error {
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	group, ctx := errgroup.WithContext(ctx)
	for i, c := range []caller{
		{client: "chat-ui", preset: "general", maxTokens: 4000, think: 620, say: 800},
		{client: "summariser", maxTokens: 16000, say: 1320},
		{client: "code-agent", think: 420, say: 300},
	} {
		group.Go(func() error {
			random := rand.New(rand.NewPCG(uint64(i), 1))
			if once {
				c.think /= 50
				c.say /= 50
				return c.call(ctx, client, base, random)
			}
			for {
				if err := c.call(ctx, client, base, random); err != nil {
					return err
				}
				select {
				case <-ctx.Done():
				case <-time.After(time.Duration(i) * 2 * time.Second):
				}
			}
		})
	}
	return group.Wait()
}

func (c caller) call(ctx context.Context, client *http.Client, base string, random *rand.Rand) error {
	var limit string
	if c.maxTokens > 0 {
		limit = fmt.Sprintf(`"max_tokens":%d,`, c.maxTokens)
	}
	const template = `{"model":%q,%s"stream":true,"stream_options":{"include_usage":true},` +
		`"messages":[{"role":"user","content":"%sthink %d say %d"}]}`
	padding := strings.Repeat("word ", int(around(400, 0.6).Draw(random)))
	think := around(c.think, 0.6).Draw(random)
	say := around(c.say, 0.5).Draw(random)
	body := fmt.Sprintf(template, Model, limit, padding, think, say)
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
