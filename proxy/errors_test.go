package proxy

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	io.WriteString(z, text)
	z.Close()
	return packed.String()
}

func TestTheKindOfAnError(t *testing.T) {
	nested := func(message string) string { return fmt.Sprintf(`{"error":{"message":%q}}`, message) }
	const overflow = "This model's maximum context length is 256 tokens. However, your prompt contains 257"
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{
			status: 400,
			body:   nested(overflow),
			want:   "context_overflow",
		},
		{
			status: 400,
			body:   nested(overflow + strings.Repeat(" and more", 20_000)),
			want:   "context_overflow",
		},
		{
			status: 400,
			body:   nested("max_tokens=300 cannot be greater than max_model_len=256."),
			want:   "context_overflow",
		},
		{
			status: 400,
			body: `{"object":"error",` +
				`"message":"The input (609 tokens) is longer than the model's context length (512 tokens)."}`,
			want: "context_overflow",
		},
		{
			status: 400,
			body:   nested("Input length (508 tokens) exceeds the maximum allowed length (506 tokens)."),
			want:   "context_overflow",
		},
		{
			status: 400,
			body:   `{"error":{"code":400,"message":"x","type":"exceed_context_size_error"}}`,
			want:   "context_overflow",
		},
		{
			status: 400,
			body:   fmt.Sprintf(`{"error":%q}`, nested("request (9 tokens) exceeds the available context size")),
			want:   "context_overflow",
		},
		{
			status: 401,
			body:   `{"error":{"message":"Invalid API Key","type":"authentication_error"}}`,
			want:   "auth",
		},
		{
			status: 429,
			body:   `{"error":{"code":429}}`,
			want:   "rate_limit",
		},
		{
			status: 503,
			body:   nested("The request queue is full."),
			want:   "rate_limit",
		},
		{
			status: 404,
			body:   nested("The model `x` does not exist."),
			want:   "model_missing",
		},
		{
			status: 404,
			body:   nested("The model 'x' does not exist"),
			want:   "model_missing",
		},
		{
			status: 404,
			body:   `{"error":"model \"x\" not found, try pulling it first"}`,
			want:   "model_missing",
		},
		{
			status: 500,
			body:   nested("CUDA out of memory. Tried to allocate 2.00 GiB"),
			want:   "out_of_memory",
		},
		{
			status: 500,
			body:   `{"error":"model requires more system memory (9 GiB) than is available (4 GiB)"}`,
			want:   "out_of_memory",
		},
		{
			status: 400,
			body:   nested("1 validation error:\n {'type': 'missing', 'input': {'content': 'maximum context length'}}"),
			want:   "other",
		},
		{
			status: 500,
			body:   nested("Failed to parse input at pos 3: I ran out of memory"),
			want:   "other",
		},
		{
			status: 400,
			body:   nested(`Unknown role "the model does not exist"`),
			want:   "other",
		},
		{
			status: 422,
			body:   `{"error":{"message":"bad field"},"input":"maximum context length"}`,
			want:   "other",
		},
	} {
		forms := map[string]func(http.ResponseWriter){
			"plain": func(w http.ResponseWriter) {
				w.WriteHeader(c.status)
				io.WriteString(w, c.body)
			},
			"compressed": func(w http.ResponseWriter) {
				w.Header().Set("Content-Encoding", "gzip")
				w.WriteHeader(c.status)
				io.WriteString(w, gzipped(c.body))
			},
		}
		for name, framing := range map[string]string{
			"data":  "data: %s\n\n",
			"field": "error: %s\n\n",
			"named": "event: error\ndata: %s\n\n",
		} {
			forms[name] = func(w http.ResponseWriter) {
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprintf(w, framing+done, c.body)
			}
		}
		for name, reply := range forms {
			t.Run(fmt.Sprintf("%s %.50s", name, c.body), func(t *testing.T) {
				r := newRig(t, posts(func(w http.ResponseWriter, _ *http.Request) { reply(w) }))
				r.post(chatPath, `{}`)
				check(t, r.record(), fmt.Sprintf(`{"error_kind":%q,"forwarded_ms":[0,30000]}`, c.want))
			})
		}
	}
}

func TestAnErrorEventOfEveryAPI(t *testing.T) {
	const message = `"The input (9 tokens) is longer than the model's context length (8 tokens)."`
	for path, event := range map[string]string{
		"/v1/responses": `data: {"type":"response.failed","response":{"status":"failed","error":{"message":` +
			message + "}}}\n\n",
		"/v1/messages": `data: {"type":"error","error":{"message":` + message + "}}\n\n",
		"/generate":    `data: {"meta_info":{"finish_reason":{"type":"abort","message":` + message + "}}}\n\n",
		"/completion":  `{"error":{"message":` + message + "}}",
		"/api/chat":    `data: {"error":` + message + "}\n\n",
	} {
		r := newRig(t, replying(event))
		r.post(path, `{"text":"hi"}`)
		check(t, r.record(), `{"outcome":"upstream_error","error_kind":"context_overflow"}`)
	}
}

func TestARequestThatWasNeverForwarded(t *testing.T) {
	r := newRig(t, simulated(), tinyLimits)
	r.post(chatPath, script(strings.Repeat("long ", 100), ""))
	check(t, r.record(), `{"status":413,"error_kind":"other","forwarded_ms":null}`)
	r.upstream.Close()
	r.post(chatPath, `{}`)
	check(t, r.record(), `{"status":502,"error_kind":"unreachable","forwarded_ms":null}`)
}

func TestASlowUploadIsNotTheServersTime(t *testing.T) {
	r := newRig(t, simulated())
	request := rawPost(chatPath, script("say 2", `"user":"`+strings.Repeat("x", 2*smallBody)+`"`))
	conn := r.dial(request[:len(request)-5])
	eventually(t, "the upload is under way", func() bool { return r.held() > 0 })
	resumed := time.Now()
	io.WriteString(conn, request[len(request)-5:])
	conn.reply()
	rec := r.record()
	uploadMS := float64(resumed.Sub(rec.StartedAt).Microseconds()) / 1000
	check(t, rec, fmt.Sprintf(`{"error_kind":null,"forwarded_ms":[%f,%f]}`, uploadMS, rec.LatencyMS.V))
}
