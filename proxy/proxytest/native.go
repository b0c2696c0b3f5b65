package proxytest

import (
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"
)

// ollama serves /api/chat and /api/generate.
func (s *Server) ollama(w http.ResponseWriter, r *http.Request, body gjson.Result) {
	j := s.newJob(body, body.Get("options.num_predict"))
	out := &wire{w: w, stream: body.Get("stream").Type != gjson.False, lines: true}
	line := func(texts [3]string) string {
		format := pick(r.URL.Path == "/api/chat",
			`{"model":%q,"message":{"role":"assistant","thinking":%q,"content":%q}`,
			`{"model":%q,"thinking":%q,"response":%q`)
		return fmt.Sprintf(format, s.opts.Model, texts[thought], texts[answer]+texts[toolCall])
	}
	delta := func(p part, text string) { out.send(`%s,"done":false}`, line(only(p, text))) }
	if !s.generate(r.Context(), j, out.emit(delta)) || out.fail(j.fault) {
		return
	}
	out.send(`%s,"done":true,"done_reason":%q,`+
		`"prompt_eval_count":%d,"prompt_eval_duration":%d,"eval_count":%d,"eval_duration":%d}`,
		line(out.texts()), pick(j.cut, "length", "stop"), j.prompt, j.prefill, j.generated(), j.decode)
}

func (s *Server) ollamaEmbed(w http.ResponseWriter, _ *http.Request, body gjson.Result) {
	j := s.newJob(body, gjson.Result{})
	out := &wire{w: w}
	out.send(`{"model":%q,"embeddings":[[0.1,0.2]],"prompt_eval_count":%d}`, s.opts.Model, j.prompt)
}

// llamaCpp serves /completion.
func (s *Server) llamaCpp(w http.ResponseWriter, r *http.Request, body gjson.Result) {
	j := s.newJob(body, body.Get("n_predict"))
	out := &wire{w: w, stream: body.Get("stream").Bool()}
	c := &completion{s: s, plain: true}
	delta := func(p part, text string) {
		out.send(`{"index":0,"content":%q,"stop":false}`, c.inline(only(p, text)))
	}
	if !s.generate(r.Context(), j, out.emit(delta)) || out.fail(j.fault) {
		return
	}
	windowFull := j.prompt+j.generated() >= s.opts.Context
	out.send(`{"index":0,"content":%q,"stop":true,"model":%q,"stop_type":%q,"truncated":%t,`+
		`"tokens_predicted":%d,"tokens_evaluated":%d,%s}`,
		c.inline(out.texts()), s.opts.Model, pick(j.cut, "limit", "eos"), windowFull,
		j.generated(), j.prompt, timings(j))
}
