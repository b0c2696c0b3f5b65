package scenario

import (
	"time"

	"tacho/internal/simulation"
	"tacho/store/record"
)

// noticeable is the shortest time in a queue that counts as waiting.
const noticeable = time.Second

// A tally is what really happened to one client in the second week.
type tally struct {
	client                               *simulation.Client
	requests, queued, failed, cut, loads int
	tokens, abandoned                    int64
	time, loading                        time.Duration
	hours                                [Fortnight / time.Hour]struct{ requests, failed int }
}

// A truth has a tally for each client, in the scenario's order.
type truth []*tally

func (s *Scenario) truth() truth {
	var t truth
	byClient := map[*simulation.Client]*tally{}
	for _, c := range s.Clients {
		byClient[c] = &tally{client: c}
		t = append(t, byClient[c])
	}
	for _, run := range s.Runs {
		for _, r := range run.Replies {
			if r.Arrived >= JudgedFrom {
				byClient[r.Client].add(r)
			}
		}
	}
	return t
}

func (t *tally) add(r *simulation.Reply) {
	hour := &t.hours[r.Arrived/time.Hour]
	hour.requests++
	t.requests++
	t.tokens += r.Tokens
	t.time += r.Ended - r.Arrived
	t.loading += r.Loading
	if r.Loading > 0 {
		t.loads++
	}
	if r.Queued > noticeable {
		t.queued++
	}
	if r.Cut() {
		t.cut++
	}
	if r.Failed() {
		t.failed++
		hour.failed++
	}
	if r.Outcome == record.ClientLeft {
		t.abandoned += r.Tokens
	}
}

func (t *tally) share(n int) float64 { return float64(n) / float64(max(t.requests, 1)) }

func (t *tally) loadingShare() float64 { return float64(t.loading) / float64(max(t.time, 1)) }

// waited reports whether 2% of the client's requests did.
func (t *tally) waited() bool { return t.share(t.queued) >= 0.02 }

// failing reports whether more than a stray few failed: over 1% in the week, or 4% in an hour.
func (t *tally) failing() bool {
	for _, hour := range t.hours {
		if hour.failed > 4 && hour.failed*25 > hour.requests {
			return true
		}
	}
	return t.failed > 2 && t.share(t.failed) > 0.01
}

// cold reports whether loading the model took a tenth of the client's time.
func (t *tally) cold() bool { return t.loadingShare() >= 0.1 }

func (t truth) anyone(suffered func(*tally) bool) bool { return len(t.names(suffered)) > 0 }

func (t truth) names(suffered func(*tally) bool) (names []string) {
	for _, client := range t {
		if suffered(client) {
			names = append(names, client.client.Name)
		}
	}
	return names
}

// wasteful reports whether 2% of the tokens went to clients that left.
func (t truth) wasteful() bool {
	var tokens, abandoned int64
	for _, client := range t {
		tokens += client.tokens
		abandoned += client.abandoned
	}
	return abandoned*50 > tokens
}

// healthy does not look for freezes or cut answers, which happen only where they were planted.
// A week with next to no requests would be healthy too easily, and does not count.
func (t truth) healthy() bool {
	used := t.anyone(func(c *tally) bool { return c.requests >= 20 && c.client.Schedule.Every == 0 })
	suffered := t.anyone((*tally).waited) || t.anyone((*tally).failing) || t.anyone((*tally).cold)
	return used && !suffered && !t.wasteful()
}
