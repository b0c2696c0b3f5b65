package main

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tacho/store/record"
)

// An agentHabit is what an agent does to its prompt between turns, besides adding to it.
type agentHabit string

const (
	soundAgent     agentHabit = "sound"
	countingAgent  agentHabit = "counter"   // numbers the turn in its system prompt
	shufflingAgent agentHabit = "shuffled"  // sends its tools in a new order
	rewritingAgent agentHabit = "rewritten" // keeps notes in the first result of its history
	slidingAgent   agentHabit = "sliding"   // keeps its task and the latest agentWindow steps
)

const (
	agentWindow = 6
	// agentCounterAt is how many bytes of the system prompt come before the counter.
	agentCounterAt = 150
)

// A seededAgent is a made-up coding agent. Its words depend only on its name, and not on the server's replies.
type seededAgent struct {
	client string
	api    record.API
	habit  agentHabit
	// extra is more JSON fields.
	extra string
	// resultWords is the length of each step's result.
	resultWords int

	random *rand.Rand
	system string
	// Without tools, it steps by plain messages.
	tools []string
	task  string
	steps []agentStep
	turn  int
}

// An agentStep is a command that the model gave, and its result.
type agentStep struct{ id, command, result string }

func newSeededAgent(client string, api record.API, habit agentHabit) *seededAgent {
	seed := fnv.New64()
	seed.Write([]byte(client))
	a := &seededAgent{
		client:      client,
		api:         api,
		habit:       habit,
		resultWords: 80,
		random:      rand.New(rand.NewPCG(seed.Sum64(), 0)),
		tools:       []string{"read", "write", "search", "run"},
	}
	a.system = a.words(70)
	a.task = a.words(15)
	return a
}

// subagent has a's name, system prompt and tools, and a task of its own.
func (a *seededAgent) subagent() *seededAgent {
	sub := *a
	sub.task = a.words(15)
	sub.steps = nil
	sub.turn = 0
	return &sub
}

func (a *seededAgent) words(n int) string {
	vocabulary := strings.Fields("file line test build error value index branch merge table query " +
		"cache token parse write read open close loop field method import return string")
	words := make([]string, n)
	for i := range words {
		words[i] = vocabulary[a.random.IntN(len(vocabulary))]
	}
	return strings.Join(words, " ")
}

// advance makes the prompt of the next turn.
func (a *seededAgent) advance() {
	a.turn++
	if a.turn == 1 {
		return
	}
	step := agentStep{id: fmt.Sprint("call_", a.turn), command: a.words(3), result: a.words(a.resultWords)}
	a.steps = append(a.steps, step)
	switch a.habit {
	case shufflingAgent:
		for before := slices.Clone(a.tools); slices.Equal(before, a.tools); {
			a.random.Shuffle(len(a.tools), func(i, j int) { a.tools[i], a.tools[j] = a.tools[j], a.tools[i] })
		}
	case rewritingAgent:
		a.steps[0].result = a.words(a.resultWords)
	case slidingAgent:
		a.steps = a.steps[max(len(a.steps)-agentWindow, 0):]
	case soundAgent, countingAgent:
	}
}

// send posts the present turn. Called again, it retries.
func (a *seededAgent) send(t testing.TB, base string) (reply string) {
	t.Helper()
	return post(t, base+a.path(), a.body(), "X-Tacho-Client", a.client)
}

func (a *seededAgent) work(t testing.TB, base string, turns int) {
	t.Helper()
	for range turns {
		a.advance()
		a.send(t, base)
	}
}

func (a *seededAgent) path() string {
	switch a.api {
	case record.Chat:
		return chatPath
	case record.OllamaChat:
		return "/api/chat"
	default:
		return "/v1/" + string(a.api)
	}
}

