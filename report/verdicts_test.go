package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/internal/simulation"
	"tacho/internal/simulation/scenario"
	"tacho/store/record"
)

// A verdictTally counts the comparisons of an unchanged server.
type verdictTally struct{ all, same, wrong, intervals, held int }

func (tally *verdictTally) add(c Comparison) (wrong bool) {
	tally.all++
	if c.Change.Known {
		tally.intervals++
	}
	if c.Change.Known && c.Low.V <= 0 && c.High.V >= 0 {
		tally.held++
	}
	if c.Verdict == Same {
		tally.same++
	}
	wrong = c.Verdict == Better || c.Verdict == Worse
	if wrong {
		tally.wrong++
	}
	return wrong
}

func TestAnUnchangedServerGetsNoVerdict(t *testing.T) {
	turns := []scenario.Turn{scenario.NoTurn, scenario.MoreLoad, scenario.OtherPrompts, scenario.OtherClients}
	for i, turn := range turns {
		t.Run(string(turn), func(t *testing.T) {
			tallies := map[string]*verdictTally{"decode_tok_s": {}, "prefill_tok_s": {}}
			for _, seed := range seedsOr(1) {
				s := scenario.Unchanged(seed+uint64(i)<<32, turn)
				split := Split{At: at(s.Moment - scenario.JudgedFrom)}
				r := must(BuildCompare(t.Context(), recordRuns(s.Runs...), Options{Span: span(0, week)}, split))
				for _, c := range r.Comparisons {
					if tally := tallies[c.Metric]; tally != nil && (tally.add(c) || c.Low.V > 0 || c.High.V < 0) {
						t.Logf("seed %d: %s: %s", seed, describeComparison(c), describeScenario(s, nil))
					}
				}
			}
			for metric, tally := range tallies {
				t.Logf("%s: %+v", metric, *tally)
				if tally.all == 0 || tally.wrong*20 > tally.all {
					t.Errorf("%s: %d false verdicts in %d", metric, tally.wrong, tally.all)
				}
			}
		})
	}
}

func describeComparison(c Comparison) string {
	return fmt.Sprintf("%s %s, %g to %g, %g (%g to %g)",
		c.Metric, c.Verdict, c.Before.V, c.After.V, c.Change.V, c.Low.V, c.High.V)
}

// upgraded records a scenario, with a new version of the server that is seen a minute after its moment.
func upgraded(s *scenario.Scenario) *simulation.History {
	history := recordRuns(s.Runs...)
	for when, version := range map[time.Duration]string{0: "1.0", s.Moment + time.Minute: "1.1"} {
		traits := record.Traits{record.TraitVersion: version}
		seen := at(when - scenario.JudgedFrom)
		history.Traits = append(history.Traits, traits.List(seen, record.DefaultUpstream, "", record.Probed)...)
	}
	slices.SortStableFunc(history.Traits, func(a, b record.Trait) int { return a.At.Compare(b.At) })
	return history
}

func judgeHistory(t *testing.T, history *simulation.History) []Finding {
	opts := Options{Span: span(0, week), Zone: time.UTC}
	return seriousFindings(must(Build(t.Context(), history, opts)))
}

// misdated allows an hour, or else a few requests.
func misdated(s *scenario.Scenario, f Finding) bool {
	since := time.Unix(int64(f.Evidence["since_unix"].V), 0).Sub(at(-scenario.JudgedFrom))
	between := simulation.Stretch{From: min(since, s.Moment), To: max(since, s.Moment)}
	var answers int
	for _, r := range s.Runs[0].Replies {
		if between.Contains(r.Arrived) && r.Tokens >= 10 {
			answers++
		}
	}
	return between.To-between.From > time.Hour && answers > 20
}

// rightInMost fails if over 5% of the seeds' scenarios are misjudged.
func rightInMost(t *testing.T, fault scenario.Fault, salt uint64, judge func(*scenario.Scenario) (string, []Finding)) {
	seeds := seedsOr(1)
	var wrong int
	for _, seed := range seeds {
		s := fault.Plant(seed + salt<<32)
		if why, found := judge(s); why != "" {
			wrong++
			t.Logf("seed %d: %s: %s", seed, why, describeScenario(s, found))
		}
	}
	t.Logf("right in %d of %d", len(seeds)-wrong, len(seeds))
	if wrong*20 > len(seeds) {
		t.Error("that is under 95%")
	}
}

func TestAPlantedSlowdownIsFoundWithItsMomentAndCause(t *testing.T) {
	rightInMost(t, scenario.Slowdown(), 20, func(s *scenario.Scenario) (string, []Finding) {
		found := judgeHistory(t, upgraded(s))
		why := misjudged(s, "slower", found)
		switch {
		case why != "":
		case misdated(s, found[0]):
			why = "misdated"
		case !strings.Contains(found[0].Message, "from 1.0 to 1.1"):
			why = "does not name the upgrade"
		}
		return why, found
	})
}

func TestAPlantedSlowReplicaIsFound(t *testing.T) {
	rightInMost(t, scenario.SlowReplica(), 21, func(s *scenario.Scenario) (string, []Finding) {
		found := judgeHistory(t, recordRuns(s.Runs...))
		return misjudged(s, "slower", found), found
	})
}

func TestAServerThatIsNoSlowerIsNotCalledSo(t *testing.T) {
	judge := func(s *scenario.Scenario) (string, []Finding) {
		found := judgeHistory(t, recordRuns(s.Runs...))
		if slices.ContainsFunc(found, func(f Finding) bool { return f.Kind == "slower" }) {
			return "called slower", found
		}
		return "", found
	}
	t.Run("a slowdown that passed", func(t *testing.T) { rightInMost(t, scenario.PassedSlowdown(), 22, judge) })
	t.Run("a speed-up", func(t *testing.T) { rightInMost(t, scenario.SpeedUp(), 23, judge) })
	for i, turn := range []scenario.Turn{scenario.MoreLoad, scenario.OtherClients} {
		t.Run(string(turn), func(t *testing.T) {
			for _, seed := range seedsOr(1) {
				s := scenario.Unchanged(seed+uint64(24+i)<<32, turn)
				if why, found := judge(s); why != "" {
					t.Errorf("seed %d: %s", seed, describeScenario(s, found))
				}
			}
		})
	}
}
