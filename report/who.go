package report

import (
	"tacho/report/internal/figure"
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
	// Abandoned are those that their client left.
	Abandoned int64 `json:"abandoned"`
	// BrokenTurns changed what had been sent before, and CacheMisses were read again though they repeated a prompt.
	BrokenTurns record.Opt[int64] `json:"broken_turns"`
	CacheMisses record.Opt[int64] `json:"cache_misses"`
	// These are of the requests that succeeded. They are unknown for a sum of senders.
	LatencyP95MS    Figure `json:"latency_p95_ms"`
	FirstTokenP95MS Figure `json:"first_token_p95_ms"`
	// These are as in the [Cost] of a report that is filtered by the name. A person has no APICost.
	OwnCost Figure `json:"own_cost"`
	APICost Figure `json:"api_cost"`

	account account
}

// An account is what a [Sender]'s figures are rounded from, so that several can be added up.
type account struct {
	usage      rollup.Usage
	serverTime int64
	ownCost    summary.Value
	api        apiBill
}

// maxSenders is how many are listed. The last then stands for the rest.
const maxSenders = 500

func (r *Report) addSenders(s *summary.Summary, opts *Options) {
	serverTime := s.ServerTime()
	expenses := expensesOf(s, opts, r.Hosts)
	prices := opts.prices()
	list := func(ranked []*summary.Sender) []Sender {
		senders := make([]Sender, len(ranked))
		for i, from := range ranked {
			hardware, electricity := expenses.partOf(from.OwnTimes)
			a := account{usage: from.Usage, serverTime: serverTime}
			a.ownCost = summary.Value{V: hardware.V + electricity.V, Known: hardware.Known}
			if len(prices) > 0 {
				a.api = sumOfBills(s.Bills(from.Cells, prices))
			}
			senders[i] = newSender(from.Name, a)
			if i < maxSenders {
				latency, firstToken := from.Waits()
				senders[i].LatencyP95MS = newPercentiles(latency).P95
				senders[i].FirstTokenP95MS = newPercentiles(firstToken).P95
			}
		}
		if len(senders) <= maxSenders {
			return senders
		}
		return append(senders[:maxSenders-1:maxSenders-1], Together(senders[maxSenders-1:]))
	}
	clients := s.Clients()
	users := s.Users()
	r.Clients = list(clients)
	r.Users = list(users)
	r.Timeline.Clients = listOf(s.ClientLayers(clients, MaxLayers), newLayer)
	r.Timeline.Users = listOf(s.UserLayers(users, MaxLayers), newLayer)
}

func newSender(name string, a account) Sender {
	return Sender{
		Name:             name,
		Requests:         a.usage.Requests,
		PromptTokens:     a.usage.Prompt,
		CompletionTokens: a.usage.Completion,
		ServerTimeShare:  share(a.usage.OwnTime, a.serverTime),
		Failed:           a.usage.Failed,
		Cut:              a.usage.Cut,
		Abandoned:        a.usage.Abandoned,
		BrokenTurns:      a.usage.BrokenTurns,
		CacheMisses:      a.usage.CacheMisses,
		OwnCost:          figure.Round(a.ownCost),
		APICost:          figure.Round(a.api.cost()),
		account:          a,
	}
}

// Together sums up some of one report's clients or people, under the name [record.Others].
func Together(senders []Sender) Sender {
	var sum account
	for i := range senders {
		a := &senders[i].account
		sum.usage.Merge(&a.usage)
		sum.serverTime = a.serverTime
		sum.ownCost = summary.Value{V: sum.ownCost.V + a.ownCost.V, Known: a.ownCost.Known}
		sum.api.add(a.api)
	}
	return newSender(record.Others, sum)
}
