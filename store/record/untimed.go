package record

// NoTiming is the [Request.Unmeasured] of a request from a trace that says only when it came and how long it was.
const NoTiming = "no_timing"

// SetUntimed makes r part of a workload: a forecast replays it, and no other figure counts it.
//
// Every stored request has a latency. One below 0 fails [Request.Counts], in earlier releases
// too, so none of them takes the request for an instant answer. Exports write it as unknown.
func (r *Request) SetUntimed() {
	r.LatencyMS = Some(-1.0)
	r.Unmeasured = NoTiming
}

// Untimed reports whether r is as [Request.SetUntimed] leaves it.
func (r *Request) Untimed() bool { return r.LatencyMS.V < 0 && r.Unmeasured == NoTiming }
