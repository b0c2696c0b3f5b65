package proxy

import (
	"io"
	"net/http"
	"testing"

	"tacho/store/record"
)

func TestLiveHasTheTimesOfTheFirstAndTheLatestToken(t *testing.T) {
	pieces := make(chan string)
	r := newRig(t, posts(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		flush(w, ": begun\n\n")
		for piece := range pieces {
			flush(w, piece)
		}
	}))
	resp := must(r.send("/v1/chat/completions", script("", `"stream":true`), "X-Tacho-Purpose", "test"))
	defer resp.Body.Close()
	defer close(pieces)
	buffer := make([]byte, 4096)
	must(io.ReadAtLeast(resp.Body, buffer, 1))
	after := func(piece string) record.Live {
		pieces <- piece
		must(io.ReadAtLeast(resp.Body, buffer, len(piece)))
		return r.Live()[0]
	}

	waiting := after(": ping\n\n")
	if waiting.TTFTMS.Known || waiting.Purpose != record.PurposeTest || !waiting.Stream.V || waiting.ID == "" {
		t.Errorf("before any token: %+v", waiting)
	}
	first := after(delta(`"content":"a"`))
	if first.TTFTMS.V < waiting.LatencyMS.V || first.LastTokenMS != first.TTFTMS {
		t.Errorf("after one token: %+v", first)
	}
	second := after(delta(`"content":" b"`))
	inOrder := first.LatencyMS.V <= second.LastTokenMS.V && second.LastTokenMS.V <= second.LatencyMS.V
	if second.TTFTMS != first.TTFTMS || !inOrder || second.CompletionTokens.V != 2 {
		t.Errorf("after two tokens: %+v", second)
	}
	if pinged := after(": ping\n\n"); pinged.LastTokenMS != second.LastTokenMS {
		t.Errorf("a keep-alive counted as a token: %+v", pinged)
	}
}
