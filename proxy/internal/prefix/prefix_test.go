package prefix

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
)

type object = map[string]any

// A server takes requests through a cache, and reads every prompt.
type server struct {
	cache   *Cache
	request Request
}

func newServer(api record.API, runtime record.Runtime, limit int) *server {
	now := time.Now()
	return &server{cache: NewCache(limit, now), request: Request{API: api, Runtime: runtime, At: now}}
}

func newChatServer() *server { return newServer(record.Chat, record.VLLM, 1<<20) }

// send takes JSON, or what to encode as that. id is the response's.
func (s *server) send(body any, id ...string) *record.Request {
	if text, ok := body.(string); ok {
		s.request.Body = []byte(text)
	} else {
		s.request.Body, _ = json.Marshal(body)
	}
	rec := &record.Request{Outcome: record.OK}
	if p := s.cache.Observe(&s.request); p != nil {
		p.Read(s.request.At)
		p.Fill(rec)
		for _, id := range id {
			p.Answered(id, 100)
		}
	}
	return rec
}

func prose(seed, size int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	text := make([]byte, size)
	const letters = "abcdefghijklmnopqrstuvwxyz     \n\""
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return string(text)
}

// chat alternates between the user and the assistant.
func chat(texts ...string) []object {
	var messages []object
	for i, text := range texts {
		messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	return messages
}

// An agent is the parts of one turn's request.
type agent struct {
	system  string
	tools   []string
	history []string
}

func soundAgent(seed, turn int) *agent {
	a := &agent{system: prose(-1, 1000), tools: []string{"read", "write", "run"}}
	for i := range 2*turn - 1 {
		a.history = append(a.history, prose(1000*seed+i, 200))
	}
	return a
}

func (a *agent) body(api record.API) object {
	var tools []object
	for _, name := range a.tools {
		tool := object{"name": name, "description": "It can " + name, "parameters": object{"type": "object"}}
		if api == record.Chat || api == record.OllamaChat {
			tool = object{"type": "function", "function": tool}
		}
		tools = append(tools, tool)
	}
	messages := chat(a.history...)
	if api == record.Completions {
		text := fmt.Sprintf("<|im_start|>system\n%s%v<|im_end|>\n", a.system, a.tools)
		for _, m := range messages {
			text += fmt.Sprintf("<|im_start|>%s\n%s<|im_end|>\n", m["role"], m["content"])
		}
		return object{"prompt": text + "<|im_start|>assistant\n"}
	}
	if api == record.Messages {
		return object{"tools": tools, "system": a.system, "messages": messages}
	}
	if api == record.Responses {
		return object{"tools": tools, "instructions": a.system, "input": messages}
	}
	return object{"tools": tools, "messages": append([]object{{"role": "system", "content": a.system}}, messages...)}
}

func expect(t *testing.T, got, earlier *record.Request, turn int, part record.PromptPart) {
	t.Helper()
	if got.Conversation != earlier.Conversation || !got.Turn.Is(int64(turn)) || got.PrefixBreak != part {
		t.Errorf("got turn %v of %s with break %q, want turn %d of %s with %q",
			got.Turn, got.Conversation, got.PrefixBreak, turn, earlier.Conversation, part)
	}
}

func expectShare(t *testing.T, got *record.Request, want, within float64) {
	t.Helper()
	if !got.RepeatedShare.Known || math.Abs(got.RepeatedShare.V-want) > within {
		t.Errorf("the repeated share is %v, want %.3f", got.RepeatedShare, want)
	}
}

func TestHabitsOfInterleavedAgents(t *testing.T) {
	habits := []struct {
		name     string
		change   func(a *agent, turn int)
		from     int // the first turn that breaks
		part     record.PromptPart
		low, top int64
	}{
		{name: "sound", change: func(*agent, int) {}},
		{
			name: "counter", from: 2, part: record.InSystem, low: 484, top: 500,
			change: func(a *agent, turn int) { a.system = a.system[:500] + fmt.Sprint(turn) + a.system[500:] },
		},
		{
			name: "shuffled tools", from: 2, part: record.InTools, low: 1, top: 1,
			change: func(a *agent, turn int) { slices.Reverse(a.tools[1 : 2+turn%2]) },
		},
		{
			name: "trimmed results", from: 3, part: record.InHistory, low: 2, top: 11,
			change: func(a *agent, _ int) {
				for i := 2; i < len(a.history)-1; i += 2 {
					a.history[i] = "[trimmed]"
				}
			},
		},
		{
			name: "sliding window", from: 4, part: record.InHistory, top: 1,
			change: func(a *agent, _ int) { a.history = a.history[max(0, len(a.history)-5):] },
		},
	}
	for _, api := range []record.API{record.Chat, record.Messages, record.Responses, record.OllamaChat} {
		for _, habit := range habits {
			t.Run(string(api)+"/"+habit.name, func(t *testing.T) {
				s := newServer(api, record.VLLM, 1<<20)
				var firsts [5]*record.Request
				for turn := 1; turn <= 7; turn++ {
					for seed := range firsts {
						a := soundAgent(seed, turn)
						habit.change(a, turn)
						got := s.send(a.body(api))
						if turn == 1 {
							firsts[seed] = got
						}
						part := habit.part
						if turn < habit.from {
							part = ""
						}
						expect(t, got, firsts[seed], turn, part)
						if at := got.PrefixBreakAt; part != "" && (!at.Known || at.V < habit.low || at.V > habit.top) {
							t.Errorf("turn %d breaks at %v", turn, at)
						}
						if habit.part == "" && turn > 1 {
							expectShare(t, got, 1-430/float64(900+430*turn), 0.01)
						}
					}
				}
				if firsts[0].Conversation == firsts[1].Conversation {
					t.Error("two agents on one system prompt share a conversation")
				}
			})
		}
	}
}

func TestWhatTheServerSees(t *testing.T) {
	const next = `,{"role":"assistant","content":"b"},{"role":"user","content":"c"}`
	const hi = `{"role":"user","content":"hi"}`
	billed := func(stamp string) string {
		return `"system":[{"type":"text","text":"x-anthropic-billing-header: cc_version=2; cch=` + stamp +
			`;"},{"type":"text","text":"Be brief."}],"messages":[` + hi
	}
	answered := func(answer string) string { return `"messages":[` + hi + `,{"role":"assistant",` + answer + `},` + hi }
	tool := func(schema string) string {
		return `"tools":[{"name":"f","input_schema":` + schema + `}],"messages":[` + hi
	}
	image := func(last string) string {
		url := strings.Repeat("A", 9000) + last
		return answered(`"content":"a"`) + `,{"role":"assistant","content":"d"},` +
			`{"role":"user","content":[{"type":"image_url","image_url":{"url":"` + url + `"}}]}`
	}
	late := `"messages":[` + hi + `,{"role":"system","content":"9 tokens left"}`
	for _, c := range []struct {
		name, first, second string
		runtime             record.Runtime
		want                record.PromptPart
	}{
		{
			name:   "escapes, spaces and order",
			first:  `"messages":[{"role":"user","content":"é😀/\n\"\\"}`,
			second: `"messages" : [ { "content" : "\u00e9\ud83d\ude00\/\u000a\u0022\\", "role" : "user" }`,
		},
		{
			name:   "a part with a cache mark",
			first:  `"messages":[{"role":"user","content":[{"type":"text","text":"hi","cache_control":{}}]}`,
			second: `"messages":[` + hi,
		},
		{name: "billing on vLLM", first: billed("11111"), second: billed("22222"), runtime: record.VLLM},
		{name: "billing on llama.cpp", first: billed("11111"), second: billed("22222"), runtime: record.LlamaCpp},
		{name: "billing on SGLang", first: billed("11111"), second: billed("22222"), runtime: record.SGLang, want: "system"},
		{name: "late system on vLLM", first: `"messages":[` + hi, second: late, runtime: record.VLLM},
		{name: "late system on Ollama", first: `"messages":[` + hi, second: late, runtime: record.Ollama, want: "system"},
		{name: "schema order", first: tool(`{"a":1,"b":2}`), second: tool(`{"b":2,"a":1}`), want: "tools"},
		{name: "schema on Ollama", first: tool(`{"a":1,"b":2}`), second: tool(`{"b":2,"a":1}`), runtime: record.Ollama},
		{name: "tagged thought", first: answered(`"content":"<think>x</think>\n\na"`), second: answered(`"content":"a"`)},
		{name: "thought field", first: answered(`"reasoning":"x","content":"a"`), second: answered(`"content":"a"`)},
		{
			name:   "thought block",
			first:  answered(`"content":[{"type":"thinking","thinking":"x"},{"type":"text","text":"a"}]`),
			second: answered(`"content":"a"`),
		},
		{
			name:   "spaces in arguments",
			first:  answered(`"tool_calls":[{"function":{"name":"f","arguments":"{\"a\": [1, 2]}"}}]`),
			second: answered(`"content":null,"tool_calls":[{"function":{"name":"f","arguments":"{\"a\":[1,2]}"}}]`),
		},
		{name: "the same image", first: image("A"), second: image("A")},
		{name: "another image", first: image("A"), second: image("B"), want: "history"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newServer(record.Messages, c.runtime, 1<<20)
			first := s.send("{" + c.first + "]}")
			expect(t, s.send("{"+c.second+next+"]}"), first, 2, c.want)
		})
	}
}

