package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

// answeringAs is a server that probes take for a real one, and whose generations come from reply.
func answeringAs(opts proxytest.Options, kind string, reply func(request gjson.Result) string) http.HandlerFunc {
	probed := proxytest.New(opts)
	return func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodPost || strings.HasSuffix(req.URL.Path, "/tokenize") {
			probed.ServeHTTP(w, req)
			return
		}
		request := gjson.ParseBytes(must(io.ReadAll(req.Body)))
		w.Header().Set("Content-Type", kind)
		io.WriteString(w, reply(request))
	}
}

func TestUsageThatAServerVolunteersReachesTheClient(t *testing.T) {
	asked := func(request gjson.Result) bool { return request.Get("stream_options.include_usage").Bool() }
	const chunk = `data: {"choices":[{"text":"a","finish_reason":"stop"}]%s,"kv_transfer_params":null}` + "\n\n"
	stream := func(extra string, withUsage bool) string {
		if withUsage {
			return fmt.Sprintf(chunk, extra) + usage(7, 1) + done
		}
		return fmt.Sprintf(chunk, extra) + done
	}
	for name, c := range map[string]struct {
		version, options string
		reply            func(request gjson.Result, forced bool) string
	}{
		"running counts, and a fingerprint that moves": {
			version: "0.33.0",
			reply: func(request gjson.Result, forced bool) string {
				switch {
				case forced:
					return stream(`,"usage":{"prompt_tokens":7,"completion_tokens":1}`, true)
				case asked(request):
					return strings.Replace(stream("", true), "}}\n", `},"system_fingerprint":"f"}`+"\n", 1)
				}
				return stream(`,"system_fingerprint":"f"`, false)
			},
		},
		"a last chunk alone": {version: "0.12.0", reply: func(request gjson.Result, forced bool) string {
			return stream(`,"usage":null`, forced || asked(request))
		}},
		"empty options that mean yes": {
			version: "0.10.2",
			options: `,"stream_options":{}`,
			reply: func(request gjson.Result, _ bool) string {
				return stream(`,"usage":null`, request.Get("stream_options").Exists())
			},
		},
	} {
		for _, atFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " ", atFirst), func(t *testing.T) {
				var forced atomic.Bool
				opts := proxytest.Options{Runtime: record.VLLM, Version: c.version}
				r := newRig(t, answeringAs(opts, "text/event-stream", func(request gjson.Result) string {
					return c.reply(request, forced.Load())
				}))
				body := script("hi", streamed+c.options)
				for _, flag := range []bool{atFirst, !atFirst} {
					forced.Store(flag)
					for i := range 3 {
						if _, got := r.post("/v1/completions", body); got != c.reply(gjson.Parse(body), flag) {
							t.Errorf("forced %v, request %d: the client got\n%s", flag, i, got)
						}
						rec := r.record()
						if i > 0 {
							check(t, rec, `{"prompt_tokens":7,"completion_source":"reported"}`)
						}
					}
					r.prober.Failed() // as a restart does
				}
			})
		}
	}
}

func TestSGLangIsAskedUnlessItSaysThatItVolunteers(t *testing.T) {
	for _, volunteers := range []bool{false, true} {
		info := fmt.Sprintf(`{"version":"0.5.23","stream_response_default_include_usage":%v}`, volunteers)
		sim := proxytest.New(proxytest.Options{Runtime: record.SGLang})
		r := newRig(t, overriding(sim, map[string]func() string{"/server_info": func() string { return info }}))
		r.post(chatPath, script("say 2", streamed))
		check(t, r.record(), fmt.Sprintf(`{"usage_injected":%v}`, !volunteers))
	}
}
