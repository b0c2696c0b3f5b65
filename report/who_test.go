package report

import (
	"fmt"
	"testing"
	"time"

	"tacho/store/record"
)

// twoClients has 30 requests through a gateway, 20 of them Ada's, and 10 of a batch that run two at once.
func twoClients(s *scene) {
	s.up(0, week)
	s.add(30, 0, time.Hour, func(i int, r *record.Request) {
		r.Client = "gateway"
		r.User = []string{"ada", "ada", "grace"}[i%3]
		r.CachedTokens = n(50)
	})
	s.add(10, 2*day, 0, every(func(r *record.Request) {
		r.Client = "batch"
		r.CachedTokens = n(0)
		r.MeanConcurrency = record.Some(2.0)
	}))
}

func TestWhoUsesIt(t *testing.T) {
	db := newDB(t, twoClients)
	check(t, build(t, db), `{
		"clients.#.name": ["gateway","batch"],
		"clients.#.server_time_share": [0.857,0.143],
		"users.#.name": ["ada","grace"],
		"users.0.requests": 20,
		"users.0.prompt_tokens": 2000,
		"users.0.completion_tokens": 4000,
		"users.0.server_time_share": 0.571
	}`)
	check(t, build(t, db, func(o *Options) { o.User = "GRA" }), `{
		"filter.user": "grace",
		"totals.requests": 10,
		"latency.total.n": 10,
		"clients.#.server_time_share": [0.286],
		"users.#.name": ["grace"]
	}`)
	check(t, build(t, db, func(o *Options) { o.Client = "batch" }), `{"users": []}`)
}

func TestVeryManyUsersAreJoined(t *testing.T) {
	const people = 9000
	db := newDB(t, func(s *scene) {
		s.add(people, 0, time.Second, func(i int, r *record.Request) { r.User = fmt.Sprint("p", i) })
		s.add(100, 0, time.Minute, every(func(r *record.Request) { r.User = "heavy" }))
	})
	r := build(t, db)
	check(t, r, `{"users.#": 500, "users.0.name": "heavy", "users.0.requests": 100, "users.499.name": "(others)"}`)
	var requests int64
	for _, u := range r.Users {
		requests += u.Requests
	}
	if requests != people+100 {
		t.Errorf("the users have %d requests", requests)
	}
	check(t, build(t, db, func(o *Options) { o.User = "p8999" }), `{"totals.requests": 1, "users.0.name": "p8999"}`)
}

func TestCost(t *testing.T) {
	db := newDB(t, twoClients)
	if r := build(t, db); r.Cost != nil {
		t.Errorf("without settings there is a cost: %+v", r.Cost)
	}
	priced := func(o *Options) {
		o.Prices = map[string]Price{"m": {Input: 1000, CachedInput: record.Some(100.0), Output: 2000}}
		o.MonthlyCost = 365.25 / 12 * 10
	}
	// 2,500 tokens read, 1,500 cached and 8,000 generated, against a week at 10 a day.
	check(t, build(t, db, priced), `{
		"cost.api_cost": 18.6,
		"cost.api_cost_is_upper_bound": false,
		"cost.own_cost": 70,
		"cost.own_per_million_tokens": 5830,
		"cost.break_even_scale": 3.75,
		"cost.break_even_tokens_per_month": 196000
	}`)
	check(t, build(t, db, priced, func(o *Options) { o.Client = "batch" }), `{"cost.api_cost": 5, "cost.own_cost": 10}`)
	check(t, build(t, db, priced, func(o *Options) { o.Prices = map[string]Price{"other": {Input: 1}} }),
		`{"cost.api_cost": null, "cost.break_even_scale": null, "cost.own_cost": 70}`)
	check(t, build(t, db, priced, func(o *Options) { o.MonthlyCost = 0 }),
		`{"cost.api_cost": 18.6, "cost.own_cost": null, "cost.break_even_scale": null}`)
	check(t, build(t, newDB(t, hourly(10)), priced), `{"cost.api_cost_is_upper_bound": true}`)
}

func TestASendersFiguresAreThoseOfAReportFilteredByIt(t *testing.T) {
	db := rolledUp(t, func(s *scene) {
		twoClients(s)
		s.add(500, 4*day, time.Second, every(func(r *record.Request) { r.User = "ada" }))
		s.add(40, 3*day, time.Minute, func(i int, r *record.Request) {
			r.User = []string{"ada", "grace"}[i%2]
			r.LatencyMS = record.Some(float64(1000 * (i + 1)))
			r.TTFTMS = record.Some(float64(10 * (i + 1)))
			if i > 36 {
				r.Outcome = record.ClientLeft
			}
		})
	})
	priced := func(o *Options) {
		o.Prices = map[string]Price{"m": {Input: 1000, Output: 2000}}
		o.MonthlyCost = 300
	}
	same := func(who Sender, own *Report) {
		t.Helper()
		got := fmt.Sprint(who.LatencyP95MS, who.FirstTokenP95MS, who.Abandoned, who.OwnCost)
		want := fmt.Sprint(own.Latency.Total.P95, own.Latency.FirstToken.P95, own.Totals.ClientLeft, own.Cost.Own)
		if got != want || !who.OwnCost.Known {
			t.Errorf("%s: got %s, want %s", who.Name, got, want)
		}
	}
	r := build(t, db, priced)
	check(t, r, `{"clients.#": 3, "users.#.abandoned": [1,2], "users.0.api_cost": null, "users.0.broken_turns": null}`)
	for _, who := range r.Clients {
		own := build(t, db, priced, func(o *Options) { o.Client = who.Name })
		same(who, own)
		if who.APICost != own.Cost.API {
			t.Errorf("%s at an API: got %v, want %v", who.Name, who.APICost, own.Cost.API)
		}
	}
	for _, who := range r.Users {
		same(who, build(t, db, priced, func(o *Options) { o.User = who.Name }))
	}
	if all := Together(r.Clients); all.OwnCost != r.Cost.Own || all.APICost != r.Cost.API {
		t.Errorf("together they cost %v and %v", all.OwnCost, all.APICost)
	}
}