func TestRetriesBranchesAndCompactions(t *testing.T) {
	s := newChatServer()
	first := s.send(soundAgent(0, 1).body(record.Chat))
	for turn := 2; turn <= 6; turn++ {
		s.send(soundAgent(0, turn).body(record.Chat))
	}
	retry := s.send(soundAgent(0, 6).body(record.Chat))
	expect(t, retry, first, 6, "")
	expectShare(t, retry, 1, 0)

	branch := soundAgent(0, 3)
	branch.history[4] = "Try another way."
	expect(t, s.send(branch.body(record.Chat)), first, 3, "")

	compacted := soundAgent(0, 7)
	compacted.history = append([]string{"A summary."}, compacted.history[9:]...)
	expect(t, s.send(compacted.body(record.Chat)), first, 7, record.InHistory)
	compacted.history = append(compacted.history, "Done.", "Go on.")
	expect(t, s.send(compacted.body(record.Chat)), first, 8, "")

	compacted.history = []string{"A summary of everything."}
	if anew := s.send(compacted.body(record.Chat)); anew.Conversation == first.Conversation || !anew.Turn.Is(1) {
		t.Errorf("a history with nothing kept is turn %v of %s", anew.Turn, anew.Conversation)
	}
}

func TestPeopleWhoAllSayHi(t *testing.T) {
	s := newChatServer()
	var firsts []*record.Request
	names := map[string]bool{}
	for range 10 {
		first := s.send(object{"messages": chat("hi")})
		firsts = append(firsts, first)
		names[first.Conversation] = true
	}
	for i, first := range firsts {
		expect(t, s.send(object{"messages": chat("hi", "Hello!", prose(i, 30))}), first, 2, "")
	}
	for i, first := range firsts {
		expect(t, s.send(object{"messages": chat("hi", "Hello!", prose(i, 30), "Sure.", "thanks")}), first, 3, "")
	}
	if len(names) != len(firsts) {
		t.Errorf("%d people have %d conversations", len(firsts), len(names))
	}
}

