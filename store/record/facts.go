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
}
