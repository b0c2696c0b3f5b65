package store

import (
	"context"
	"errors"
	"time"
)

// A SenderState says how a [Sender]'s last try went.
type SenderState string

// The states of a [Sender].
const (
	Starting SenderState = "starting"
	Sending  SenderState = "sending"
	Failing  SenderState = "failing"
)

// Lag is how far a central store is behind a database.
type Lag struct {
	State SenderState
	// Fault is why it is Failing.
	Fault error
	// Known is false until the database has been read. The rest then says nothing.
	Known bool
	// Records counts the requests that wait.
	Records int64
	// Behind is the time since the store last had everything, and zero while nothing waits.
	Behind time.Duration
	// PrunedRecords and PrunedReadings count the requests and the samples that were deleted
	// unsent, in the life of the database.
	PrunedRecords, PrunedReadings int64
}

// Lag is two seconds old at most, and waits for nothing.
func (s *Sender) Lag() Lag {
	s.mu.Lock()
	defer s.mu.Unlock()
	lag := Lag{State: Starting, Fault: s.fault}
	if s.fault != nil {
		lag.State = Failing
	} else if s.tried {
		lag.State = Sending
	}
	b := s.backlog
	if b == nil {
		return lag
	}
	lag.Known = true
	lag.Records = b.requests
	lag.PrunedRecords = b.prunedRequests
	lag.PrunedReadings = b.prunedReadings
	if b.requests > 0 || b.others {
		lag.Behind = max(time.Since(b.caughtUpAt), 0)
	}
	return lag
}

// measure leaves the last reading if it fails. Sending then fails too, and says why.
func (s *Sender) measure(ctx context.Context) {
	_ = s.writer.withFile(ctx, func(db *DB) error {
		b, err := db.backlog(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		s.mu.Lock()
		first := s.backlog == nil
		s.backlog = &b
		s.mu.Unlock()
		// Say so when losses start, then ever more rarely.
		if first {
			s.prunedBefore = b.prunedRequests
		}
		if pruned := b.prunedRequests - s.prunedBefore; pruned > 0 && pruned >= 2*s.loggedPruned {
			s.log.Warn("retention has pruned requests that the central store lacks, and they count as lost there; "+
				"a longer retention outlasts a longer outage", "records", pruned)
			s.loggedPruned = pruned
		}
		return nil
	})
}

// report notes how a try went, and logs each cause once in an outage.
func (s *Sender) report(fault error) {
	s.mu.Lock()
	s.tried = true
	s.fault = fault
	s.mu.Unlock()
	switch {
	case fault == nil && len(s.loggedFaults) > 0:
		s.log.Info("sending to the central store again")
		clear(s.loggedFaults)
	case fault == nil, errors.Is(fault, errNoFile), s.loggedFaults[fault.Error()]:
	case len(s.loggedFaults) < maxLoggedFaults:
		s.log.Error("not sending to the central store; traffic and recording go on, and tacho keeps trying",
			"cause", fault)
		s.loggedFaults[fault.Error()] = true
	}
}

// maxLoggedFaults is for causes whose words differ at each try.
const maxLoggedFaults = 10
