package report

import (
	"tacho/report/internal/summary"
	"tacho/store/record"
	"tacho/store/rollup"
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

	usage      rollup.Usage
	serverTime int64
}

// maxSenders is how many are listed. The last then stands for the rest.
const maxSenders = 500

func newSenders(ranked []*summary.Sender, serverTime int64) []Sender {
	senders := listOf(ranked, func(s *summary.Sender) Sender { return newSender(s.Name, s.Usage, serverTime) })
	if len(senders) <= maxSenders {
		return senders
	}
	return append(senders[:maxSenders-1:maxSenders-1], Together(senders[maxSenders-1:]))
}

func newSender(name string, usage rollup.Usage, serverTime int64) Sender {
	return Sender{
		Name:             name,
		Requests:         usage.Requests,
		PromptTokens:     usage.Prompt,
		CompletionTokens: usage.Completion,
		ServerTimeShare:  share(usage.OwnTime, serverTime),
		Failed:           usage.Failed,
		Cut:              usage.Cut,
		usage:            usage,
		serverTime:       serverTime,
	}
}

// Together sums up some of one report's clients or people, under the name [record.Others].
func Together(senders []Sender) Sender {
	var usage rollup.Usage
	var serverTime int64
	for i := range senders {
		usage.Merge(&senders[i].usage)
		serverTime = senders[i].serverTime
	}
	return newSender(record.Others, usage, serverTime)
}
