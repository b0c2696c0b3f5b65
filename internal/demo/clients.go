package demo

import (
	"slices"
	"time"

	"tacho/internal/simulation"
	"tacho/store/record"
)

func pastClients() []*simulation.Client {
	return slices.Concat(chat(), summaries(), tagging(), agent(), drafts(), evals())
}

func around(median int64, spread float64) simulation.Length {
	return simulation.Length{Median: median, Spread: spread}
}

// workingHours has a tenth of the rate at night.
func workingHours(perHour float64, from, to time.Duration) simulation.Schedule {
	return simulation.Schedule{
		During:   simulation.Stretch{From: from, To: to},
		PerHour:  perHour,
		Hours:    simulation.Stretch{From: 8 * time.Hour, To: 19 * time.Hour},
		OffHours: 0.1,
	}
}

// regularly has so many arrivals.
func regularly(count int, from, every time.Duration) simulation.Schedule {
	during := simulation.Stretch{From: from, To: from + time.Duration(count)*every}
	return simulation.Schedule{During: during, Every: every}
}

// chat is a gateway with five people behind it. Its cap leaves no room for its longer answers.
// One request finds the server away while speculation is turned on, and its retry waits for the model.
func chat() []*simulation.Client {
	usual := simulation.Client{
		Name:         "chat-ui",
		Preset:       "general",
		SystemPrompt: "c41a07",
		Thinking:     "on",
		Users:        []string{"analyst", "engineer", "designer", "support", "intern"},
		Stream:       true,
		MaxTokens:    4000,
		Schedule:     workingHours(25, 0, length),
		Prompt:       around(900, 0.9),
		Think:        around(620, 0.7),
		Say:          around(800, 1.1),
		SharedPrefix: 400,
	}
	retried := usual
	retried.Schedule = regularly(2, speculated-5*time.Second, 6*time.Second)
	return []*simulation.Client{&usual, &retried}
}

// summaries are sent one at a time, each night.
func summaries() []*simulation.Client {
	return []*simulation.Client{{
		Name:         "summariser",
		SystemPrompt: "5b9e22",
		Thinking:     "off",
		Stream:       true,
		MaxTokens:    16000,
		Schedule:     regularly(14, 21*time.Hour, day),
		Turns:        60,
		Pause:        around(40, 0),
		Prompt:       simulation.Length{Median: 6000, Spread: 1.1, Max: window / 2},
		Say:          around(1320, 0.15),
		SharedPrefix: 400,
	}}
}

// tagging has its cap raised 160-fold, which changes nothing. One morning its key has expired.
func tagging() []*simulation.Client {
	before := simulation.Client{
		Name:         "tagger",
		Preset:       "tags",
		SystemPrompt: "e07c5d",
		Thinking:     "off",
		Stream:       true,
		MaxTokens:    200,
		Schedule:     workingHours(9.3, 0, raised),
		Prompt:       around(350, 0.8),
		Say:          around(23, 0.2),
		SharedPrefix: 400,
	}
	after := before
	after.MaxTokens = 32000
	after.Schedule = workingHours(9.3, raised, length)
	morning := simulation.Stretch{From: 12*day + 8*time.Hour, To: 12*day + 12*time.Hour}
	after.Failures = []simulation.Failure{{During: morning, Share: 1, Kind: record.AuthFailed}}
	return []*simulation.Client{&before, &after}
}

// agent has no cap, and a counter in its system prompt.
func agent() []*simulation.Client {
	return []*simulation.Client{{
		Name:         "code-agent",
		SystemPrompt: "9d3f10",
		Thinking:     "on",
		Stream:       true,
		Schedule:     workingHours(0.8, 0, length),
		Turns:        10,
		Pause:        around(20_000, 0.8),
		Growth:       around(600, 0.6),
		Prompt:       around(2100, 0.7),
		Think:        around(420, 0.5),
		Say:          around(300, 0.5),
		SharedPrefix: 400,

		ChangesSystemPrompt: true,
	}}
}

// drafts tests a new prompt with thinking on, and ships it with thinking off.
func drafts() []*simulation.Client {
	before := simulation.Client{
		Name:         "mailer",
		Preset:       "drafts",
		SystemPrompt: "71aa4e",
		Thinking:     "off",
		Stream:       true,
		MaxTokens:    8000,
		Schedule:     workingHours(2.9, 0, shipped),
		Prompt:       around(700, 0.3),
		Say:          around(300, 0.3),
		SharedPrefix: 400,
	}
	after := before
	after.SystemPrompt = "b82c96"
	after.Schedule = workingHours(2.9, shipped, length)
	trial := after
	trial.Purpose = record.PurposeTest
	trial.Thinking = "on"
	trial.Think = around(420, 0.3)
	trial.Schedule = regularly(12, shipped-8*time.Hour, 3*time.Minute)
	return []*simulation.Client{&before, &after, &trial}
}

// evals sends its whole batch at once each afternoon, and everyone else queues behind it.
func evals() []*simulation.Client {
	daily := regularly(14, 14*time.Hour, day)
	daily.Burst = 150
	return []*simulation.Client{{
		Name:         "evals",
		SystemPrompt: "0fd4b1",
		Thinking:     "off",
		Stream:       true,
		MaxTokens:    16000,
		Schedule:     daily,
		Prompt:       around(1000, 0.4),
		Say:          around(1200, 0.4),
		SharedPrefix: 400,
	}}
}
