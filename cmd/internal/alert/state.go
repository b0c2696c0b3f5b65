package alert

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"tacho/report/unit"
)

const (
	// resolveAfter is how long an alert outlives its last evidence. Trouble that comes
	// back within it is the same alert.
	resolveAfter = 5 * time.Minute
	// maxOutbox posts wait for a webhook that is down.
	maxOutbox = 32
)

// A state is what has been said, and what is still to say. Releases hand it to one another,
// so its keys may only be added to.
type state struct {
	// Revision tells which of two copies is the later.
	Revision int64   `json:"revision"`
	Alerts   []alert `json:"alerts"`
	// Outbox holds the posts that the webhook has not yet taken, oldest first.
	Outbox []post `json:"outbox"`
}

// An alert is firing, or was lately.
type alert struct {
	Key
	Firing bool `json:"firing"`
	// Since is when the incident began, and Seen its last evidence.
	Since time.Time `json:"since"`
	Seen  time.Time `json:"seen"`
	// Settled is the last evidence of the latest incident that was resolved.
	Settled time.Time `json:"settled,omitzero"`
}

// The statuses of a post.
const (
	firing   = "firing"
	resolved = "resolved"
)

// A post is a change of an alert's status.
type post struct {
	Key
	ID      string    `json:"id"`
	Status  string    `json:"status"`
	Since   time.Time `json:"since"`
	Message string    `json:"message"`
	Queued  time.Time `json:"queued"`
	// Claimed is when a process began to send it, until that has failed.
	Claimed time.Time `json:"claimed,omitzero"`
}

func (s *state) index(key Key) int {
	return slices.IndexFunc(s.Alerts, func(a alert) bool { return a.Key == key })
}

// alert returns the zero value for one that has not fired lately.
func (s *state) alert(key Key) alert {
	if i := s.index(key); i >= 0 {
		return s.Alerts[i]
	}
	return alert{}
}

// prolong notes new evidence for the alerts that are firing.
func (s *state) prolong(seen []observation, now time.Time) {
	for _, o := range seen {
		if i := s.index(o.Key); i >= 0 && s.Alerts[i].Firing {
			s.Alerts[i].Seen = latest(s.Alerts[i].Seen, o.span.To.UTC())
		}
	}
	// A clock that was set back must neither hold an alert open nor blind the rules.
	for i := range s.Alerts {
		a := &s.Alerts[i]
		a.Seen = earliest(a.Seen, now.UTC())
		a.Settled = earliest(a.Settled, now.UTC())
	}
}

// fire raises the alerts that are not yet firing.
func (s *state) fire(seen []observation, now time.Time) {
	for _, o := range seen {
		if s.index(o.Key) < 0 {
			s.Alerts = append(s.Alerts, alert{Key: o.Key})
		}
		a := &s.Alerts[s.index(o.Key)]
		if a.Firing || !o.span.To.After(a.Settled) {
			continue
		}
		a.Firing = true
		a.Since = o.span.From.UTC().Truncate(time.Second)
		a.Seen = o.span.To.UTC()
		s.enqueue(a, firing, o.message, now)
	}
}

// resolve ends the alerts whose evidence has stopped, and forgets those that ended long ago.
func (s *state) resolve(now time.Time) {
	for i := range s.Alerts {
		a := &s.Alerts[i]
		if !a.Firing || now.Sub(a.Seen) < resolveAfter {
			continue
		}
		a.Firing = false
		a.Settled = a.Seen
		message := fmt.Sprintf("It lasted %s, and there has been no sign of it for %s.",
			unit.Rough(a.Seen.Sub(a.Since).Seconds()), unit.Rough(now.Sub(a.Seen).Seconds()))
		s.enqueue(a, resolved, message, now)
	}
	s.Alerts = slices.DeleteFunc(s.Alerts, func(a alert) bool {
		return !a.Firing && now.Sub(a.Seen) > usualLookBack
	})
}

func (s *state) enqueue(a *alert, status, message string, now time.Time) {
	s.Outbox = append(s.Outbox, post{
		Key:     a.Key,
		ID:      rand.Text(),
		Status:  status,
		Since:   a.Since,
		Message: message,
		Queued:  now.UTC(),
	})
	if len(s.Outbox) > maxOutbox {
		s.dropOldestIncident()
	}
}

// dropOldestIncident drops both posts of one that is over, so that the receiver's picture still ends
// up right. Without such a pair, the outbox has two posts at most for each kind and upstream.
func (s *state) dropOldestIncident() {
	for i, first := range s.Outbox {
		// It may be arriving just now.
		if first.Status != firing || !first.Claimed.IsZero() {
			continue
		}
		later := s.Outbox[i+1:]
		if j := slices.IndexFunc(later, func(p post) bool { return p.Key == first.Key }); j >= 0 {
			s.Outbox = slices.Concat(s.Outbox[:i], later[:j], later[j+1:])
			return
		}
	}
}
