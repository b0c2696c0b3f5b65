package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

// agentTurns is enough for a habit to be judged.
const agentTurns = 26

// An agentScene is the traffic of one client, and what tacho must make of it.
type agentScene struct {
	name  string
	habit agentHabit
	// play defaults to agentTurns of work. It returns where each request stands, in the order sent.
	play func(t *testing.T, a *seededAgent, base string) []agentPlace
	// Each turn from brokenFrom on has a break in part, at a place in the range at. The finding says so in words.
	brokenFrom int64
	part       record.PromptPart
	at         [2]int
	words      string
	// repeated is the range of the client's repeated share. It is zero for one that the report must not list.
	repeated [2]float64
}

// An agentPlace is a turn of the conversation that has this number in its scene.
type agentPlace struct{ conversation, turn int }

func agentScenes() []agentScene {
	most := [2]float64{0.85, 0.95}
	little := [2]float64{0, 0.4}
	// Places in a system prompt are rounded down to a block of 16 bytes. From turn 11 only the second digit changes.
	counter := [2]int{agentCounterAt - 15, agentCounterAt + 1}
	return []agentScene{
		{name: "sound", habit: soundAgent, repeated: most},
		{name: "retrying", habit: soundAgent, play: playRetries, repeated: most},
		{name: "interleaved", habit: soundAgent, play: playSubagents, repeated: [2]float64{0.6, 0.85}},
		{name: "search", habit: soundAgent, play: playSearches},
		{
			name: "counter", habit: countingAgent, repeated: little,
			brokenFrom: 2, part: record.InSystem, at: counter, words: "its system prompt",
		},
		{
			name: "shuffled", habit: shufflingAgent, repeated: little,
			brokenFrom: 2, part: record.InTools, at: [2]int{0, 2}, words: "its tools",
		},
		{
			name: "rewritten", habit: rewritingAgent, repeated: little,
			brokenFrom: 3, part: record.InHistory, at: [2]int{2, 3}, words: "its history",
		},
		{
			name: "sliding", habit: slidingAgent, repeated: [2]float64{0.1, 0.5},
			brokenFrom: agentWindow + 2, part: record.InHistory, at: [2]int{1, 2}, words: "its history",
		},
	}
}

// inTranscript is the scene for a prompt that has its template applied, where the tools begin the system prompt.
func (scene agentScene) inTranscript() agentScene {
	const head = len("<|im_start|>system\nread write search run\n")
	switch scene.part {
	case record.InTools:
		scene.part = record.InSystem
		scene.at = [2]int{0, head}
		scene.words = "its system prompt"
	case record.InSystem:
		scene.at = [2]int{head + scene.at[0], head + scene.at[1]}
	default:
	}
	return scene
}

func playTurns(t *testing.T, a *seededAgent, base string) (places []agentPlace) {
	for range agentTurns {
		a.work(t, base, 1)
		places = append(places, agentPlace{turn: a.turn})
	}
	return places
}

func playRetries(t *testing.T, a *seededAgent, base string) (places []agentPlace) {
	for range agentTurns {
		a.work(t, base, 1)
		places = append(places, agentPlace{turn: a.turn})
		if a.turn%8 == 0 {
			a.send(t, base)
			places = append(places, agentPlace{turn: a.turn})
		}
	}
	return places
}

func playSubagents(t *testing.T, a *seededAgent, base string) (places []agentPlace) {
	subagents := make([]*seededAgent, 10)
	for i := range subagents {
		subagents[i] = a.subagent()
	}
	for range 5 {
		for _, i := range a.random.Perm(len(subagents)) {
			subagents[i].work(t, base, 1)
			places = append(places, agentPlace{conversation: i, turn: subagents[i].turn})
		}
	}
	return places
}

// playSearches puts unrelated documents after one system prompt.
func playSearches(t *testing.T, a *seededAgent, base string) (places []agentPlace) {
	a.tools = nil
	for i := range agentTurns {
		search := a.subagent()
		search.task = a.words(300)
		search.work(t, base, 1)
		places = append(places, agentPlace{conversation: i, turn: 1})
	}
	return places
}

func TestAgentsAreNamedByTheirHabits(t *testing.T) {
	u := newUser(t)
	_, vllm := simulate(t, proxytest.Options{Runtime: record.VLLM})
	_, ollama := simulate(t, proxytest.Options{Runtime: record.Ollama})
	const upstream = "[[upstream]]\nname=%q\nurl=%q\nlisten='127.0.0.1:0'\n"
	u.write("t.toml", fmt.Sprintf(upstream+upstream, "vllm", vllm, "ollama", ollama))
	s := u.serve("", "--config", "t.toml")

	scenes := map[string]agentScene{}
	places := map[string][]agentPlace{}
	for _, api := range []record.API{
		record.Chat, record.Completions, record.Responses, record.Messages, record.OllamaChat,
	} {
		base := s.bases[0]
		if api == record.OllamaChat {
			base = s.bases[1]
		}
		for _, scene := range agentScenes() {
			if scene.play == nil {
				scene.play = playTurns
			}
			if api == record.Completions {
				scene = scene.inTranscript()
			}
			client := fmt.Sprint(scene.name, "-", api)
			scenes[client] = scene
			a := newSeededAgent(client, api, scene.habit)
			// A missing cap is a finding of its own.
			a.extra = `"max_tokens":500,"max_output_tokens":500,"options":{"num_predict":500}`
			places[client] = scene.play(t, a, base)
		}
	}
	s.stop()

	records := recordsByClient(u)
	report := u.report()
	for client, scene := range scenes {
		t.Run(client, func(t *testing.T) {
			checkAgentPlaces(t, records[client], places[client])
			scene.checkBreaks(t, records[client])
			scene.checkReport(t, report, client)
		})
	}
	if missed := report.Get(`findings.#(kind=="cache_missed")`); missed.Exists() {
		t.Errorf("the servers say nothing of their caches, yet: %s", missed.Get("message"))
	}
}

