package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tacho/internal/simulation"
	"tacho/internal/simulation/scenario"
	"tacho/store/exchange"
	"tacho/store/record"
)

// sinceMonday converts a time in the reported week to one in the simulated fortnight.
func sinceMonday(from, to time.Duration) simulation.Stretch {
	return simulation.Stretch{From: scenario.JudgedFrom + from, To: scenario.JudgedFrom + to}
}

// officeChat sends 100 requests an hour from nine to six.
func officeChat(from, to time.Duration, changes ...func(*simulation.Client)) *simulation.Client {
	c := &simulation.Client{
		Name:         "chat",
		SystemPrompt: "aaaaaa",
		Stream:       true,
		MaxTokens:    32000,
		Prompt:       simulation.Length{Median: 900, Spread: 0.5},
		Say:          simulation.Length{Median: 450, Spread: 0.5},
		Schedule: simulation.Schedule{
			During:  sinceMonday(from, to),
			PerHour: 100,
			Hours:   simulation.Stretch{From: 9 * time.Hour, To: 18 * time.Hour},
		},
	}
	for _, change := range changes {
		change(c)
	}
	return c
}

// An officeScene is a fortnight on a server with 8 slots.
type officeScene struct {
	name    string
	clients []*simulation.Client
	freezes []simulation.Stretch
	speeds  []simulation.SpeedChange
	// bare keeps only what a gateway's log would have.
	bare bool
	// want is the kinds of high or medium finding, in order. Some finding says each of the words.
	want  string
	words []string
}

func officeScenes() []officeScene {
	type clients = []*simulation.Client
	capped := func(preset string, tokens int64) func(*simulation.Client) {
		return func(c *simulation.Client) {
			c.Preset = preset
			c.MaxTokens = tokens
		}
	}
	every := func(step time.Duration) func(*simulation.Client) {
		return func(c *simulation.Client) { c.Schedule.Every = step }
	}
	tight := capped("p", 400)
	wide := capped("p", 16000)
	evals := officeChat(-week+15*time.Hour, week, every(day), func(c *simulation.Client) {
		c.Name = "evals"
		c.Say.Median = 1200
		c.Schedule.Burst = 300
	})
	failing := func(c *simulation.Client) {
		c.Failures = []simulation.Failure{{During: sinceMonday(5*day, 6*day), Share: 0.3, Kind: record.OtherError}}
	}
	weekly := func(on time.Duration) *simulation.Client {
		from := on + 20*time.Hour
		c := officeChat(from, from+25*200*time.Second, every(200*time.Second))
		c.SystemPrompt = "bbbbbb"
		return c
	}
	const trials = 6*day + 21*time.Hour
	return []officeScene{
		{name: "healthy", clients: clients{officeChat(-week, week)}},
		{name: "flood", clients: clients{officeChat(-week, week), evals}, want: "saturated", words: []string{"evals"}},
		{
			name:    "slower",
			clients: clients{officeChat(-week, week)},
			speeds:  []simulation.SpeedChange{{At: scenario.JudgedFrom + 3*day, Factor: 0.7}},
			want:    "slower",
			words:   []string{"slower since some time between 2026-03-04 17:5", "and 2026-03-05 09:0"},
		},
		{
			name:    "slower until it fills",
			clients: clients{officeChat(-week, week, func(c *simulation.Client) { c.Schedule.PerHour *= 6 })},
			speeds:  []simulation.SpeedChange{{At: scenario.JudgedFrom + 3*day, Factor: 0.5}},
			want:    "saturated slower",
			words:   []string{"% slower since", "first mend the slowdown"},
		},
		{name: "busier", clients: clients{
			officeChat(-week, 3*day),
			officeChat(3*day, week, func(c *simulation.Client) { c.Schedule.PerHour *= 4 }),
		}},
		{name: "errors", clients: clients{officeChat(-week, week, failing)}, want: "failing_requests"},
		{
			name:    "frozen",
			clients: clients{officeChat(-week, week, func(c *simulation.Client) { c.Timeout = 5 * time.Minute })},
			freezes: []simulation.Stretch{sinceMonday(4*day+10*time.Hour, 4*day+11*time.Hour)},
			want:    "stalled",
		},
		{name: "raised with a straggler", clients: clients{
			officeChat(-week, 2*day, tight),
			officeChat(2*day, week, wide),
			officeChat(5*day+12*time.Hour, 6*day, tight, every(day)),
		}},
		{name: "five trials", want: "cap_too_tight", clients: clients{
			officeChat(-week, week, tight),
			officeChat(trials, trials+500*time.Second, wide, every(100*time.Second)),
		}},
		{name: "two jobs", want: "cap_too_tight", clients: clients{
			officeChat(-week, week, capped("", 400)), weekly(-day), weekly(6 * day),
		}},
		{name: "bare log", want: "cap_too_tight", bare: true, clients: clients{
			officeChat(-week, week, capped("", 400)),
		}},
	}
}

