package exchange

import (
	"encoding/csv"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

// asTable writes objects as a database's client would.
func asTable(objects []string) string {
	var out strings.Builder
	w := csv.NewWriter(&out)
	var keys []string
	for _, key := range gjson.Get(objects[0], "@keys").Array() {
		keys = append(keys, key.Str)
	}
	w.Write(keys)
	for _, object := range objects {
		var cells []string
		for _, key := range keys {
			cells = append(cells, strings.TrimSuffix(gjson.Get(object, key).String(), "+00:00"))
		}
		w.Write(cells)
	}
	w.Flush()
	return out.String()
}

// The sample is what LiteLLM 1.108 logged of requests to a mock server, less most of its metadata.
func TestLiteLLM(t *testing.T) {
	sample, err := os.ReadFile("testdata/litellm.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	in := &Reader{Upstreams: map[string]string{"127.0.0.1:8000": "gpu"}}
	want := mustRead(t, in, string(sample))
	expect(t, want,
		`{"upstream":"gpu","model":"chat","served_model":"Qwen/Qwen3-8B","api":"chat","outcome":"ok","stream":false,
			"started_at":"2026-12-29T04:42:02.089799Z","latency_ms":468.973,"ttft_ms":null,"prompt_tokens":100,
			"cached_tokens":64,"completion_tokens":20,"reasoning_tokens":3,"truncated":false,"max_tokens":null,
			"user":"hash:0000000000000014","key_hash":"0000000000000018","user_agent":"curl","address":"127.0.0.1"}`,
		`{"stream":true,"ttft_ms":218.151,"max_tokens":50,"truncated":true,"truncated_by":"request_cap","user":null}`,
		`{"upstream":"gpu","model":"oai","served_model":"qwen","stream":true,"truncated":false}`,
		`{"stream":false,"ttft_ms":null,"truncated":true}`,
		`{"status":400,"outcome":"rejected","error_kind":"context_overflow","prompt_tokens":null}`,
		`{"status":500,"outcome":"upstream_error","error_kind":"other","completion_tokens":null}`,
		`{"upstream":"gpu","error_kind":"model_missing"}`,
		`{"api":"embeddings","prompt_tokens":7,"completion_tokens":null}`,
		`{"api":"messages","truncated":true}`)
	if !maps.Equal(in.Notes.LeftOut, map[Omission]int64{CacheHit: 1}) {
		t.Errorf("left out %v", in.Notes.LeftOut)
	}

	rows := strings.Split(strings.TrimSpace(string(sample)), "\n")
	page := func(rows []string) string { return `{"data":[` + strings.Join(rows, ",") + `],"total":40,"page":1}` }
	for name, text := range map[string]string{
		"array": "[" + strings.Join(rows, ",") + "]",
		"table": asTable(rows),
		"pages": page(rows[:3]) + "\n" + gjson.Get(page(rows[3:]), "@pretty").Raw,
	} {
		if diff := cmp.Diff(want, mustRead(t, in, text)); diff != "" || name == "pages" && in.Notes.Total != 40 {
			t.Errorf("%s: %+v %s", name, in.Notes, diff)
		}
	}
}

func TestLiteLLMsHostedRowsAreLeftOut(t *testing.T) {
	const log = `request_id,startTime,endTime,call_type,custom_llm_provider,api_base,user
a,2026-03-02 10:00:00,2026-03-02 10:00:01,acompletion,openai,https://api.openai.com/v1/,kim
b,2026-03-02 10:00:00,2026-03-02 10:00:01,acompletion,bedrock,,kim
c,2026-03-02 10:00:00,2026-03-02 10:00:01,acompletion,openai,https://u:SECRET@llm.example.com/v1?key=SECRET,kim
d,2026-03-02 10:00:00,2026-03-02 10:00:01,acompletion,anthropic,http://gpu1:8080,kim
e,2026-03-02 10:00:00,2026-03-02 10:00:01,aspeech,openai,http://gpu1:8080,kim
`
	own := []string{`{"id":"c","upstream":"llm.example.com","user":"kim"}`, `{"upstream":"gpu1:8080"}`}
	expect(t, mustRead(t, &Reader{UserNames: true}, log), own...)
	expect(t, mustRead(t, &Reader{UserNames: true, Hosted: true}, log),
		append([]string{`{"upstream":"api.openai.com"}`, `{"upstream":"bedrock"}`}, own...)...)
}

const swapPage = `{"data":[
{"id":1,"timestamp":"2026-03-02T11:00:10+01:00","model":"m","req_path":"/v1/chat/completions",
 "resp_content_type":"text/event-stream","resp_status_code":200,"duration_ms":2500,"has_capture":false,
 "tokens":{"cache_tokens":1000,"draft_tokens":40,"draft_acc_tokens":30,"input_tokens":200,"output_tokens":100,
  "prompt_per_second":400,"tokens_per_second":50}},
{"id":2,"timestamp":"2026-03-02T10:00:20Z","model":"m","req_path":"/v1/chat/completions","resp_status_code":502,
 "duration_ms":30,"error_msg":"SECRET","tokens":{"cache_tokens":0,"draft_tokens":0,"draft_acc_tokens":0,
  "input_tokens":0,"output_tokens":0,"prompt_per_second":0,"tokens_per_second":0}},
{"id":3,"timestamp":"2026-03-02T10:00:25Z","req_path":"/v1/audio/speech","resp_status_code":200,"duration_ms":9},
{"id":1,"timestamp":"2026-03-02T10:00:30Z","model":"m","req_path":"/v1/completions","resp_status_code":200,
 "duration_ms":1000,"tokens":{"cache_tokens":16,"draft_tokens":-1,"draft_acc_tokens":-1,"input_tokens":20,
  "output_tokens":5,"prompt_per_second":-1,"tokens_per_second":-1}}
],"page":1,"limit":25,"total":4,"total_pages":1}`

func TestLlamaSwap(t *testing.T) {
	const first = `{"id":"llama-swap-1772445610-1","started_at":"2026-03-02T10:00:07.500000Z","latency_ms":2500,
		"model":"m","prompt_tokens":1200,"cached_tokens":1000,"completion_tokens":100,"server_prefill_ms":500,
		"server_decode_ms":2000,"ttft_ms":null,"truncated":null}`
	got := mustRead(t, &Reader{}, swapPage)
	expect(t, got, first,
		`{"outcome":"upstream_error","prompt_tokens":null,"cached_tokens":null,"completion_tokens":null}`,
		`{"id":"llama-swap-1772445630-1","prompt_tokens":20,"draft_tokens":null,"server_decode_ms":null}`)
	expect(t, got[:1], `{"api":"chat","stream":true,"outcome":"ok","draft_tokens":40,"accepted_draft_tokens":30}`)

	for _, text := range []string{
		`[{"id":1,"timestamp":"2026-03-02T10:00:10Z","model":"m","cache_tokens":1000,"input_tokens":200,` +
			`"output_tokens":100,"prompt_per_second":400,"tokens_per_second":50,"duration_ms":2500}]`,
		"id,ts_created,model_id,cache_tokens,input_tokens,output_tokens,prompt_per_second,tokens_per_second," +
			"duration_ms\n1,1772445610,m,1000,200,100,400.0,50.0,2500\n",
		"| Summary | |\n| --- | --- |\n| Duration | 2.50s |\n\n" +
			"| ID | Time | Model | Cached | Prompt | Generated | Prefill | Decode | Duration | Meta |\n" +
			"| --- | --- |\n" +
			"| 1 | 2026-03-02 10:00:10 | m | 1.000 | 200 | 100 | 400.00 t/s | 50.00 t/s | 2.50s | a=\\|SECRET |\n\n" +
			"Exported from llama-swap at 2026-03-02 11:00:00",
	} {
		expect(t, mustRead(t, &Reader{Zone: time.UTC}, text), first)
	}
}
