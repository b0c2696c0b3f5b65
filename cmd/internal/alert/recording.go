package alert

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tacho/report"
	"tacho/report/unit"
	"tacho/store"
	"tacho/store/record"
)

const (
	notRecording = "not_recording"
	// faultPatience outlasts a backup's lock, or a migration of ordinary size.
	faultPatience = 45 * time.Second
)

// A recordingWatch follows the writer's health.
type recordingWatch struct {
	// faultSince is zero while the database can be written.
	faultSince time.Time
	lost       int64
}

// observe is patient with a fault unless its alert is firing already, or records are being lost.
func (w *recordingWatch) observe(health store.Health, firing bool, now time.Time) (o observation, found bool) {
	lost := health.Lost - w.lost
	w.lost = health.Lost
	o = observation{Key: Key{Kind: notRecording}, span: record.Span{From: now, To: now}}
	if health.Fault == nil {
		w.faultSince = time.Time{}
		o.message = fmt.Sprintf("The records of %s were lost, as the database did not keep up. Traffic is unaffected. "+
			"Check its disk, or raise max_queued.", unit.Of(lost, "request"))
		return o, lost > 0
	}
	w.faultSince = cmp.Or(w.faultSince, now)
	o.span.From = w.faultSince
	o.message = fmt.Sprintf("Nothing is being recorded: %s. Traffic is unaffected. Records waiting: %s; lost: %s.",
		unit.Plain(health.Fault.Error()), unit.Count(int64(health.Queued)), unit.Count(health.Lost))
	return o, firing || lost > 0 || now.Sub(w.faultSince) >= faultPatience
}

// ignoresRecording reports whether the alert is silenced for every upstream, since they share one database.
func ignoresRecording(ignores []report.Ignore, upstreams []string) bool {
	for _, upstream := range upstreams {
		silences := func(ig report.Ignore) bool {
			here := ig.Upstream == "" || record.SameUpstream(ig.Upstream, upstream)
			return ig.Kind == notRecording && here && ig.Client == "" && ig.Preset == ""
		}
		if !slices.ContainsFunc(ignores, silences) {
			return false
		}
	}
	return true
}