func (scene *officeScene) report(t *testing.T, seed uint64) *Report {
	server := &simulation.Server{
		Upstream:       record.DefaultUpstream,
		Model:          "m",
		Runtime:        record.VLLM,
		Window:         65536,
		Slots:          8,
		Step:           22 * time.Millisecond,
		StepPerRequest: 1500 * time.Microsecond,
		PrefillSpeed:   4000,
		Freezes:        scene.freezes,
		SpeedChanges:   scene.speeds,
		Shows:          simulation.Visibility{BatchLimit: true, Concurrency: true},
	}
	history := recordRuns(server.Serve(seed, scenario.Fortnight, scene.clients...))
	opts := Options{Span: span(0, week), Zone: time.UTC, Capability: 235}
	if !scene.bare {
		return must(Build(t.Context(), history, opts))
	}
	return must(Build(t.Context(), importBareLog(t, history.Records), opts))
}

// importBareLog writes the records as a gateway would log them, and reads that as `tacho import` does.
func importBareLog(t *testing.T, records []*record.Request) *simulation.History {
	const line = `{"id":%q,"started_at":%q,"latency_ms":%g,"model":%q,"client":%q,` +
		`"prompt_tokens":%d,"completion_tokens":%d,"max_tokens":%d,"finish_reason":%q}` + "\n"
	var log strings.Builder
	for _, r := range records {
		fmt.Fprintf(&log, line, r.ID, r.StartedAt.Format(time.RFC3339Nano), r.LatencyMS.V, r.Model, r.Client,
			r.PromptTokens.V, r.CompletionTokens.V, r.MaxTokens.V, r.FinishReason)
	}
	imported := &simulation.History{}
	imported.Uptime = []record.Uptime{{Upstream: record.DefaultUpstream, Span: span(-week, week)}}
	keep := func(r *record.Request) {
		kept := *r
		imported.Records = append(imported.Records, &kept)
	}
	reader := exchange.Reader{ParseTime: func(text string, zone *time.Location) (time.Time, error) {
		return time.ParseInLocation(time.RFC3339, text, zone)
	}}
	if err := reader.Read(strings.NewReader(log.String()), keep); err != nil {
		t.Fatal(err)
	}
	return imported
}

func TestOfficeScenes(t *testing.T) {
	for _, scene := range officeScenes() {
		t.Run(scene.name, func(t *testing.T) {
			for _, seed := range seedsOr(1) {
				r := scene.report(t, seed)
				var kinds []string
				for _, f := range seriousFindings(r) {
					kinds = append(kinds, f.Kind)
				}
				var said string
				for _, f := range r.Findings {
					said += "\n" + f.Message
				}
				slices.Sort(kinds)
				if got := strings.Join(slices.Compact(kinds), " "); got != scene.want {
					t.Errorf("seed %d: found %q, want %s:%s", seed, got, cmp.Or(scene.want, "nothing"), said)
				}
				for _, word := range scene.words {
					if !strings.Contains(said, word) {
						t.Errorf("seed %d: no finding says %q:%s", seed, word, said)
					}
				}
				if scene.want == "saturated" && strings.Contains(said, "smaller hardware") {
					t.Errorf("seed %d: the advice pulls two ways:%s", seed, said)
				}
			}
		})
	}
}
