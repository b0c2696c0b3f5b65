//go:build linux

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// tinyAPIs are the APIs that both servers have, by their names in a record.
func tinyAPIs() []string { return []string{"chat", "completions", "responses", "messages"} }

// A tinyRequest is a request that can be spelt in any of tinyAPIs.
type tinyRequest struct {
	api    string
	stream bool
	model  string // default "tinythink"
	system string
	text   string
	limit  int    // 0 for no cap
	tool   bool   // offers get_weather
	extra  string // more JSON fields
}

func (r tinyRequest) path() string {
	if r.api == "chat" {
		return chatPath
	}
	return "/v1/" + r.api
}

func (r tinyRequest) body() string {
	if r.model == "" {
		r.model = "tinythink"
	}
	fields := []string{fmt.Sprintf(`"model":%q,"temperature":0,"stream":%v`, r.model, r.stream), r.promptFields()}
	capField := "max_tokens"
	if r.api == "responses" {
		capField = "max_output_tokens"
	}
	if r.limit > 0 {
		fields = append(fields, fmt.Sprintf("%q:%d", capField, r.limit))
	}
	if r.tool {
		fields = append(fields, `"tools":[`+r.toolDefinition()+`]`)
	}
	if r.extra != "" {
		fields = append(fields, r.extra)
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func (r tinyRequest) promptFields() string {
	const (
		message = `{"role":%q,"content":%q}`
		turn    = "<|im_start|>%s\n%s<|im_end|>\n"
	)
	messages := fmt.Sprintf(message, "user", r.text)
	prompt := fmt.Sprintf(turn, "user", r.text) + "<|im_start|>assistant\n"
	if r.system != "" {
		if r.api == "messages" {
			return fmt.Sprintf(`"system":%q,"messages":[%s]`, r.system, messages)
		}
		messages = fmt.Sprintf(message, "system", r.system) + "," + messages
		prompt = fmt.Sprintf(turn, "system", r.system) + prompt
	}
	switch r.api {
	case "completions":
		return fmt.Sprintf(`"prompt":%q`, prompt)
	case "responses":
		return `"input":[` + messages + `]`
	}
	return `"messages":[` + messages + `]`
}

func (r tinyRequest) toolDefinition() string {
	const schema = `{"type":"object","properties":{"city":{"type":"string"}}}`
	switch r.api {
	case "responses":
		return `{"type":"function","name":"get_weather","parameters":` + schema + `}`
	case "messages":
		return `{"name":"get_weather","input_schema":` + schema + `}`
	}
	return `{"type":"function","function":{"name":"get_weather","parameters":` + schema + `}}`
}

func (r tinyRequest) send(t testing.TB, base, client, key string) (status int, reply string) {
	t.Helper()
	header := []string{"X-Tacho-Client", client, "Authorization", "Bearer " + key}
	status, reply, err := call(http.MethodPost, base+r.path(), r.body(), header...)
	if err != nil {
		t.Fatal(err)
	}
	return status, reply
}

// onEveryAPI spells the request in each API that can express it, streamed and not.
func (r tinyRequest) onEveryAPI() (all []tinyRequest) {
	for _, r.api = range tinyAPIs() {
		alwaysCapped := r.api == "completions" || r.api == "messages"
		if r.tool && r.api == "completions" || r.limit == 0 && alwaysCapped {
			continue
		}
		for _, r.stream = range []bool{false, true} {
			all = append(all, r)
		}
	}
	return all
}

// name names a test of the request, and the client by which its record is found.
func (r tinyRequest) name(topic string) string {
	if r.stream {
		return topic + ", " + r.api + ", streamed"
	}
	return topic + ", " + r.api
}
