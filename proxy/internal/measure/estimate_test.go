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

	"github.com/tiktoken-go/tokenizer"

	"tacho/store/record"
)

// chunked joins tokens as a server sends them: n at a time, and never half a character.
func chunked(tokens []string, n int) (chunks []string) {
	var held string
	for i, token := range tokens {
		if held += token; ((i+1)%n == 0 || i+1 == len(tokens)) && utf8.ValidString(held) {
			chunks, held = append(chunks, held), ""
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
		key, text := "content", must(json.Marshal(chunk))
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

// With -v this prints the table in docs/servers.md. The aim is 10%. A larger
// bound marks a known miss, and keeps it from growing.
func TestEstimateAgainstRealTokenizers(t *testing.T) {
	var texts []struct{ Name, Thought, Answer string }
	if err := json.Unmarshal(must(os.ReadFile("../../../testdata/texts/thoughts.json")), &texts); err != nil {
		t.Fatal(err)
	}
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
		for _, encoding := range []tokenizer.Encoding{tokenizer.O200kBase, tokenizer.Cl100kBase} {
			codec := must(tokenizer.Get(encoding))
			for _, text := range texts {
				_, thought, _ := codec.Encode(text.Thought)
				_, answer, _ := codec.Encode(text.Answer)
				truth, total := len(thought)+thoughtMarkup, 0
				if c.reported {
					total = truth + len(answer) + 1
				}
				miss := math.Abs(estimateOf(chunked(thought, c.perChunk), chunked(answer, c.perChunk), total)/float64(truth) - 1)
				if sum += miss; miss > worst {
					worst, where = miss, fmt.Sprint(text.Name, ", ", encoding)
				}
			}
		}
		mean := sum / float64(2*len(texts))
		if t.Logf("%s: mean %.1f%%, worst %.1f%% (%s)", c.name, 100*mean, 100*worst, where); mean > c.mean || worst > c.worst {
			t.Errorf("%s: over %v and %v", c.name, c.mean, c.worst)
		}
	}
}
