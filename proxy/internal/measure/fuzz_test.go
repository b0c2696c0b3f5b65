package measure

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/semaphore"

	"tacho/report/period"
	"tacho/store/exchange"
	"tacho/store/record"
)

// FuzzExchange reads any request and reply. The record must not depend on how the
// reply is split or on the template, and must be one that import accepts.
func FuzzExchange(f *testing.F) {
	for _, file := range must(filepath.Glob("../../../testdata/cases/*.jsonl")) {
		for line := range bytes.Lines(must(os.ReadFile(file))) {
			c := gjson.ParseBytes(line)
			reply := ""
			for _, piece := range c.Get("reply.pieces.#.1").Array() {
				reply += piece.Str
			}
			f.Add(c.Get("request.path").Str, c.Get("request.body").Str, c.Get("reply.content_type").Str, reply,
				uint8(7))
		}
	}
	f.Fuzz(func(t *testing.T, path, body, kind, text string, size uint8) {
		api := Recognise(path, "")
		if api == nil {
			return
		}
		read := func(size int, template bool) record.Request {
			rec := record.Request{ID: "x", StartedAt: record.AllTime().To, LatencyMS: record.Some(1.0)}
			request := ReadRequest(api, []byte(body), func(string) string { return "hash" })
			request.Fill(&rec)
			asking := request.AskForUsage([]byte(body))
			if asking != nil && json.Valid([]byte(body)) && !json.Valid(asking) {
				t.Fatalf("asking for usage made %q", asking)
			}
			reply := NewReply(request, http.Header{"Content-Type": {kind}})
			reply.KeepText(semaphore.NewWeighted(1 << 20))
			for piece := range slices.Chunk([]byte(text), size) {
				reply.Write(piece, 0)
				if !template {
					reply.template.choice = nil
				}
			}
			rec.Outcome = reply.End(record.OK)
			reply.Texts(true)
			reply.Fill(&rec, Known{})
			return rec
		}
		whole := read(len(text)+1, true)
		if split, parsed := read(int(size)+1, true), read(1, false); split != whole || parsed != whole {
			t.Errorf("whole: %+v\nsplit: %+v\nwithout a template: %+v", whole, split, parsed)
		}
		in := exchange.Reader{ParseTime: period.ParseTime}
		if err := in.Read(bytes.NewReader(must(whole.MarshalJSON())), func(*record.Request) {}); err != nil {
			t.Error(err)
		}
	})
}

func FuzzUsageFilter(f *testing.F) {
	f.Add("data: {\"choices\":[],\"usage\":{}}\r\n\r\n: x\n\ndata: [DONE]\r\rdata", uint8(2))
	f.Add("data: a\r\n\r\ndata: b\n", uint8(0))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		filter := func(size int) string {
			var f UsageFilter
			var out []byte
			for piece := range slices.Chunk([]byte(text), size) {
				out = append(out, f.Filter(piece)...)
			}
			return string(append(out, f.Rest()...))
		}
		whole := filter(len(text) + 1)
		if whole != filter(int(size)+1) || whole != text && !strings.Contains(text, `"usage"`) {
			t.Errorf("whole %q, split %q", whole, filter(int(size)+1))
		}
	})
}
