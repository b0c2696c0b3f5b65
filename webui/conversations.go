package webui

import (
	"cmp"
	"maps"
	"slices"

	"tacho/internal/search"
	"tacho/report/unit"
	"tacho/store/record"
)

// recentTurns is how many requests the list of conversations is made from. Rollups do not name conversations.
const recentTurns = 20_000

// A thread sums up the recent requests of one conversation.
type thread struct {
	latest                    record.Request
	requests, breaks, prompts int64
	longest                   record.Opt[int64]
}

type threadRow struct {
	Link, Time, Client, Model string
	Requests, Longest, Breaks string
	Broken                    bool
}

// A threadList is the page of conversations.
type threadList struct {
	Rows      []threadRow
	Zone      string
	Unmatched []string
}

// conversations lists those of the period's latest requests that sent the most.
func (s *Server) conversations(v *visit) error {
	if err := s.findUser(v); err != nil {
		return err
	}
	q, err := s.readListQuery(v)
	if err != nil {
		return err
	}
	p := page{Title: "Conversations", Subtitle: v.spanText(v.span), Timed: true, Chips: q.chips()}
	q.query.Show = record.ShowConversing
	byID := map[string]*thread{}
	var all bool
	var read int64
	err = s.searching(v.ctx, func(source Source) error {
		matches, err := search.New(v.ctx, source, q.query, search.Order{Column: search.ByTime})
		if err != nil {
			return err
		}
		all, err = matches.Recent(v.ctx, recentTurns, s.patience.Likely, func(r *record.Request) {
			read++
			if byID[r.Conversation] == nil {
				byID[r.Conversation] = &thread{latest: *r}
			}
			byID[r.Conversation].add(r)
		})
		return err
	})
	if err != nil {
		return err
	}
	maps.DeleteFunc(byID, func(_ string, t *thread) bool { return t.requests == 1 && t.latest.Turn.V <= 1 })
	threads := slices.SortedFunc(maps.Values(byID), func(a, b *thread) int {
		return cmp.Or(cmp.Compare(b.prompts, a.prompts), b.latest.StartedAt.Compare(a.latest.StartedAt))
	})
	list := threadList{Zone: v.zoneAt(v.span.To), Unmatched: unmatched(q.report)}
	for _, t := range threads[:min(len(threads), pageSize)] {
		list.Rows = append(list.Rows, threadRow{
			Link:     conversationLink(&t.latest, v.scope()),
			Time:     v.clock(t.latest.StartedAt, list.Zone),
			Client:   clientName(q.query.Rules.Name(&t.latest)),
			Model:    modelName(t.latest.AnsweringModel()),
			Requests: unit.Count(t.requests),
			Longest:  unit.Tokens(t.longest),
			Breaks:   unit.Count(t.breaks),
			Broken:   t.breaks > 0,
		})
	}
	return s.show(v, p, v.answer(threadsAnswer(threads, read, all)), partial(s, "conversations", list))
}

func (t *thread) add(r *record.Request) {
	prompt := record.Plausible(r.PromptTokens)
	t.requests++
	t.prompts += prompt.V
	t.longest = record.Max(t.longest, prompt)
	if r.Kind().Marks.Has(record.Broke) {
		t.breaks++
	}
}

func threadsAnswer(threads []*thread, read int64, all bool) string {
	among := "This period has "
	if !all {
		among = "Only the period's latest " + unit.Of(read, "turn") + " were read. They hold "
	}
	if len(threads) == 0 {
		return among + "no conversation of more than one turn."
	}
	var broken int64
	for _, t := range threads {
		broken += min(t.breaks, 1)
	}
	text := among + unit.Of(int64(len(threads)), "conversation") + " of more than one turn"
	if broken == 0 {
		return text + ", and tacho saw no break in any."
	}
	return text + ", of which " + unit.Count(broken) + " changed what had been sent before."
}
