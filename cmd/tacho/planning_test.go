package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tacho/store"
)

func TestPlanningOnTheDemosWeeks(t *testing.T) {
	// The race detector would make these replays ten times as slow.
	owner := newPlainUser(t)
	owner.seed(goldenEnd())
	db := must(store.Create(t.Context(), owner.path("tacho.db")))
	if err := errors.Join(db.RollUp(t.Context()), db.Close()); err != nil {
		t.Fatal(err)
	}
	step := func(name string, do func(*testing.T, *user)) {
		t.Run(name, func(t *testing.T) {
			u := *owner
			u.t = t
			do(t, &u)
		})
	}
	step("golden", func(t *testing.T, u *user) {
		for _, command := range []string{"compare", "forecast"} {
			fitsATerminal(t, u.matchesGoldenFiles(t, command))
		}
	})
	step("the change to speculation is sized", func(t *testing.T, u *user) {
		// The simulated server became 124 ÷ 26 times as fast.
		check(t, gjson.Parse(u.do("compare --format json --client chat "+goldenWeek)), `{
			"filter.client": "chat-ui", "event": "speculative changed from none to EAGLE",
			"comparisons.0.metric": "decode_tok_s", "comparisons.0.verdict": "better",
			"comparisons.0.change": [3.5, 4]}`)
	})
	step("a note brings its period", func(t *testing.T, u *user) {
		check(t, gjson.Parse(u.do("compare --format json --note 1")), `{
			"at": "2026-03-03T00:00:00Z", "period.from": "2026-02-24T00:00:00Z", "period.to": "2026-03-10T00:00:00Z"}`)
	})
	step("a second replica doubles the room", func(t *testing.T, u *user) {
		forecast := func(args ...string) gjson.Result {
			args = append(args, strings.Fields("--format json "+goldenWeek)...)
			args = append([]string{"forecast", "--target-latency", "2 min"}, args...)
			return gjson.Get(u.run(args...), "forecasts.0")
		}
		one := forecast("--scale", "1").Get("max_scale").Num
		check(t, forecast("--scale", "2×", "--scale", "3x", "--replicas", "2"), `{
			"scenarios.#": 3, "scenarios.2.scale": 3, "target_latency_ms": 120000,
			"max_scale": [%v, %v]}`, 1.7*one, 2.3*one)
	})
	step("the API gives the commands' JSON", func(t *testing.T, u *user) {
		ui := u.browse().ui
		const week = "&from=2026-03-02&to=2026-03-09"
		for args, query := range map[string]string{
			"compare --note 1":                    "compare?note=1",
			"compare --client chat " + goldenWeek: "compare?client=chat" + week,
			"forecast --scale 2 --scale 0.5 --batch-limit 8 --replicas 2 --target-first-token 3s --target-latency 2m " +
				"--client chat " + goldenWeek: "forecast?scale=2&scale=0.5&batch-limit=8&replicas=2" +
				"&target_first_token=3s&target-latency=2m&client=chat" + week,
		} {
			_, reply := get(t, ui+"/api/"+query)
			if printed := gjson.Get(u.do(args+" --format json"), "@ugly").Raw; reply != printed {
				t.Errorf("%s gives\n%s\nand the command\n%s", query, reply, printed)
			}
		}
	})
	step("refusals", func(_ *testing.T, u *user) {
		u.fails("forecast --scale 0", 2, "--scale", "like 1,2,5")
		u.fails("forecast --scale=", 2, "--scale is empty")
		u.fails("forecast --target-first-token 2", 2, "--target-first-token", "unit")
		u.fails("forecast --client nobody "+goldenWeek, 2, `the client "nobody"`, `"chat-ui"`)
		u.fails("compare --model other "+goldenWeek, 2, `the model "other"`, `"simulated-27b"`)
		u.fails("compare --note 9", 2, "--note", "no note 9", "2 (2026-03-07 00:00")
		u.fails("compare --at 2026-02-25 "+goldenWeek, 2, "--at", "not within the period")
		u.fails("compare --from 2026-02-24 --to 2026-02-26", 2, "no change of environment", "--at or --note")
	})
	step("in a browser", func(t *testing.T, u *user) {
		b := chromium.Tab(t)
		for _, command := range []string{"compare", "forecast"} {
			u.do(command + " --out " + command + ".html " + goldenWeek)
			b.Open("file://" + u.path(command+".html"))
			b.Inspect(command)
			contains(t, b.Text(".answer"), "simulated-27b")
		}
		const paths = `[...document.querySelectorAll('svg :is(.line, .peak, .band, .dashed)')]`
		if got := b.Eval(paths + ".filter(p => p.getBBox().width > 300).length"); got != "10" {
			t.Errorf("%s paths cross the two charts; each needs two p95s, two ranges and the target", got)
		}
	})
}

func TestAForecastFromTooLittleSaysWhatToRun(t *testing.T) {
	u := newUser(t)
	u.write("in", line("a", `"model":"m","completion_tokens":50`))
	u.do("import in")
	contains(t, u.do("forecast "+goldenWeek), "No forecast for m.", "`tacho calibrate`")
	check(t, gjson.Parse(u.do("forecast --format json "+goldenWeek)),
		`{"forecasts.0.max_scale": null, "forecasts.0.scenarios.#": 0, "forecasts.0.doubt": "too_few_requests"}`)
	contains(t, u.do("compare --at 2026-03-04"), "cannot tell", "one side has 0 answered requests")
	contains(t, u.do("forecast --since 1h"), "No requests were recorded")
}
