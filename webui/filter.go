package webui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store/record"
)

// A tab is a selection that the list offers.
type tab struct {
	Key   record.Selection
	Label string
}

// tabs are the common selections, and the one that is shown if a finding has led to another.
func tabs(shown record.Selection) (list []tab) {
	common := []record.Selection{
		"", record.ShowCompleted, record.ShowCut, record.ShowNoAnswer, record.ShowContext, record.ShowDeliberate,
		record.ShowLeft, record.ShowFailed, record.ShowShutdown, record.ShowThought,
	}
	if !slices.Contains(common, shown) {
		common = append(common, shown)
	}
	for _, key := range common {
		list = append(list, tab{Key: key, Label: selectionLabel(key)})
	}
	return list
}

func selectionLabel(s record.Selection) string {
	return map[record.Selection]string{
		"":                          "All",
		record.ShowCompleted:        "Completed",
		record.ShowDeliberate:       "Cut on purpose",
		record.ShowShutdown:         "Ended by shutdown",
		record.ShowConversing:       "In a conversation",
		record.ShowCut:              "Cut",
		record.ShowCutByCap:         "Cut by the cap",
		record.ShowCutAlone:         "Cut, with one choice",
		record.ShowNoAnswer:         "Cut, no answer",
		record.ShowCutWhileThinking: "Cut while thinking",
		record.ShowContext:          "Cut by the window",
		record.ShowAnswers:          "Whole or cut answers",
		record.ShowUncapped:         "Answers with no cap",
		record.ShowPastCap:          "Longer than the cap",
		record.ShowTrimmed:          "Prompt trimmed",
		record.ShowThought:          "Thought",
		record.ShowLeft:             "Client left",
		record.ShowWasted:           "Client left during generation",
		record.ShowFailed:           "Failed or rejected",
		record.ShowTaken:            "Taken by the server",
		record.ShowHeld:             "Not seen to start at once",
		record.ShowLoaded:           "Waited for the model to load",
		record.ShowPrefixBroken:     "Changed what was sent before",
		record.ShowRepeats:          "Mostly repeated an earlier prompt",
		record.ShowCacheMissed:      "Repeated, but read again",
	}[s]
}

// A chip says one condition of a filter in words. Key is the parameter that sets it.
type chip struct{ Key, Text string }

type chips []chip

func (c *chips) add(holds bool, key, text string) {
	if holds {
		*c = append(*c, chip{Key: key, Text: text})
	}
}

func nameChips(f report.Filter) (c chips) {
	c.add(f.Client != "", "client", "client: "+f.Client)
	c.add(f.User != "", "user", "user: "+f.User)
	c.add(f.Model != "", "model", "model: "+f.Model)
	c.add(f.Upstream != "", "upstream", "upstream: "+f.Upstream)
	c.add(f.Conversation != "", "conversation", "conversation: "+f.Conversation)
	return c
}

func (q *listQuery) chips() chips {
	asked := &q.query
	c := nameChips(report.Filter{
		Client:       asked.Client,
		User:         asked.User,
		Model:        asked.Model,
		Upstream:     asked.Upstream,
		Conversation: asked.Conversation,
	})
	if asked.Host != nil {
		c.add(true, "host", "host: "+asked.Host.Name)
	}
	if q.preset != nil {
		c.add(true, "preset", "preset: "+q.preset.Label)
	}
	c.add(asked.Show != "", "show", strings.ToLower(selectionLabel(asked.Show)))
	c.add(asked.Error != "", "error_kind", "error: "+string(asked.Error))
	if asked.During != nil {
		c.add(true, "during", "arrived during "+unit.Of(int64(len(*asked.During)), "incident"))
	}
	c.add(asked.Production, "purpose", "without test traffic")
	c.add(asked.MinTokens > 0, "min_tokens", "at least "+unit.Count(asked.MinTokens)+" output tokens")
	c.add(asked.Window > 0, "window", "assuming a context window of "+unit.Count(asked.Window))
	if used := asked.Combination; used != nil {
		c.add(true, "combination", fmt.Sprintf("model %s with system prompt %s and thinking %s",
			cmp.Or(used.Model, "unknown"), cmp.Or(used.SystemPrompt, "none"), cmp.Or(used.Thinking, "not set")))
	}
	return c
}

// unmatched says which names no request goes by, and which there are. r may be nil.
func unmatched(r *report.Report) (messages []string) {
	if r == nil {
		return nil
	}
	for _, gap := range r.NotMeasured {
		if gap.Kind == "filter" {
			messages = append(messages, gap.Message)
		}
	}
	return messages
}
