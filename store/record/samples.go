package record

import "time"

// SampleEvery is how long a reading of a server or a GPU stands for.
const SampleEvery = 10 * time.Second

// A ServerSample is what a server's own metrics said about a span.
type ServerSample struct {
	Upstream string
	Span
	// These were read at the span's end. KVUse runs from 0 to 1.
	Running, Waiting Opt[int64]
	KVUse            Opt[float64]
	// These are how much the server's counters grew during the span.
	Generated, Preempted, Drafted, DraftAccepted Opt[int64]
	// DraftAcceptance is from a server that gives only the rate.
	DraftAcceptance Opt[float64]
}

// Fields lists s's columns.
func (s *ServerSample) Fields() []Field {
	return []Field{{Name: "upstream", Text: &s.Upstream}, {Name: "from_at", Time: &s.From}, {Name: "to_at", Time: &s.To},
		{Name: "running", Int: &s.Running}, {Name: "waiting", Int: &s.Waiting}, {Name: "kv_use", Real: &s.KVUse},
		{Name: "generated", Int: &s.Generated}, {Name: "preempted", Int: &s.Preempted}, {Name: "drafted", Int: &s.Drafted},
		{Name: "draft_accepted", Int: &s.DraftAccepted}, {Name: "draft_acceptance", Real: &s.DraftAcceptance}}
}
