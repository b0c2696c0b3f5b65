package finding

import (
	"fmt"

	"tacho/internal/interval"
	"tacho/report/internal/figure"
	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

func prefixBroken(s *summary.Summary, m *summary.Machine) (found []*Finding) {
	turns := m.Requests.With(record.Conversing).Where(s.Filter.Admits).Without(record.Test)
	for _, client := range turns.GroupBy(summary.Client) {
		sums := client.Prefixes()
		breaks := client.WithAny(record.Broke).Count()
		habit := breaks >= summary.MinCases && client.Conversations().Turns >= summary.MinTurns
		if habit && sums.Reread > 0 && 2*sums.Reread >= sums.Resent && client.Name != record.Others {
			found = append(found, brokenBy(s, m, client))
		}
	}
	return found
}

func brokenBy(s *summary.Summary, m *summary.Machine, client summary.Group) *Finding {
	broken := claimOf(s, m, client, record.ShowPrefixBroken)
	sums := client.Prefixes()
	waited, serverTime := costOfBreaks(m, broken)
	part, at := commonestBreak(broken.Set)
	f := Finding{Severity: Medium, Client: client.Name, Requests: broken, remedy: breakRemedy(part)}
	f.Harm = 1000 * waited.V / spoilingWaitMS
	f.Evidence = Evidence{
		"turns":         figure.Exactly(client.With(record.Follows).Count()),
		"broken_turns":  figure.Exactly(broken.N),
		"reread_tokens": figure.Exactly(sums.Reread),
		"reread_share":  share(sums.Reread, sums.Resent),
		"break_at":      figure.Count(at),
		"waiting_s":     figure.Round(waited),
		"server_s":      figure.Round(serverTime),
	}
	var cost string
	if waited.Known {
		each := waited.V / float64(broken.N)
		cost = fmt.Sprintf(" That cost about %s of waiting, %s a turn", unit.Rough(waited.V), unit.Rough(each))
		if serverTime.Known {
			cost += ", and " + unit.Rough(serverTime.V) + " of the server's time"
		}
		cost += "."
		if each >= noticedSeconds {
			f.Severity = High
		}
	}
	return f.saying("%s changed %s in %s of %s, so the server had to read ~%s tokens again: "+
		"%s of what it had been sent before.%s",
		clientName(client.Name), breakPlace(part, at), unit.Count(broken.N),
		unit.Of(client.With(record.Follows).Count(), "later turn"), unit.Count(sums.Reread),
		unit.Percent(f.Evidence["reread_share"]), cost)
}

// costOfBreaks is in seconds. The waiting is from first tokens, and the server's time from its fitted model.
// Each stands in for the other, except that a wait which includes a queue is not the server's time.
func costOfBreaks(m *summary.Machine, broken *summary.Claim) (waited, serverTime summary.Value) {
	sums := broken.Set.Prefixes()
	serverTime = m.ReadingSeconds(broken.Set, sums.Reread)
	if sums.RereadTime == 0 {
		return serverTime, serverTime
	}
	waited = record.Some(interval.Seconds(sums.RereadTime))
	switch {
	case serverTime.Known:
		serverTime.V = min(serverTime.V, waited.V)
	case len(m.Queue.Incidents.Arrived().Where(broken.Query.Admits)) == 0:
		serverTime = waited
	}
	return waited, serverTime
}

// noticedSeconds is a delay in every turn that people mind.
const noticedSeconds = 5

// commonestBreak returns the part whose breaks cost the most, and their median place.
func commonestBreak(broken summary.Set) (part record.PromptPart, at record.Opt[int64]) {
	most := int64(-1)
	for _, one := range []struct {
		part record.PromptPart
		mark record.Marks
	}{
		{part: record.InTools, mark: record.BrokeTools},
		{part: record.InSystem, mark: record.BrokeSystem},
		{part: record.InHistory, mark: record.BrokeHistory},
	} {
		if sums := broken.With(one.mark).Prefixes(); sums.Reread > most {
			most = sums.Reread
			part = one.part
			at = sums.BreaksAt.Distribution().Tokens(50)
		}
	}
	return part, at
}

func breakPlace(part record.PromptPart, at record.Opt[int64]) string {
	name := "its history"
	place := fmt.Sprintf("from about message %s", unit.Count(at.V+1))
	switch part {
	case record.InTools:
		name = "its tools"
		place = fmt.Sprintf("from about tool %s", unit.Count(at.V+1))
	case record.InSystem:
		name = "its system prompt"
		place = fmt.Sprintf("about %s bytes in", unit.Count(at.V))
		if at.V == 0 {
			place = "at its very start"
		}
	case record.InHistory:
	}
	if !at.Known {
		return name
	}
	return name + ", " + place + ","
}

func breakRemedy(part record.PromptPart) string {
	switch part {
	case record.InTools:
		return "Have it send the same tools, in the same order, on every turn."
	case record.InSystem:
		return "Move what changes, such as a time or a counter, " +
			"out of the system prompt and into the newest user message."
	}
	return "Have it only add to its history, and trim that seldom and by a lot, not a little on every turn."
}
