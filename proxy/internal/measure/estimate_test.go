package measure

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"tacho/store/record"
)

// chunked joins tokens as a server sends them: n at a time, and never half a character.
func chunked(tokens []string, n int) (chunks []string) {
	var held string
	for i, token := range tokens {
		held += token
		if ((i+1)%n == 0 || i+1 == len(tokens)) && utf8.ValidString(held) {
			chunks = append(chunks, held)
			held = ""
		}
	}
	return chunks
}

// estimateOf plays a reply without a tokenizer. total is 0 if the server gave none.
func estimateOf(thought, answer []string, total int) float64 {
	request := ReadRequest(chat{}, []byte(`{"stream":true}`), strings.Clone)
	reply := NewReply(request, http.Header{})
	send := func(format string, args ...any) { reply.Write(fmt.Appendf(nil, "data: "+format+"\n\n", args...), 0) }
	for i, chunk := range append(thought, answer...) {
		key := "content"
		text := must(json.Marshal(chunk))
		if i < len(thought) {
			key = "reasoning"
		}
		send(`{"choices":[{"delta":{%q:%s}}]}`, key, text)
	}
	send(`{"choices":[{"finish_reason":"stop"}],"usage":{"completion_tokens":%d}}`, total)
	rec := &record.Request{Outcome: reply.End(record.OK)}
	reply.Fill(rec, Known{})
	return float64(rec.ReasoningTokens.V)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A tokenizedReply is one of the texts, as a real tokenizer splits it.
type tokenizedReply struct {
	name            string
	thought, answer []string
}

// tokenizedReplies has each text once for each encoding. testdata/texts/README.md says how they were split.
func tokenizedReplies(t *testing.T) (replies []tokenizedReply) {
	t.Helper()
	var texts []struct{ Name, Thought, Answer string }
	if err := json.Unmarshal(must(os.ReadFile("../../../testdata/texts/thoughts.json")), &texts); err != nil {
		t.Fatal(err)
	}
	var lengths map[string]map[string]struct{ Thought, Answer []int }
	if err := json.Unmarshal(must(os.ReadFile("../../../testdata/texts/tokens.json")), &lengths); err != nil {
		t.Fatal(err)
	}
	for _, encoding := range []string{"o200k_base", "cl100k_base"} {
		for _, text := range texts {
			replies = append(replies, tokenizedReply{
				name:    text.Name + ", " + encoding,
				thought: splitTokens(t, text.Thought, lengths[encoding][text.Name].Thought),
				answer:  splitTokens(t, text.Answer, lengths[encoding][text.Name].Answer),
			})
		}
	}
	return replies
}

func splitTokens(t *testing.T, text string, lengths []int) (tokens []string) {
	t.Helper()
	total := 0
	for _, length := range lengths {
		total += length
	}
	if total != len(text) {
		t.Fatalf("tokens.json has %d of the %d bytes of %.40q; see the README beside it", total, len(text), text)
	}
	for _, length := range lengths {
		tokens = append(tokens, text[:length])
		text = text[length:]
	}
	return tokens
}

// With -v this prints the table in docs/servers.md. The aim is 10%. A larger
// bound marks a known miss, and keeps it from growing.
func TestEstimateAgainstRealTokenizers(t *testing.T) {
	replies := tokenizedReplies(t)
	for _, c := range []struct {
		name        string
		perChunk    int
		reported    bool
		mean, worst float64
	}{
		{"total reported, a token a chunk", 1, true, 0.1, 0.1},
		{"total reported, 3 tokens a chunk", 3, true, 0.1, 0.1},
		{"total reported, not streamed", 1e6, true, 0.1, 0.13},
		{"no total, a token a chunk", 1, false, 0.1, 0.25},
		{"no total, 3 tokens a chunk", 3, false, 0.14, 0.51},
	} {
		var sum, worst float64
		var where string
		for _, reply := range replies {
			truth := len(reply.thought) + thoughtMarkup
			total := 0
			if c.reported {
				total = truth + len(reply.answer) + 1
			}
			estimate := estimateOf(chunked(reply.thought, c.perChunk), chunked(reply.answer, c.perChunk), total)
			miss := math.Abs(estimate/float64(truth) - 1)
			sum += miss
			if miss > worst {
				worst = miss
				where = reply.name
			}
		}
		mean := sum / float64(len(replies))
		t.Logf("%s: mean %.1f%%, worst %.1f%% (%s)", c.name, 100*mean, 100*worst, where)
		if mean > c.mean || worst > c.worst {
			t.Errorf("%s: over %v and %v", c.name, c.mean, c.worst)
		}
	}
}
