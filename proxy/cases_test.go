package proxy

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"tacho/proxy/internal/measure"
	"tacho/store/record"
)

// An exchange is one line of testdata/cases: a request, the upstream's reply, and
// the record that they should give.
type exchange struct {
	Name    string
	Request struct {
		Path, Body string
		LeaveAfter string `json:"leave_after"`
	}
	Reply struct {
		Status      int
		ContentType string `json:"content_type"`
		Pieces      []piece
		Split       int
		Gzip, Reset bool
	}
	Want map[string]json.RawMessage
}

type piece struct {
	delayMS int
	text    string
}

func (p *piece) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &[]any{&p.delayMS, &p.text}) }

func eachExchange(t *testing.T, test func(*testing.T, *exchange)) {
	files := must(filepath.Glob("../testdata/cases/*.jsonl"))
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		for line := range bytes.Lines(must(os.ReadFile(file))) {
			var x exchange
			if err := json.Unmarshal(line, &x); err != nil {
				t.Fatal(err)
			}
			x.Reply.Status = cmp.Or(x.Reply.Status, http.StatusOK)
			t.Run(x.Name, func(t *testing.T) { test(t, &x) })
		}
	}
}

func (x *exchange) header() http.Header {
	h := http.Header{"Content-Type": {x.Reply.ContentType}}
	if x.Reply.Gzip {
		h.Set("Content-Encoding", "gzip")
	}
	return h
}

// wire returns the pieces that the upstream gets to send.
func (x *exchange) wire() (pieces []piece, whole string) {
	for _, p := range x.Reply.Pieces {
		pieces = append(pieces, p)
		whole += p.text
		if x.Request.LeaveAfter != "" && strings.Contains(p.text, x.Request.LeaveAfter) {
			break
		}
	}
	if x.Reply.Gzip {
		var packed strings.Builder
		z := gzip.NewWriter(&packed)
		io.WriteString(z, whole)
		z.Close()
		return []piece{{0, packed.String()}}, packed.String()
	}
	if size := x.Reply.Split; size > 0 {
		pieces = nil
		for i := 0; i < len(whole); i += size {
			pieces = append(pieces, piece{text: whole[i:min(i+size, len(whole))]})
		}
	}
	return pieces, whole
}

func (x *exchange) want(keep func(key string) bool) string {
	want := map[string]json.RawMessage{}
	for key, value := range x.Want {
		if keep(key) {
			want[key] = value
		}
	}
	return string(must(json.Marshal(want)))
}

func isTime(key string) bool { return strings.HasSuffix(key, "_ms") }

// read measures the pieces on a made-up clock.
func (x *exchange) read(pieces []piece) *record.Request {
	rec := &record.Request{}
	request := measure.ReadRequest(measure.Recognise(x.Request.Path, ""), []byte(x.Request.Body), strings.Clone)
	request.Fill(rec)
	reply := measure.NewReply(request, x.header())
	var now time.Duration
	for _, p := range pieces {
		now += time.Duration(p.delayMS) * time.Millisecond
		reply.Write([]byte(p.text), now)
	}
	rec.LatencyMS = record.Millis(now)
	rec.Outcome = reply.End(record.OK)
	reply.Fill(rec, measure.Known{})
	return rec
}

func TestExchangesThroughSockets(t *testing.T) {
	eachExchange(t, func(t *testing.T, x *exchange) {
		pieces, whole := x.wire()
		received := make(chan string, 1)
		clientHasAll := make(chan struct{})
		r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
			received <- string(must(io.ReadAll(req.Body)))
			for name, values := range x.header() {
				w.Header()[name] = values
			}
			w.WriteHeader(x.Reply.Status)
			for _, p := range pieces {
				flush(w, p.text)
			}
			if x.Reply.Reset {
				<-clientHasAll
				panic(http.ErrAbortHandler)
			} else if x.Request.LeaveAfter != "" {
				<-req.Context().Done()
			}
		}))
		resp := must(r.send(x.Request.Path, x.Request.Body))
		got := make([]byte, len(whole))
		_, err := io.ReadFull(resp.Body, got)
		close(clientHasAll)
		if err != nil || string(got) != whole || resp.StatusCode != x.Reply.Status {
			t.Errorf("the reply changed: status %d, %v\n%s", resp.StatusCode, err, got)
		}
		if x.Request.LeaveAfter == "" {
			if rest, err := io.ReadAll(resp.Body); len(rest) > 0 || (err != nil) != x.Reply.Reset {
				t.Errorf("the transfer ended with %q, %v", rest, err)
			}
		}
		resp.Body.Close()
		if body := receive(t, received); body != x.Request.Body {
			t.Errorf("the request changed: %s", body)
		}
		check(t, r.record(), x.want(func(key string) bool { return !isTime(key) }))
	})
}

func TestExchangesKeepTheirTimes(t *testing.T) {
	eachExchange(t, func(t *testing.T, x *exchange) {
		pieces, _ := x.wire()
		check(t, x.read(pieces), x.want(isTime))
	})
}

func TestASplitAtAnyByteGivesTheSameRecord(t *testing.T) {
	eachExchange(t, func(t *testing.T, x *exchange) {
		_, whole := x.wire()
		want := x.read([]piece{{0, whole}})
		same := func(how string, pieces []piece) {
			if got := x.read(pieces); *got != *want {
				t.Fatalf("%s:\n%s", how, gocmp.Diff(want, got))
			}
		}
		var bytewise []piece
		for i := range len(whole) {
			bytewise = append(bytewise, piece{text: whole[i : i+1]})
			// Long replies repeat one event; the byte-by-byte run covers their middle.
			if len(whole) < 1500 || i < 100 || i%97 == 0 {
				same("split at "+whole[max(0, i-20):i], []piece{{0, whole[:i]}, {0, whole[i:]}})
			}
		}
		same("byte by byte", bytewise)
	})
}
