package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"
)

const liveConversations = 200

// serveTerse answers without parsing, so that long prompts leave the cores to tacho.
func serveTerse(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // tacho reports a body that broke off
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":100000,"completion_tokens":1}}`)
}

// agents makes the turns of interleaved conversations of 400 KB, in 200 messages of source code.
type agents struct {
	history  string
	requests atomic.Int64
}

func newAgents() *agents {
	code := strings.Repeat(`\tif err := run(\"step\", settings); err != nil {\n\t\treturn fmt.Errorf(msg, err)\n\t}\n`, 22)
	var history strings.Builder
	for i := range 100 {
		fmt.Fprintf(&history, `,{"role":"assistant","content":"%d %s"},{"role":"user","content":"%[1]d %s"}`, i, code)
	}
	return &agents{history: history.String()}
}

func (a *agents) next() []byte {
	n := int(a.requests.Add(1) - 1)
	start := fmt.Sprintf(`{"model":"sim","messages":[{"role":"user","content":"Task %d"}`, n%liveConversations)
	const exchange = `,{"role":"assistant","content":"Done."},{"role":"user","content":"Go on."}`
	end := strings.Repeat(exchange, n/liveConversations) + "]}"
	const header = "POST /terse/v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
	return slices.Concat(fmt.Appendf(nil, header, len(start)+len(a.history)+len(end), start), []byte(a.history+end))
}

// A side is tacho with conversations followed or not, and the traffic that it has had.
type side struct {
	*contender
	agents  *agents
	queries atomic.Int64
}

// query is a small request that repeats no other, which costs the cache most.
func (s *side) query() []byte {
	req := small()
	copy(req[len(req)-800:], fmt.Sprint(s.queries.Add(1)))
	return req
}

// latency is the median over one turn of each conversation, with a pause in place of the model's work.
func (s *side) latency() (float64, error) {
	conn, err := s.dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	var took []float64
	for range liveConversations {
		req := s.agents.next()
		time.Sleep(2 * time.Millisecond)
		start := time.Now()
		if err := conn.do(req); err != nil {
			return 0, err
		}
		took = append(took, float64(time.Since(start).Microseconds()))
	}
	return median(took), nil
}

func (l *lab) newSide(memory string) *side {
	c := l.serving("tacho with "+memory, l.binary(), filepath.Join(l.folder, memory+".db"))
	plain := c.command
	c.command = func(addr string) *exec.Cmd {
		command := plain(addr)
		command.Env = append(os.Environ(), "TACHO_CONVERSATION_MEMORY="+memory)
		return command
	}
	return &side{contender: c, agents: newAgents()}
}

// runConversations takes turns between tacho with the default conversation_memory and with none.
func runConversations(rounds int, each time.Duration) (err error) {
	l, err := newLab(false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	sides := [2]*side{l.newSide("0"), l.newSide("16MiB")}
	for _, s := range sides {
		defer s.stop()
		if err := s.start(); err != nil {
			return err
		}
	}
	out := table.NewWriter()
	out.AppendHeader(table.Row{"Median", "off", "on", "on ÷ off (range)"})
	for _, m := range []struct {
		name string
		take func(*side) (float64, error)
	}{
		{name: "Latency of a 400 KB turn, µs", take: (*side).latency},
		{name: "CPU per 400 KB turn, µs", take: func(s *side) (float64, error) { return s.cpuOver(each, s.agents.next) }},
		{name: "Peak resident memory so far, MB", take: (*side).peakMB},
		{name: "CPU per 1 KB request, µs", take: func(s *side) (float64, error) { return s.cpuOver(each, s.query) }},
	} {
		var figures [2][]float64
		var ratios []float64
		for round := range rounds {
			for _, i := range []int{round % 2, 1 - round%2} {
				figure, err := m.take(sides[i])
				if err != nil {
					return fmt.Errorf("%s: %w", m.name, err)
				}
				figures[i] = append(figures[i], figure)
			}
			ratios = append(ratios, figures[1][round]/figures[0][round])
		}
		ratio := fmt.Sprintf("%.2f (%.2f to %.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios))
		out.AppendRow(table.Row{m.name, int(median(figures[0])), int(median(figures[1])), ratio})
	}
	fmt.Println(out.RenderMarkdown())
	return nil
}
