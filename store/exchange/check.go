package exchange

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tacho/store/record"
)

// check finds what no single value shows, and settles the spelling of words.
func check(r *record.Request) error {
	words := []*string{
		&r.Purpose,
		&r.Thinking,
		(*string)(&r.API),
		(*string)(&r.Outcome),
		(*string)(&r.CapState),
		(*string)(&r.CompletionSource),
		(*string)(&r.ReasoningSource),
		(*string)(&r.TruncatedBy),
		(*string)(&r.Runtime),
		(*string)(&r.ErrorKind),
		(*string)(&r.PrefixBreak),
	}
	for _, word := range words {
		*word = strings.ToLower(strings.TrimSpace(*word))
	}
	switch {
	case r.StartedAt.IsZero():
		return errors.New("started_at is missing or null; every request needs its time")
	case r.StartedAt.Before(record.AllTime().From) || r.StartedAt.After(record.AllTime().To):
		return errors.New("it starts outside the years 1970 to 2200; check the unit of its times")
	case !r.LatencyMS.Known:
		return errors.New("latency_ms is missing or null; give it, or for a trace without timings add " +
			"--column latency_ms=")
	case r.LatencyMS.V < 0 && !r.Untimed():
		return errors.New("it ends before it starts; check which column is which, and their time zones")
	case r.LatencyMS.V > record.Millis(record.MaxLatency).V:
		return errors.New("latency_ms is over 30 days; check that it is in milliseconds")
	case r.CompletionTokens.Known && r.ReasoningTokens.V > r.CompletionTokens.V:
		return errors.New("reasoning_tokens is above completion_tokens, which includes them; " +
			"correct one, or make it null")
	}
	return checkPrefix(r)
}

func checkPrefix(r *record.Request) error {
	parts := []record.PromptPart{"", record.InTools, record.InSystem, record.InHistory}
	switch {
	case r.Turn.Is(0):
		return errors.New("turn is 0, but turns count from 1; add 1 to each, or make it null")
	case r.RepeatedShare.V > 1:
		return fmt.Errorf("repeated_share is %v; give a share from 0 to 1, not a percentage", r.RepeatedShare.V)
	case !slices.Contains(parts, r.PrefixBreak):
		return fmt.Errorf("prefix_break is %q; give tools, system or history, or null if the prompt only grew",
			r.PrefixBreak)
	}
	return nil
}
