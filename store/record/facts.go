package record

import "time"

// Facts are what a database knows about a period, besides the rows that are too
// many to hold at once.
type Facts struct {
	// Requests is how many started in the period.
	Requests int
	// Lookback is how long before the period a request that reaches into it
	// can have started.
	Lookback time.Duration
	Uptime   []Uptime
	Counters []Counters
	// Losses say when the records were lost that Counters count, oldest first.
	Losses []Loss
	// Traits, Calibrations and Notes are those of all time, oldest first.
	Traits       []Trait
	Calibrations []Calibration
	Notes        []Note
	// Hosts are in order of name. There are none in one host's records.
	Hosts []Host
}

// A Host is one of several whose records are read together.
type Host struct {
	Name string
	// Upstreams are all that it has had, in order, under the names that its records are read with.
	Upstreams []string
	// LastHeard is its last heartbeat of all time. It is zero if it has only imported records.
	LastHeard time.Time
}
