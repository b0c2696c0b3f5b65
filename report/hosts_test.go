package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/store"
	"tacho/store/record"
)

// A namedHost is a file as a central store would describe it.
type namedHost struct {
	*store.DB
	name string
}

func (h namedHost) Host(ctx context.Context) (store.Host, error) {
	about, err := h.DB.Host(ctx)
	about.Name = h.name
	return about, err
}

func buildFleet(t *testing.T, opts Options, hosts ...store.Member) *Report {
	opts.Zone = time.UTC
	return must(Build(t.Context(), must(store.NewSet(t.Context(), hosts...)), opts))
}

func TestASilentHostIsNotIdle(t *testing.T) {
	t.Parallel()
	// Each works at a fifth of its capability for as long as it is heard from.
	host := func(name string, from, to time.Duration, requests bool) store.Member {
		return namedHost{name: name, DB: newDB(t, func(s *scene) {
			s.up(from, to)
			if requests {
				s.add(int((to-from)/(10*time.Minute)), from, 10*time.Minute, func(_ int, r *record.Request) {
					r.ID += name
					r.CompletionTokens = n(1200)
				})
			}
		})}
	}
	hosts := []store.Member{
		host("busy", 0, week+time.Hour, true),
		host("died", 0, 2*day, true),
		host("gone", -3*day, -2*day, true),
		host("idle", 0, week-time.Minute, false),
	}
	r := buildFleet(t, Options{Span: span(0, week), Capability: 10}, hosts...)
	check(t, r, `{"hosts.#.name":["busy","died","gone","idle"],"hosts.#.silent":[false,true,true,false],
		"hosts.#.requests":[1008,288,null,0],"hosts.1.upstreams":["default@died"],"hosts.1.latency.total.p50_ms":10000,
		"hosts.0.last_heard":"2026-03-09T00:00:00Z","hosts.1.last_heard":"2026-03-04T00:00:00Z",
		"utilization.#.upstream":["default@busy","default@died","default@idle"],"utilization.#.real":[0.2,0.2,0],
		"findings.#(kind==\"low_utilization\")#.upstream":["default@idle"]}`)
	var said []string
	for _, gap := range r.NotMeasured {
		if gap.Kind == "silent_host" || gap.Kind == "downtime" {
			said = append(said, gap.Message)
		}
	}
	if len(said) != 2 || !strings.Contains(said[0], "died (since 2026-03-04 00:00) and gone (since 2026-02-28 00:00)") ||
		!strings.Contains(said[1], "on default@idle") {
		t.Errorf("not measured: %q", said)
	}

	priced := Options{Span: span(0, week), MonthlyCost: 900, Prices: map[string]Price{"": {Input: 1, Output: 1}}}
	check(t, buildFleet(t, priced, hosts...), `{"cost.own_cost":null,"cost.tokens_per_month":null}`)
	priced.Upstreams = map[string]UpstreamOptions{"default": {MonthlyCost: 365.25 / 12}}
	check(t, buildFleet(t, priced, hosts[:3]...), `{"cost.own_cost":9,"cost.break_even_scale":null}`)

	check(t, buildFleet(t, Options{Span: span(0, day)}, hosts...), `{"hosts.#.silent":[false,false,true,false]}`)
	check(t, buildFleet(t, Options{Span: span(0, week), Upstream: "died"}, hosts...), `{"hosts.#.name":["died"]}`)
	if alone := buildFleet(t, Options{Span: span(0, week)}, hosts[0]); alone.Hosts != nil {
		t.Errorf("one host alone is listed: %v", alone.Hosts)
	}
}

func TestEachHostOfALargeFleetHasItsOwnFigures(t *testing.T) {
	t.Parallel()
	opts := Options{Span: span(0, day), Capability: 100}
	var hosts []store.Member
	for i := range 30 {
		hosts = append(hosts, namedHost{name: fmt.Sprintf("h%02d", i), DB: newDB(t, func(s *scene) {
			s.up(-day, day)
			s.add(20+2*i, -20*time.Minute, 3*time.Minute, func(_ int, r *record.Request) { r.ID += fmt.Sprint("-", i) })
		})})
	}
	fleet := buildFleet(t, opts, hosts...)
	for _, i := range []int{0, 17, 29} {
		alone := buildFleet(t, opts, hosts[i])
		got, want := fleet.Utilization[i], alone.Utilization[0]
		if got.Real != want.Real || got.Busy != want.Busy || *got.BusiestHour != *want.BusiestHour ||
			!slices.Equal(got.Timeline.P95MS, want.Timeline.P95MS) ||
			fleet.Previous.Utilization[i].Real != alone.Previous.Utilization[0].Real {
			t.Errorf("host %d in the fleet: %+v\nalone: %+v", i, got, want)
		}
	}
	slices.Reverse(hosts)
	sameReport(t, buildFleet(t, opts, hosts...), fleet)
}
