package report

import (
	"cmp"
	"slices"

	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/store/record"
	"tacho/store/rollup"
)

// PrefixUse is what one client's prompts on one upstream had in common with earlier ones.
type PrefixUse struct {
	Upstream string `json:"upstream"`
	Client   string `json:"client"`
	// Requests are those whose prompts were followed.
	Requests int64 `json:"requests"`
	// RepeatedShare is what a cache could have served of their tokens, and CachedShare what the replies say it did.
	RepeatedShare Figure `json:"repeated_share"`
	CachedShare   Figure `json:"cached_share"`

	// Conversations are those of more than one turn. BrokenTurns did more than add to the turn before.
	Conversations int64             `json:"conversations"`
	MedianTurns   record.Opt[int64] `json:"median_turns"`
	MostTurns     record.Opt[int64] `json:"most_turns"`
	BrokenTurns   int64             `json:"broken_turns"`
	// GrowthTokens is the median by which a turn's prompt exceeded the last.
	GrowthTokens record.Opt[int64] `json:"growth_tokens"`
	// WindowShare is LongestPrompt ÷ the context window.
	LongestPrompt record.Opt[int64] `json:"longest_prompt"`
	WindowShare   Figure            `json:"window_share"`
}

// newPrefixUses has the clients that repeat themselves, those with the most prompt tokens first.
func newPrefixUses(s *summary.Summary) []PrefixUse {
	var clients []summary.Group
	for _, machine := range s.Requests.WithAny(record.RepeatKnown | record.Conversing).GroupBy(summary.Upstream) {
		clients = append(clients, machine.GroupBy(summary.Client)...)
	}
	clients = slices.DeleteFunc(clients, func(client summary.Group) bool {
		return len(client.WithAny(record.Repeats|record.Follows)) == 0
	})
	slices.SortStableFunc(clients, func(a, b summary.Group) int {
		return cmp.Compare(b.PromptTokens().V, a.PromptTokens().V)
	})
	return listOf(clients[:min(len(clients), maxSenders)], func(client summary.Group) PrefixUse {
		return newPrefixUse(s.Machine(client.Set[0].Kind.Upstream), client)
	})
}

func newPrefixUse(m *summary.Machine, client summary.Group) PrefixUse {
	cached, _ := client.With(record.RepeatKnown).CacheHitShare()
	conversations := client.Conversations()
	longest := slices.MaxFunc(client.Set, func(a, b *rollup.Cell) int {
		return cmp.Compare(a.LongestPrompt, b.LongestPrompt)
	})
	window := summary.Set{longest}.Window().Or(m.Setup.Number(longest.Kind.Served, record.TraitContext))
	prompt := record.Opt[int64]{V: longest.LongestPrompt, Known: longest.LongestPrompt > 0}
	use := PrefixUse{
		Upstream:      m.Name,
		Client:        cmp.Or(client.Name, record.Unnamed),
		Requests:      client.Count(),
		RepeatedShare: figure.Share(client.RepeatedShare()),
		CachedShare:   figure.Share(cached),
		Conversations: conversations.Count,
		MedianTurns:   conversations.MedianTurns,
		MostTurns:     conversations.MostTurns,
		BrokenTurns:   client.WithAny(record.Broke).Count(),
		GrowthTokens:  client.Prefixes().Growth.Distribution().Tokens(50),
		LongestPrompt: prompt,
		WindowShare:   share(prompt.V, window.V),
	}
	if !prompt.Known {
		use.WindowShare = Figure{}
	}
	return use
}
