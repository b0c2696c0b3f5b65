package main

import (
	"fmt"
	"testing"
)

func TestPricesAndCostsReachTheReport(t *testing.T) {
	u := newUser(t)
	request := func(id, at, model string) string {
		const format = `{"id":%q,"started_at":%q,"latency_ms":1000,"model":%q,"outcome":"ok",` +
			`"prompt_tokens":3000000,"cached_tokens":2000000,"completion_tokens":1000000}` + "\n"
		return fmt.Sprintf(format, id, at, model)
	}
	u.write("in", request("1", "2026-03-03T00:00:00Z", "big")+request("2", "2026-03-03T23:59:59Z", "small"))
	u.do("import in")
	cost := func(settings, want string) {
		t.Helper()
		u.write("tacho.toml", settings)
		check(t, u.report("--config", "tacho.toml", "--from", "2026-03-03", "--to", "2026-03-05").Get("cost"), want)
	}
	const prices = "[[price]]\nmodel = 'big'\ninput = 1\ncached_input = 0.5\noutput = 4\n" +
		"[[price]]\ninput = 0.1\noutput = 0.2\n"
	// A day is 1/30.44 of a month. The big model costs 1 + 1 + 4, and the other 0.3 + 0.2.
	cost("monthly_cost = 304.375\n"+prices, `{"api_cost":6.5, "own_cost":[9.99,10.01]}`)
	cost("[[upstream]]\nmonthly_cost = 608.75\n"+prices, `{"own_cost":[19.99,20.01]}`)
	if without := u.report("--from", "2026-03-03"); without.Get("cost").Exists() {
		t.Errorf("without settings there is a cost: %s", without.Get("cost"))
	}
}
