package main

import (
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tacho/store/record"
)

func TestRealLlamaCppAgent(t *testing.T) {
	// Past the lengths that it learnt, only a grammar keeps the model to valid text.
	const limits = `"max_tokens":2,"grammar":"root ::= [a-z ]+"`
	checkMendedAgent(t, llamaCpp(t, "-np", "1"), record.Chat, limits)
}

// checkMendedAgent runs an agent with a counter in its system prompt, and then one without. The server needs a
// window of 2,048 tokens, and must say in its replies on that API what it had cached.
func checkMendedAgent(t *testing.T, server string, api record.API, extra string) {
	const turns = 32
	u := newUser(t)
	s := u.serve(server)
	work := func(habit agentHabit) {
		a := newSeededAgent(string(habit), api, habit)
		a.tools = nil
		a.resultWords = 2
		a.extra = extra
		a.work(t, s.base, turns)
	}
	work(countingAgent)
	mended := time.Now()
	work(soundAgent)
	s.stop()

	report := u.report()
	sound := report.Get(`prefix_cache.#(client=="sound")`)
	broken := report.Get(`prefix_cache.#(client=="counter")`)
	t.Logf("sound: %s\nbroken: %s", sound.Get("@ugly"), broken.Get("@ugly"))
	cached := sound.Get("cached_share").Num
	check(t, sound, `{"conversations":1, "most_turns":%d, "broken_turns":0, "cached_share":[0.85,1],
		"repeated_share":[%g,%g]}`, turns, cached-0.05, cached+0.05)
	check(t, report, `{"findings.#(kind==\"prefix_broken\")#|#":1, "findings.#(kind==\"cache_missed\")#|#":0}`)
	finding := report.Get(`findings.#(kind=="prefix_broken")`)
	check(t, finding, `{"client":"counter", "requests":%d}`, turns-1)
	contains(t, finding.Get("message").Str, "its system prompt")

	compared := u.run("compare", "--at", mended.Format(time.RFC3339Nano), "--format", "json")
	comparison := gjson.Get(compared, `comparisons.#(metric=="cache_hit_share")`)
	check(t, comparison, `{"verdict":"better", "before":[0,0.2], "after":[0.85,1]}`)
}
