package report

import (
	"tacho/report/internal/summary"
	"tacho/store/record"
)

// A Sender is a client or a person, with what their requests took.
type Sender struct {
	Name             string            `json:"name"`
	Requests         int64             `json:"requests"`
	PromptTokens     record.Opt[int64] `json:"prompt_tokens"`
	CompletionTokens record.Opt[int64] `json:"completion_tokens"`
	// ServerTimeShare is of the time in which the servers worked, for anyone. Each moment is
	// divided among the requests then in flight.
	ServerTimeShare Figure `json:"server_time_share"`
	// Failed were rejected or failed, and Cut are cut answers.
	Failed int64 `json:"failed"`
	Cut    int64 `json:"cut"`
}

// maxSenders is how many are listed. The last then stands for the rest, as [record.Others].
const maxSenders = 500

func newSenders(ranked []*summary.Sender, serverTime int64) []Sender {
	if len(ranked) > maxSenders {
		rest := &summary.Sender{Name: record.Others}
		for _, sender := range ranked[maxSenders-1:] {
			rest.Merge(&sender.Usage)
		}
		ranked = append(ranked[:maxSenders-1], rest)
	}
	return listOf(ranked, func(sender *summary.Sender) Sender {
		return Sender{
			Name:             sender.Name,
			Requests:         sender.Requests,
			PromptTokens:     sender.Prompt,
			CompletionTokens: sender.Completion,
			ServerTimeShare:  share(sender.OwnTime, serverTime),
			Failed:           sender.Failed,
			Cut:              sender.Cut,
		}
	})
}
