package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/google/go-cmp/cmp"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

// Each client returns what it saw of a server.

func useOpenAIGo(t *testing.T, base string) string {
	client := openai.NewClient(option.WithBaseURL(base+"/v1"), option.WithAPIKey("none"), option.WithMaxRetries(0))
	ctx := t.Context()
	ask := func(text string) openai.ChatCompletionNewParams {
		return openai.ChatCompletionNewParams{
			Model:       "tinythink",
			Temperature: openai.Float(0),
			Messages:    []openai.ChatCompletionMessageParamUnion{openai.UserMessage(text)},
		}
	}
	var saw strings.Builder
	note := func(what string, reply *openai.ChatCompletion, err error) {
		if refused, ok := errors.AsType[*openai.Error](err); ok {
			fmt.Fprintln(&saw, what, refused.StatusCode, refused.Message)
			return
		}
		fmt.Fprintln(&saw, what, must(reply, err).Choices[0].Message.Content, reply.Usage.CompletionTokens)
		for _, call := range reply.Choices[0].Message.ToolCalls {
			fmt.Fprintln(&saw, call.Function.Name, call.Function.Arguments)
		}
	}
	reply, err := client.Chat.Completions.New(ctx, ask("think 2 say 2"))
	note("chat", reply, err)
	weather := ask("weather in Oslo")
	weather.Tools = []openai.ChatCompletionToolUnionParam{
		openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: "get_weather",
			Parameters: openai.FunctionParameters{
				"type":       "object",
				"properties": map[string]any{"city": map[string]string{"type": "string"}},
			},
		}),
	}
	reply, err = client.Chat.Completions.New(ctx, weather)
	note("tools", reply, err)
	reply, err = client.Chat.Completions.New(ctx, ask(""), option.WithJSONSet("messages", "none"))
	note("error", reply, err)

	stream := client.Chat.Completions.NewStreaming(ctx, ask("think 2 say 2"))
	for stream.Next() {
		fmt.Fprintf(&saw, "%q", stream.Current().Choices[0].Delta.Content)
	}
	fmt.Fprintln(&saw, stream.Err(), stream.Close())
	fmt.Fprintln(&saw, must(client.Responses.New(ctx, responses.ResponseNewParams{
		Model:       "tinythink",
		Temperature: openai.Float(0),
		Input:       responses.ResponseNewParamsInputUnion{OfString: openai.String("think 2 say 2")},
	})).OutputText())
	stream = client.Chat.Completions.NewStreaming(ctx, ask("think forever"),
		option.WithHeader("X-Tacho-Client", "go leaves"), option.WithJSONSet("max_tokens", 2000))
	fmt.Fprintln(&saw, stream.Next(), stream.Close())
	return saw.String()
}

func useAnthropicGo(t *testing.T, base string) string {
	client := anthropic.NewClient(
		anthropicoption.WithBaseURL(base),
		anthropicoption.WithAPIKey("none"),
		anthropicoption.WithMaxRetries(0),
		anthropicoption.WithJSONSet("temperature", 0))
	ask := anthropic.MessageNewParams{Model: "tinythink", MaxTokens: 300,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("think 2 say 2"))}}
	reply := must(client.Messages.New(t.Context(), ask))
	saw := fmt.Sprintln(reply.Content[len(reply.Content)-1].Text, reply.StopReason, reply.Usage.OutputTokens)
	stream := client.Messages.NewStreaming(t.Context(), ask)
	for stream.Next() {
		event := stream.Current()
		saw += fmt.Sprintln(event.Type, event.Delta.Text, event.Delta.Thinking)
	}
	return saw + fmt.Sprint(stream.Err(), stream.Close())
}

func stdoutOf(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var errs strings.Builder
	cmd.Stderr = &errs
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, out, errs.String())
	}
	return string(out)
}

func useOpenAIPython(t *testing.T, base string) string {
	python := program(t, "python3")
	if exec.Command(python, "-c", "import openai").Run() != nil {
		missing(t, "Python's openai package")
	}
	return stdoutOf(t, exec.Command(python, "../../testdata/client.py", base))
}

func useOllamaCommand(t *testing.T, base string) string {
	home := t.TempDir()
	// The command has no flag for the temperature.
	post(t, base+"/api/create", `{"model":"cold","from":"tinythink","parameters":{"temperature":0}}`)
	answer := stdoutOf(t, ollamaCommand(t, base, home, "run", "cold", "think 2 say 2"))
	return answer + stdoutOf(t, ollamaCommand(t, base, home, "show", "cold"))
}

func TestOfficialClientsSeeTheSameThroughTacho(t *testing.T) {
	for server, start := range map[string]func(testing.TB) string{
		"llama.cpp": func(t testing.TB) string { return llamaCpp(t) },
		"ollama":    ollama,
	} {
		t.Run(server, func(t *testing.T) {
			u := newUser(t)
			direct := start(t)
			s := u.serve(direct)
			for _, c := range []struct {
				name, leaves string
				use          func(*testing.T, string) string
			}{
				{name: "openai-go", leaves: "go leaves", use: useOpenAIGo},
				{name: "openai-python", leaves: "python leaves", use: useOpenAIPython},
				{name: "anthropic-go", use: useAnthropicGo},
				{name: "ollama", use: useOllamaCommand},
			} {
				if c.name == "ollama" && server != "ollama" {
					continue
				}
				t.Run(c.name, func(t *testing.T) {
					want := c.use(t, direct)
					if diff := cmp.Diff(want, c.use(t, s.base)); diff != "" || !strings.Contains(want, "Point") {
						t.Errorf("direct:\n%s\nthrough tacho:\n%s", want, diff)
					}
					if c.leaves != "" {
						// The model may end its reply first.
						check(t, u.recordOf(t, c.leaves), `{"stream":true,"status":200}`)
						if server == "llama.cpp" {
							contains(t, want, "get_weather")
						}
					}
				})
			}
		})
	}
}
