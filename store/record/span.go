package record

import "time"

// A Span is the half-open interval [From, To).
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// AllTime covers every time that can be stored.
func AllTime() Span {
	return Span{From: time.Unix(0, 0), To: time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)}
}

// Duration is the span's length.
func (s Span) Duration() time.Duration { return s.To.Sub(s.From) }

// Contains reports whether t is in the span.
func (s Span) Contains(t time.Time) bool { return !t.Before(s.From) && t.Before(s.To) }

// An Uptime is a stretch in which tacho watched an upstream without a break.
// It is what tells idle time from downtime.
type Uptime struct {
	Upstream string
	Span
}

// Counters are what happened on an upstream besides its records.
type Counters struct {
	Upstream string
	// Lost is the number of requests that were served but could not be stored.
	Lost int64
	// Other is the number of requests to paths that generate nothing.
	Other int64
}

// A Loss is how many of an upstream's requests could not be stored in one minute.
type Loss struct {
	Upstream string
	Minute   time.Time
	Lost     int64
}

// Fields lists u's columns.
func (u *Uptime) Fields() []Field {
	return []Field{
		{Name: "upstream", Text: &u.Upstream},
		{Name: "from_at", Time: &u.From},
		{Name: "to_at", Time: &u.To},
	}
}

// Cover returns the shortest span that holds both.
func (s Span) Cover(other Span) Span {
	if other.From.Before(s.From) {
		s.From = other.From
	}
	if other.To.After(s.To) {
		s.To = other.To
	}
	return s
}
