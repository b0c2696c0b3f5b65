package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func oneMiB(o *Options) { o.Bodies = NewBodyLimits(1<<20, 1<<20) }

func TestOnlyWhatHasArrivedCounts(t *testing.T) {
	r := newRig(t, simulated(), oneMiB)
	const sent = 100_000
	claim := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: t\r\nContent-Length: %d\r\n\r\n", chatPath, 1<<20)
	var slow []rawConn
	for range 4 {
		conn := r.dial(claim + strings.Repeat("x", sent))
		defer conn.Close()
		slow = append(slow, conn)
	}
	eventually(t, "what was sent is held", func() bool { return r.held() == 4*sent })
	if status, reply := r.post(chatPath, script("say 1", "")+strings.Repeat(" ", 600_000)); status != http.StatusOK {
		t.Error(status, reply)
	}
	slow[0].Write(make([]byte, 900_000))
	if resp, reply := slow[0].reply(); !strings.Contains(reply, "max_buffered") {
		t.Error(resp.Status, reply)
	}
}

func wholeReply(text, more string) string {
	return `{"choices":[{"message":{"content":"` + text + `"},` + more + `"finish_reason":"stop"}],` +
		`"usage":{"completion_tokens":8}}`
}

func TestRepliesKeepToTheBudget(t *testing.T) {
	bulk := strings.Repeat("tok ", 500_000)
	logprobs := `"logprobs" : {"content":[` + strings.Repeat(`{"token":"]}\"","bytes":[1]},`, 100_000) + `{}]},`
	var packed bytes.Buffer
	z := must(zstd.NewWriter(&packed))
	io.WriteString(z, wholeReply("hi", logprobs))
	z.Close()
	const measured = `{"outcome":"ok","unmeasured":null,"completion_tokens":8}`
	const unknown = `{"outcome":"ok","unmeasured":"buffers_full","answer_chars":null}`
	asJSON := []string{"Content-Type", "application/json"}
	for _, c := range []struct {
		name, reply, want string
		header            []string
	}{
		{name: "logprobs", reply: wholeReply("hi", logprobs), header: asJSON, want: measured},
		{name: "text that fits", reply: wholeReply(bulk[:400_000], ""), header: asJSON, want: measured},
		{name: "text", reply: wholeReply(bulk, ""), header: asJSON, want: unknown},
		{name: "an event", reply: content(bulk) + finish("stop") + done, want: unknown},
		{name: "many events", reply: strings.Repeat(content(bulk[:100_000]), 20) + usage(1, 8) + done, want: measured},
		{name: "a window", reply: packed.String(), header: append(asJSON, "Content-Encoding", "zstd"), want: unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, replying(c.reply, c.header...), oneMiB)
			if _, got := r.post(chatPath, "{}"); got != c.reply {
				t.Error("the reply changed")
			}
			check(t, r.record(), c.want)
		})
	}
}

func TestUsageIsStrippedAfterAnEventThatTheBudgetCannotHold(t *testing.T) {
	events := content(strings.Repeat("x", 2<<20)) + finish("stop")
	r := newRig(t, replying(events+usage(1, 8)+done), oneMiB, func(o *Options) { o.AskUsage = AskAlways })
	if _, got := r.post(chatPath, script("", streamed)); got != events+done {
		t.Errorf("the reply ends in %q", got[max(0, len(got)-200):])
	}
}

func TestMeasuringNeverCostsARequestItsPlace(t *testing.T) {
	r := newRig(t, posts(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		if req.URL.RawQuery == "endless" {
			flush(w, `{"text":"`+strings.Repeat("x", 400_000))
			<-req.Context().Done()
		}
	}), oneMiB)
	endless := must(r.send(chatPath+"?endless", "{}"))
	defer endless.Body.Close()
	io.CopyN(io.Discard, endless.Body, 400_000)
	if r.held() < 300_000 {
		t.Errorf("only %d bytes of the reply count", r.held())
	}
	if status, reply := r.post(chatPath, strings.Repeat(" ", 1<<20)); status != http.StatusOK {
		t.Error(status, reply)
	}
}