func TestUnrelatedPromptsHaveNoTurns(t *testing.T) {
	s := newChatServer()
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		// Examples are drawn from a pool, as the nearest to each query.
		var texts []string
		for _, example := range random.Perm(8)[:i%4] {
			texts = append(texts, prose(-example, 100), prose(-example-10, 100))
		}
		got := s.send(object{"messages": chat(append(texts, prose(i+1, 100))...)})
		expect(t, got, got, 1, "")
	}
}

func TestSharesCrossSendersButNotModelsOrHours(t *testing.T) {
	s := newChatServer()
	text := prose(1, 100_000)
	body := func(kept int) object { return object{"messages": chat(text[:kept] + prose(kept, len(text)-kept))} }
	expectShare(t, s.send(body(len(text))), 0, 0)
	s.request.Sender.User = "another"
	expectShare(t, s.send(body(60_000)), 0.59, 0.011)
	s.request.Model = "another"
	expectShare(t, s.send(body(50_000)), 0, 0)
	s.request.At = s.request.At.Add(2 * time.Hour)
	expectShare(t, s.send(body(50_000)), 0, 0)
}

func TestPlainPrompts(t *testing.T) {
	tokens := make([]int, 3000)
	for i := range tokens {
		tokens[i] = i * 7
	}
	text := prose(1, 3000)
	for _, prompt := range []func(int) any{
		func(n int) any { return text[:n] },
		func(n int) any { return []string{text[:n]} },
		func(n int) any { return tokens[:n] },
	} {
		s := newServer(record.Completions, record.VLLM, 1<<20)
		first := s.send(object{"prompt": prompt(1000)})
		expect(t, s.send(object{"prompt": prompt(1001)}), first, 2, "")
		third := s.send(object{"prompt": prompt(3000)})
		expect(t, third, first, 3, "")
		expectShare(t, third, 0.333, 0.012)
		expect(t, s.send(object{"prompt": prompt(3000)}), first, 3, "")
		if batch := s.send(object{"prompt": []string{text, text}}); batch.RepeatedShare.Known {
			t.Error("a list of prompts has a share")
		}
	}
}

func TestAPromptWithItsTemplateApplied(t *testing.T) {
	s := newServer(record.Completions, record.VLLM, 1<<20)
	first := s.send(soundAgent(0, 1).body(record.Completions))
	expect(t, s.send(soundAgent(0, 2).body(record.Completions)), first, 2, "")
	a := soundAgent(0, 3)
	slices.Reverse(a.tools)
	expect(t, s.send(a.body(record.Completions)), first, 3, record.InSystem)
	a.history = soundAgent(0, 4).history[2:]
	expect(t, s.send(a.body(record.Completions)), first, 4, record.InHistory)
}

