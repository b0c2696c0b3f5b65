package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"testing"

	"tacho/proxy/proxytest"
	"tacho/store/record"
)

// A short message could be guessed from its hash, by anyone who has the file and so the key in it.
func TestNoMessageOrItsHashIsKept(t *testing.T) {
	const turns = 3
	u := newUser(t)
	_, upstream := simulate(t, proxytest.Options{Runtime: record.Ollama})
	apis := []record.API{record.Chat, record.Completions, record.Responses, record.Messages, record.OllamaChat}
	var kept bytes.Buffer
	var texts []string
	var system string
	for process := 1; process <= 2; process++ {
		s := u.serve(upstream)
		for _, api := range apis {
			a := newSeededAgent(string(api), api, soundAgent)
			a.system = "CANARY " + a.system
			a.task = "CANARY " + a.task
			a.tools = []string{"CANARY_tool"}
			for range turns {
				a.advance()
				if n := len(a.steps); n > 0 {
					a.steps[n-1] = agentStep{id: "CANARY", command: "CANARY run", result: "CANARY " + a.words(9)}
				}
				a.send(t, s.base)
				texts = append(texts, textsSentBy(a)...)
			}
			system = a.system
		}
		eventually(t, "all are recorded", func() bool { return len(u.records()) == process*len(apis)*turns })
		for _, page := range []string{"", "requests", "metrics", "api/report", "api/requests"} {
			_, reply := get(t, s.ui+"/"+page)
			kept.WriteString(reply)
		}
		kept.Write(must(os.ReadFile(u.path("tacho.db-wal"))))
		s.stop()
		kept.WriteString(s.output())
	}
	kept.WriteString(u.run("export"))
	for _, file := range must(os.ReadDir(u.dir)) {
		kept.Write(must(os.ReadFile(u.path(file.Name()))))
	}

	// An id that came from the messages would come again.
	for _, records := range recordsByClient(u) {
		var places []agentPlace
		for i := range 2 * turns {
			places = append(places, agentPlace{conversation: i / turns, turn: i%turns + 1})
		}
		checkAgentPlaces(t, records, places)
	}
	if bytes.Contains(kept.Bytes(), []byte("CANARY")) {
		t.Error("text is kept")
	}
	key := storedHashKey(t, u)
	// Presets are told apart by the system prompt's keyed hash. Finding that shows that the search works.
	if !holdsHashOf(kept.Bytes(), key, system) {
		t.Error("the search misses the system prompt's hash")
	}
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		if holdsHashOf(kept.Bytes(), key, text) {
			t.Errorf("a hash is kept of %s", text)
		}
	}
}

// textsSentBy lists what might be hashed of the present turn, but for its system prompt.
func textsSentBy(a *seededAgent) []string {
	texts := []string{a.body(), a.promptFields(), a.transcript(), a.toolDefinitions()}
	texts = append(texts, a.task, agentMessage("user", a.task))
	for _, step := range a.steps {
		texts = append(texts, step.command, step.result)
	}
	return texts
}

func storedHashKey(t *testing.T, u *user) (key []byte) {
	t.Helper()
	db := must(sql.Open("sqlite", u.path("tacho.db")))
	defer db.Close()
	if err := db.QueryRow("SELECT value FROM meta WHERE key = 'hash_key'").Scan(&key); err != nil {
		t.Fatal(err)
	}
	return key
}

// holdsHashOf looks for the start of the text's SHA-256, plain or keyed, as bytes, hex or base64.
func holdsHashOf(kept, key []byte, text string) bool {
	const start = 6
	plain := sha256.Sum256([]byte(text))
	keyed := hmac.New(sha256.New, key)
	keyed.Write([]byte(text))
	for _, sum := range [][]byte{plain[:start], keyed.Sum(nil)[:start]} {
		for _, spelling := range []string{
			string(sum),
			hex.EncodeToString(sum),
			strings.ToUpper(hex.EncodeToString(sum)),
			base64.StdEncoding.EncodeToString(sum),
			base64.URLEncoding.EncodeToString(sum),
		} {
			if bytes.Contains(kept, []byte(spelling)) {
				return true
			}
		}
	}
	return false
}
