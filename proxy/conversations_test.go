package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"tacho/store/record"
)

func following(o *Options) { o.Conversations = NewConversations(16 << 20) }

// terse answers at once, and refuses a request that says so.
func terse(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.Method != http.MethodPost, r.Header.Get("X-Refuse") != "":
		w.WriteHeader(http.StatusTooManyRequests)
	case strings.HasSuffix(r.URL.Path, "/responses"):
		fmt.Fprintf(w, `{"id":"resp_%d","status":"completed","output":[]}`, len(body))
	default:
		fmt.Fprint(w, `{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}]}`)
	}
}

func sendTurn(r *rig, path, body string, header http.Header) {
	req := must(http.NewRequest(http.MethodPost, "http://"+r.addr+path, strings.NewReader(body)))
	req.Header = header
	resp := must(r.client.Do(req))
	defer resp.Body.Close()
	must(io.Copy(io.Discard, resp.Body))
}

func agentTurn(system string, turn, stepSize int) string {
	var b strings.Builder
	fmt.Fprintf(&b, `{"model":"m","messages":[{"role":"system","content":%q}`, system)
	for i := range turn {
		if i > 0 {
			fmt.Fprintf(&b, `,{"role":"assistant","content":"answer %d"}`, i)
		}
		fmt.Fprintf(&b, `,{"role":"user","content":"%d %s"}`, i, strings.Repeat("x", stepSize))
	}
	return b.String() + "]}"
}

func TestTurnsKeepTheirOrderBehindAnInstantServer(t *testing.T) {
	for _, stepSize := range []int{100, 40 << 10} {
		r := newRig(t, http.HandlerFunc(terse), following)
		const turns = 12
		for turn := 1; turn <= turns; turn++ {
			sendTurn(r, "/v1/chat/completions", agentTurn("Be brief.", turn, stepSize), http.Header{})
		}
		conversations := map[string]bool{}
		numbers := map[int64]bool{}
		for range turns {
			rec := receive(t, r.sink.requests)
			conversations[rec.Conversation] = true
			numbers[rec.Turn.V] = true
			want := float64(rec.Turn.V-1) / float64(rec.Turn.V)
			if share := rec.RepeatedShare; !share.Known || share.V < want-0.06 || share.V > want+0.06 {
				t.Errorf("turn %v repeats %v, want about %.2f", rec.Turn, share, want)
			}
		}
		if len(conversations) != 1 || len(numbers) != turns {
			t.Errorf("steps of %d bytes: conversations %v, turns %v", stepSize, conversations, numbers)
		}
	}
}

func TestARefusedPromptFillsNoCache(t *testing.T) {
	r := newRig(t, http.HandlerFunc(terse), following)
	body := agentTurn("Be brief.", 1, 500)
	sendTurn(r, "/v1/chat/completions", body, http.Header{"X-Refuse": {"yes"}})
	refused := receive(t, r.sink.requests)
	for _, want := range []float64{0, 1} {
		sendTurn(r, "/v1/chat/completions", body, http.Header{})
		rec := receive(t, r.sink.requests)
		if !rec.RepeatedShare.Is(want) || !rec.Turn.Is(1) || rec.Conversation != refused.Conversation {
			t.Errorf("share %v, want %v; turn %v of %q", rec.RepeatedShare, want, rec.Turn, rec.Conversation)
		}
	}
}

func TestAResponseIsFollowedByItsID(t *testing.T) {
	r := newRig(t, http.HandlerFunc(terse), following)
	body := `{"model":"m","input":"hi"}`
	sendTurn(r, "/v1/responses", body, http.Header{})
	first := receive(t, r.sink.requests)
	body = fmt.Sprintf(`{"model":"m","input":"go on","previous_response_id":"resp_%d"}`, len(body))
	sendTurn(r, "/v1/responses", body, http.Header{})
	if rec := receive(t, r.sink.requests); !rec.Turn.Is(2) || rec.Conversation != first.Conversation {
		t.Errorf("turn %v of %q, after %q", rec.Turn, rec.Conversation, first.Conversation)
	}
}

func TestAPromptThatTheBudgetCannotHoldPassesUnread(t *testing.T) {
	r := newRig(t, http.HandlerFunc(terse), following, oneMiB)
	sendTurn(r, "/v1/chat/completions", agentTurn("", 1, 300<<10), http.Header{})
	rec := receive(t, r.sink.requests)
	if rec.Outcome != record.OK || rec.Conversation != "" || rec.Turn.Known || rec.RepeatedShare.Known {
		t.Errorf("got %+v", rec)
	}
	// Each of these fits only if the one before has given its share back.
	for range 3 {
		sendTurn(r, "/v1/chat/completions", agentTurn("", 1, 100<<10), http.Header{})
		if rec := receive(t, r.sink.requests); !rec.Turn.Is(1) {
			t.Errorf("turn %v", rec.Turn)
		}
	}
}