func TestPreviousResponses(t *testing.T) {
	s := newServer(record.Responses, record.VLLM, 1<<20)
	body := func(instructions int, previous string) object {
		return object{"instructions": prose(instructions, 700), "input": prose(9, 88), "previous_response_id": previous}
	}
	first := s.send(body(1, ""), "a")
	second := s.send(body(1, "a"), "b")
	expect(t, second, first, 2, "")
	expectShare(t, second, 0.8, 0.001)
	expect(t, s.send(body(1, "a")), first, 2, "")
	third := s.send(body(2, "b"))
	expect(t, third, first, 3, record.InSystem)
	expectShare(t, third, 0, 0)
	if lost := s.send(body(1, "unknown")); lost.Turn.Known || lost.RepeatedShare.Known || lost.PrefixBreak != "" {
		t.Errorf("after an unknown response: %+v", lost)
	}
}

func TestWhatWasNotSeenIsNotGuessed(t *testing.T) {
	s := newServer(record.Chat, record.VLLM, 128<<10)
	late := s.send(soundAgent(0, 5).body(record.Chat))
	if !late.RepeatedShare.Is(0) || late.PrefixBreak != "" {
		t.Errorf("just after the start: %+v", late)
	}
	for i := range 100 {
		s.send(object{"messages": chat(fmt.Sprint(i))})
	}
	changed := soundAgent(0, 6)
	changed.system = "Another."
	if got := s.send(changed.body(record.Chat)); got.Turn.Known || got.PrefixBreak != "" {
		t.Errorf("after its turn was pushed out: %+v", got)
	}
	for i := range 300 {
		s.send(object{"messages": chat(fmt.Sprint(i))})
	}
	s.send(soundAgent(1, 1).body(record.Chat))
	s.cache.Skip(s.request.At)
	if got := s.send(soundAgent(1, 3).body(record.Chat)); got.Turn.Known {
		t.Errorf("across an unread request, the turn is %v", got.Turn)
	}
}

func TestTheBoundHolds(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const limit = 2 << 20
	before := heap()
	s := newServer(record.Chat, record.VLLM, limit)
	first := s.send(soundAgent(0, 1).body(record.Chat))
	s.send(soundAgent(0, 2).body(record.Chat))
	for i := range 10_000 {
		s.send(fmt.Sprintf(`{"messages":[{"role":"assistant","content":"%d"},{"role":"user","content":"a"}]}`, i))
	}
	if held := heap() - before; held > limit {
		t.Errorf("%d bytes are held, of %d", held, limit)
	}
	expect(t, s.send(soundAgent(0, 3).body(record.Chat)), first, 3, "")
}

func FuzzObserve(f *testing.F) {
	seed, _ := json.Marshal(soundAgent(0, 2).body(record.Chat))
	f.Add(seed)
	f.Add([]byte(`{"prompt":[[1, 2]],"input":"\ud83d\u12","previous_response_id":"a","tools":[{"a"},[}]}`))
	f.Add([]byte(`{"messages":[{"role":"assistant","tool_calls":[{"arguments":"{\"a\":[1,{}]}"}]},{},3]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, api := range []record.API{record.Chat, record.Responses, record.Completions} {
			s := newServer(api, record.Ollama, 64<<10)
			s.send(string(body))
			again := s.send(string(body))
			if again.PrefixBreak != "" || again.RepeatedShare.Known && again.RepeatedShare.V != 1 {
				t.Errorf("%s: the same again gives %+v", api, again)
			}
			var indented bytes.Buffer
			if json.Indent(&indented, body, "", " ") == nil && again.RepeatedShare.Known {
				expectShare(t, s.send(indented.String()), 1, 0)
			}
		}
	})
}

func TestAReminderThatMovesToTheEndOfEachTurn(t *testing.T) {
	s := newChatServer()
	var second *record.Request
	for turn := 1; turn <= 5; turn++ {
		a := soundAgent(0, turn)
		a.history[len(a.history)-1] += "It is noon."
		got := s.send(a.body(record.Chat))
		// The second turn has no message in common with the first.
		if turn == 2 {
			second = got
		} else if turn > 2 {
			expect(t, got, second, turn-1, record.InHistory)
		}
	}
}

func TestManyConversationsThatEndAlike(t *testing.T) {
	s := newChatServer()
	firsts := make([]*record.Request, maxAlike+10)
	for i := range firsts {
		firsts[i] = s.send(object{"messages": chat(prose(i, 60), "ok", "go on")})
	}
	for i, first := range firsts {
		expect(t, s.send(object{"messages": chat(prose(i, 60), "ok", "go on", "ok", "go on")}), first, 2, "")
	}
}
