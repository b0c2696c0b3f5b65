package proxytest

import (
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

// A part is a kind of generated text.
type part int

const (
	thought part = iota
	answer
	toolCall
)

// sglangReserve is how far short SGLang stops of its window, and of the cap of a request to /v1/responses.
const sglangReserve = 2

// A job is one generation.
type job struct {
	want   [3]int // tokens of each part
	fault  Fault
	prompt int
	limit  int

	made            [3]int
	cut             bool
	prefill, decode time.Duration
}

func (j *job) generated() int { return j.made[thought] + j.made[answer] + j.made[toolCall] }

// newJob reads the script in a request. limit is its cap, in the API's spelling.
func (s *Server) newJob(body, limit gjson.Result) *job {
	var script string
	j := &job{want: [3]int{answer: 16}}
	for _, key := range []string{"system", "prompt", "input", "messages.#.content"} {
		for _, text := range body.Get(key).Array() {
			script = text.String()
			j.prompt += len(strings.Fields(script))
		}
	}
	words := strings.Fields(script)
	for i := 1; i < len(words); i++ {
		n, err := strconv.Atoi(words[i])
		if words[i] == "forever" {
			n, err = math.MaxInt32, nil
		}
		switch verb := words[i-1]; {
		case verb == "fault":
			j.fault = Fault(words[i])
		case err != nil:
		case verb == "think":
			j.want[thought] = n
		case verb == "say":
			j.want[answer] = n
		case verb == "call":
			j.want[answer] = 0
			j.want[toolCall] = n
		}
	}
	if body.Get("chat_template_kwargs.enable_thinking").Type == gjson.False || body.Get("think").Type == gjson.False {
		j.want[thought] = 0
	}
	if body.Get("ignore_eos").Bool() && s.opts.Runtime != record.Ollama {
		j.want[answer] = math.MaxInt32
	}
	j.limit = max(s.opts.Context-j.prompt, 0)
	if s.opts.Runtime == record.SGLang {
		j.limit = max(j.limit-sglangReserve, 0)
	}
	if s.opts.Runtime == record.Ollama {
		// It trims the prompt without a word, and shifts the window as it goes.
		j.prompt = min(j.prompt, s.opts.Context)
		j.limit = 10 * s.opts.Context
	}
	if limit.Int() > 0 {
		j.limit = min(j.limit, int(limit.Int()))
	}
	return j
}

// generate waits for a slot and calls emit with each chunk at its time. It
// reports whether the client stayed.
func (s *Server) generate(ctx context.Context, j *job, emit func(part, string)) bool {
	s.update(func(st *Stats) { st.Waiting++ })
	if s.slots != nil {
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
		case <-ctx.Done():
		}
	}
	s.update(func(st *Stats) {
		st.Waiting--
		st.Running++
		st.Requests++
		st.PromptTokens += j.prompt
	})
	defer s.update(func(st *Stats) {
		st.Running--
		s.ended += j.generated()
	})

	// Waiting for a running deadline keeps late wake-ups from adding up.
	j.prefill = time.Duration(j.prompt) * s.opts.PrefillTime
	due := time.Now().Add(j.prefill)
	for p := range j.want {
		for j.made[p] < j.want[p] {
			n := min(s.opts.TokensPerChunk, j.want[p]-j.made[p], j.limit-j.generated())
			j.cut = n == 0
			if j.cut {
				return ctx.Err() == nil
			}
			step := time.Duration(n) * s.pace(s.Stats().Running)
			due = due.Add(step)
			j.decode += step
			if !sleepUntil(ctx, due) {
				return false
			}
			s.update(func(st *Stats) {
				st.Generated += n
				st.Drafted += 2 * (n - 1)
				st.DraftAccepted += n - 1
			})
			j.made[p] += n
			emit(part(p), strings.Repeat(" word", n))
		}
	}
	if j.fault == Hang {
		<-ctx.Done()
	}
	return ctx.Err() == nil
}

func sleepUntil(ctx context.Context, due time.Time) bool {
	if wait := time.Until(due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
