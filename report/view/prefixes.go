package view

import (
	"fmt"
	"net/url"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// Prefixes sets what a cache could have served of each client's prompts beside what it did.
// A figure about conversations selects by that key with no value, which stands for any.
func Prefixes(r *report.Report) Section {
	s := Section{Title: "Conversations and the prefix cache"}
	if len(r.Prefixes) == 0 {
		return s
	}
	t := &Table{
		Head: []string{
			"Client", "Repeated", "Cached", "Conversations", "Turns", "Broken", "Growth", "Longest", "Of window",
		},
		Names: 1,
	}
	for _, use := range r.Prefixes {
		row := t.row(use.Client+r.On(use.Upstream), unit.Percent(use.RepeatedShare), unit.Percent(use.CachedShare),
			unit.Count(use.Conversations), unit.Tokens(use.MedianTurns), unit.Count(use.BrokenTurns),
			unit.Tokens(use.GrowthTokens), unit.Tokens(use.LongestPrompt), unit.Percent(use.WindowShare))
		if use.Client == record.Others {
			continue
		}
		with := func(pairs ...string) url.Values {
			return requestsWith(append(pairs, "client", use.Client, "upstream", use.Upstream)...)
		}
		for i, requests := range []url.Values{
			with(),
			with("show", string(record.ShowRepeats)),
			with("show", string(record.ShowRepeats)),
			with("conversation", ""),
			with("conversation", ""),
			with("show", string(record.ShowPrefixBroken)),
			with("conversation", ""),
			with("sort", "prompt_tokens"),
			with("sort", "prompt_tokens"),
		} {
			if i == 0 || row[i].Text != unit.Unknown && row[i].Text != "0" {
				row[i].Requests = requests
			}
		}
	}
	s.table(t, maxRows)
	s.text("Repeated is the share of the prompts that a cache could have served, and Cached what the replies say " +
		"it did. Turns and Growth, in tokens a turn, are medians. A broken turn changed what had been sent before.")
	return s
}

// conversationOf is a request's place among others.
func conversationOf(r *record.Request) Section {
	var facts []Fact
	if r.Conversation != "" {
		facts = append(facts, Fact{
			Label:    "Conversation",
			Value:    r.Conversation,
			Detail:   when(r.Turn.Known, "turn "+unit.Tokens(r.Turn)),
			Requests: requestsWith("conversation", r.Conversation, "order", "asc"),
		})
	}
	if r.RepeatedShare.Known {
		facts = append(facts, Fact{
			Label:  "Repeated",
			Value:  unit.Percent(record.Some(unit.Round(r.RepeatedShare.V, 3))),
			Detail: "of the prompt equals the start of a recent one, so a cache could have served it",
		})
	}
	if r.PrefixBreak != "" {
		facts = append(facts, Fact{
			Label:  "Prefix break",
			Value:  string(r.PrefixBreak),
			Detail: join(" ", "it first differs from the turn before", breakPlace(r)),
		})
	}
	s := Section{Title: "Its conversation"}
	s.facts(facts)
	return s
}

func breakPlace(r *record.Request) string {
	at := r.PrefixBreakAt
	switch {
	case !at.Known:
		return ""
	case r.PrefixBreak == record.InSystem:
		return fmt.Sprintf("about %s bytes into the system prompt", unit.Count(at.V))
	case r.PrefixBreak == record.InTools:
		return "at tool " + unit.Count(at.V+1)
	}
	return "at message " + unit.Count(at.V+1)
}
