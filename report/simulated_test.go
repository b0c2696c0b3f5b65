package report

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/internal/simulation"
	"tacho/internal/simulation/scenario"
	"tacho/store/record"
)

var (
	scenarioSeeds = flag.Uint64("seeds", 0, "how many fortnights of each kind to simulate (default a few)")
	firstSeed     = flag.Uint64("first-seed", 1, "the seed of the first simulated fortnight")
)

// seedsOr returns the seeds that the flags ask for, or else so many.
func seedsOr(few uint64) (seeds []uint64) {
	if *scenarioSeeds > 0 {
		few = *scenarioSeeds
	}
	for i := range few {
		seeds = append(seeds, *firstSeed+i)
	}
	return seeds
}

// recordRuns dates a simulated fortnight so that its second week is the one that the tests report on.
func recordRuns(runs ...*simulation.Run) *simulation.History {
	return simulation.Record(at(-scenario.JudgedFrom), runs...)
}

// seriousFindings are the high and medium ones.
func seriousFindings(r *Report) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity == Low })
}

func judgeScenario(t *testing.T, s *scenario.Scenario) []Finding {
	opts := Options{Span: span(0, week), Zone: time.UTC}
	return seriousFindings(must(Build(t.Context(), recordRuns(s.Runs...), opts)))
}

func describeScenario(s *scenario.Scenario, found []Finding) string {
	server := s.Servers[0]
	text := fmt.Sprintf("%s, %d slots, step %v, prefill %.0f tok/s, %d clients, %d requests, shows %+v; %s",
		server.Runtime, server.Slots, server.Step.Round(time.Millisecond), server.PrefillSpeed,
		len(s.Clients), len(s.Runs[0].Replies), server.Shows, s.Form)
	for _, f := range found {
		text += fmt.Sprintf("\n\t%s %s: %s", f.Severity, f.Kind, f.Message)
	}
	return text
}

func TestHealthyFortnightsRaiseNothing(t *testing.T) {
	for _, seed := range seedsOr(4) {
		s := scenario.Healthy(seed)
		if found := judgeScenario(t, s); len(found) > 0 {
			t.Errorf("seed %d: %s", seed, describeScenario(s, found))
		}
	}
}

// Wider runs of the tests around this one once misjudged these.
func TestFortnightsThatWereMisjudged(t *testing.T) {
	flood := scenario.Flood(scenario.ByFirstTokens)
	for _, c := range []struct {
		name, kind string
		scenario   *scenario.Scenario
	}{
		{name: "a short restart", scenario: scenario.Healthy(41)},
		{name: "a lone reading as a batch starts", scenario: scenario.Healthy(172)},
		{name: "a freeze among embeddings", kind: "stalled", scenario: scenario.Freeze().Plant(6<<32 + 20)},
		{name: "a short prompt behind a long one", kind: "stalled", scenario: scenario.Freeze().Plant(6<<32 + 30)},
		{name: "a freeze among short timeouts", kind: "stalled", scenario: scenario.Freeze().Plant(6<<32 + 159)},
		{name: "a flood's first wave", kind: "saturated", scenario: flood.Plant(2<<32 + 194)},
		{name: "an agent's cache misses on a CPU", kind: "saturated", scenario: flood.Plant(2<<32 + 45)},
	} {
		found := judgeScenario(t, c.scenario)
		if c.kind == "" && len(found) > 0 || c.kind != "" && misjudged(c.scenario, c.kind, found) != "" {
			t.Errorf("%s: %s", c.name, describeScenario(c.scenario, found))
		}
	}
}

// misjudged says what is wrong with the findings about a planted fault, if anything.
func misjudged(s *scenario.Scenario, kind string, found []Finding) string {
	if !slices.ContainsFunc(found, func(f Finding) bool { return f.Kind == kind }) {
		return "missed"
	}
	named := len(s.Culprits) == 0
	for _, f := range found {
		if f.Kind != kind {
			return "also " + f.Kind
		}
		for _, culprit := range s.Culprits {
			named = named || strings.Contains(f.Message, culprit)
		}
	}
	if !named {
		return fmt.Sprint("names none of ", s.Culprits)
	}
	return ""
}

func TestPlantedFaultsAreFound(t *testing.T) {
	always := func(f scenario.Fault) func(record.ErrorKind) scenario.Fault {
		return func(record.ErrorKind) scenario.Fault { return f }
	}
	lasting := func(d time.Duration) func(record.ErrorKind) scenario.Fault {
		return func(kind record.ErrorKind) scenario.Fault { return scenario.Failures(kind, d) }
	}
	errorKinds := scenario.ErrorKinds()
	for i, c := range []struct {
		name, kind string
		fault      func(record.ErrorKind) scenario.Fault
	}{
		{name: "flood with samples", kind: "saturated", fault: always(scenario.Flood(scenario.BySamples))},
		{name: "flood with a batch limit", kind: "saturated", fault: always(scenario.Flood(scenario.ByBatchLimit))},
		{name: "flood with neither", kind: "saturated", fault: always(scenario.Flood(scenario.ByFirstTokens))},
		{name: "failures for a day", kind: "failing_requests", fault: lasting(day)},
		{name: "failures for an hour", kind: "failing_requests", fault: lasting(time.Hour)},
		{name: "failures of a small client", kind: "failing_requests", fault: scenario.SmallClientFails},
		{name: "freeze", kind: "stalled", fault: always(scenario.Freeze())},
		{name: "cold starts", kind: "cold_starts", fault: always(scenario.ColdStarts())},
		{name: "tight cap", kind: "cap_too_tight", fault: always(scenario.TightCap())},
	} {
		t.Run(c.name, func(t *testing.T) {
			seeds := seedsOr(1)
			var wrong int
			for _, seed := range seeds {
				// Each fault gets fortnights of its own, and the kinds of error take turns.
				errorKind := errorKinds[(int(seed)+2*i)%len(errorKinds)]
				s := c.fault(errorKind).Plant(seed + uint64(i)<<32)
				found := judgeScenario(t, s)
				if why := misjudged(s, c.kind, found); why != "" {
					wrong++
					t.Logf("seed %d: %s: %s", seed, why, describeScenario(s, found))
				}
			}
			t.Logf("right in %d of %d", len(seeds)-wrong, len(seeds))
			if wrong*20 > len(seeds) {
				t.Error("that is under 95%")
			}
		})
	}
}