func recordsByClient(u *user) map[string][]gjson.Result {
	records := map[string][]gjson.Result{}
	for _, r := range u.records() {
		client := r.Get("client").Str
		records[client] = append(records[client], r)
	}
	return records
}

// checkAgentPlaces checks the turns, and that the ids and the scene's conversations match one to one.
func checkAgentPlaces(t *testing.T, records []gjson.Result, places []agentPlace) {
	t.Helper()
	if len(records) != len(places) {
		t.Fatalf("%d records of %d requests", len(records), len(places))
	}
	ids := map[int]string{}
	numbers := map[string]int{}
	for i, place := range places {
		id := records[i].Get("conversation").Str
		if _, seen := numbers[id]; !seen && ids[place.conversation] == "" {
			ids[place.conversation] = id
			numbers[id] = place.conversation
		}
		turn := records[i].Get("turn")
		if id == "" || id != ids[place.conversation] || turn.Int() != int64(place.turn) {
			t.Fatalf("request %d is turn %s of %q, want turn %d of %q",
				i, turn.Raw, id, place.turn, ids[place.conversation])
		}
	}
}

func (scene agentScene) checkBreaks(t *testing.T, records []gjson.Result) {
	t.Helper()
	for _, r := range records {
		if scene.part == "" || r.Get("turn").Int() < scene.brokenFrom {
			check(t, r, `{"prefix_break":null, "prefix_break_at":null}`)
		} else {
			check(t, r, `{"prefix_break":%q, "prefix_break_at":[%d,%d]}`, scene.part, scene.at[0], scene.at[1])
		}
		if t.Failed() {
			t.Fatalf("in turn %s", r.Get("turn").Raw)
		}
	}
}

func (scene agentScene) checkReport(t *testing.T, report gjson.Result, client string) {
	t.Helper()
	use := report.Get(fmt.Sprintf(`prefix_cache.#(client==%q)`, client))
	if scene.repeated != [2]float64{} {
		check(t, use, `{"repeated_share":[%g,%g]}`, scene.repeated[0], scene.repeated[1])
	} else if use.Exists() {
		t.Errorf("it has nothing to cache, yet is listed: %s", use.Raw)
	}
	findings := report.Get(fmt.Sprintf(`findings.#(client==%q)#`, client)).Array()
	if scene.part == "" {
		for _, finding := range findings {
			t.Errorf("a false alarm: %s", finding.Get("message"))
		}
		return
	}
	if len(findings) != 1 {
		t.Fatalf("want one finding, got %v", findings)
	}
	broken := agentTurns - scene.brokenFrom + 1
	check(t, findings[0], `{"kind":"prefix_broken", "requests":%d}`, broken)
	contains(t, findings[0].Get("message").Str, client, scene.words)
	check(t, use, `{"conversations":1, "most_turns":%d, "broken_turns":%d}`, agentTurns, broken)
}

func TestOneCompactionIsNoFinding(t *testing.T) {
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{Runtime: record.VLLM})
	s := u.serve(upstream)
	a := newSeededAgent("compacts", record.Chat, soundAgent)
	a.work(t, s.base, 15)
	summary := agentStep{id: "summary", command: "sum up", result: a.words(100)}
	a.steps = append([]agentStep{summary}, a.steps[len(a.steps)-2:]...)
	a.work(t, s.base, 15)
	s.stop()
	check(t, u.report(), `{"prefix_cache.0.conversations":1, "prefix_cache.0.most_turns":30,
		"prefix_cache.0.broken_turns":1, "findings.#(kind==\"prefix_broken\")#|#":0}`)
}

// withResponseIDs numbers the replies of a simulated server's /v1/responses.
func withResponseIDs(sim http.Handler) http.Handler {
	var replies atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		sim.ServeHTTP(reply, r)
		const object = `"object":"response"`
		named := fmt.Sprintf(`"id":"resp_%d",%s`, replies.Add(1), object)
		w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
		w.WriteHeader(reply.Code)
		fmt.Fprint(w, strings.Replace(reply.Body.String(), object, named, 1))
	})
}

func TestResponsesAreFollowedByTheirIDs(t *testing.T) {
	u := newUser(t)
	s := u.serve(host(t, withResponseIDs(proxytest.New(proxytest.Options{Runtime: record.VLLM}))))
	previous := []string{"null", "null"}
	var places []agentPlace
	for turn := 1; turn <= 4; turn++ {
		for i := range previous {
			// After the first turn, only the ids tell the two apart.
			input := "go on"
			if turn == 1 {
				input = fmt.Sprint("task ", i)
			}
			body := fmt.Sprintf(`{"model":"m","instructions":"be brief","input":%q,"stream":%t,
				"previous_response_id":%s}`, input, i == 1, previous[i])
			previous[i] = last(post(t, s.base+"/v1/responses", body), "id", "response.id").Raw
			places = append(places, agentPlace{conversation: i, turn: turn})
		}
	}
	s.stop()
	records := u.records()
	checkAgentPlaces(t, records, places)
	if slices.ContainsFunc(records, func(r gjson.Result) bool { return r.Get("prefix_break").Str != "" }) {
		t.Errorf("a sound chain has a break: %v", records)
	}
}