func (a *seededAgent) body() string {
	fields := []string{`"model":"tinythink","stream":false`, a.promptFields()}
	if len(a.tools) > 0 && a.api != record.Completions {
		fields = append(fields, `"tools":[`+a.toolDefinitions()+`]`)
	}
	if a.extra != "" {
		fields = append(fields, a.extra)
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func (a *seededAgent) systemPrompt() string {
	if a.habit != countingAgent {
		return a.system
	}
	return fmt.Sprintf("%s%d%s", a.system[:agentCounterAt], a.turn, a.system[agentCounterAt:])
}

func agentMessage(role, text string) string {
	return fmt.Sprintf(`{"role":%q,"content":%q}`, role, text)
}

func (a *seededAgent) promptFields() string {
	if a.api == record.Completions {
		return fmt.Sprintf(`"prompt":%q`, a.transcript())
	}
	messages := []string{agentMessage("user", a.task)}
	for i, step := range a.steps {
		messages = append(messages, a.spell(step, i == len(a.steps)-1))
	}
	history := strings.Join(messages, ",")
	switch a.api {
	case record.Responses:
		return fmt.Sprintf(`"instructions":%q,"input":[%s]`, a.systemPrompt(), history)
	case record.Messages:
		return fmt.Sprintf(`"system":%q,"messages":[%s]`, a.systemPrompt(), history)
	default:
		return fmt.Sprintf(`"messages":[%s,%s]`, agentMessage("system", a.systemPrompt()), history)
	}
}

// transcript is the prompt of an agent that applies the chat template itself.
func (a *seededAgent) transcript() string {
	const turn = "<|im_start|>%s\n%s<|im_end|>\n"
	var text strings.Builder
	fmt.Fprintf(&text, turn, "system", strings.Join(a.tools, " ")+"\n"+a.systemPrompt())
	fmt.Fprintf(&text, turn, "user", a.task)
	for _, step := range a.steps {
		fmt.Fprintf(&text, turn, "assistant", step.command)
		fmt.Fprintf(&text, turn, "user", step.result)
	}
	return text.String() + "<|im_start|>assistant\n"
}

// spell gives a step's two messages.
func (a *seededAgent) spell(step agentStep, latest bool) string {
	if len(a.tools) == 0 {
		return agentMessage("assistant", step.command) + "," + agentMessage("user", step.result)
	}
	arguments := fmt.Sprintf(`{"command":%q}`, step.command)
	switch a.api {
	case record.Responses:
		return fmt.Sprintf(`{"type":"function_call","call_id":%[1]q,"name":"run","arguments":%q},
			{"type":"function_call_output","call_id":%[1]q,"output":%[3]q}`, step.id, arguments, step.result)
	case record.Messages:
		// Agents on this API move the mark to the end of each turn.
		var mark string
		if latest {
			mark = `,"cache_control":{"type":"ephemeral"}`
		}
		return fmt.Sprintf(`{"role":"assistant","content":[{"type":"tool_use","id":%[1]q,"name":"run","input":%s}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":%[1]q,"content":%[3]q%s}]}`,
			step.id, arguments, step.result, mark)
	case record.OllamaChat:
		return fmt.Sprintf(`{"role":"assistant","content":"","tool_calls":[{"function":{"name":"run","arguments":%s}}]},
			{"role":"tool","tool_name":"run","content":%q}`, arguments, step.result)
	default:
		return fmt.Sprintf(`{"role":"assistant","content":null,
			"tool_calls":[{"id":%[1]q,"type":"function","function":{"name":"run","arguments":%q}}]},
			{"role":"tool","tool_call_id":%[1]q,"content":%[3]q}`, step.id, arguments, step.result)
	}
}

func (a *seededAgent) toolDefinitions() string {
	const schema = `{"type":"object","properties":{"command":{"type":"string"}}}`
	format := `{"type":"function","function":{"name":%q,"parameters":%s}}`
	switch a.api {
	case record.Responses:
		format = `{"type":"function","name":%q,"parameters":%s}`
	case record.Messages:
		format = `{"name":%q,"input_schema":%s}`
	default:
	}
	var definitions []string
	for _, name := range a.tools {
		definitions = append(definitions, fmt.Sprintf(format, name, schema))
	}
	return strings.Join(definitions, ",")
}
