package webui

import (
	"cmp"
	"time"

	"tacho/report/unit"
	"tacho/store/record"
)

// now is in the zone in which the UI reads and shows times.
func (s *Server) now() time.Time { return time.Now().In(cmp.Or(s.opts.Report.Zone, time.Local)) }

func zoneText(now time.Time) string {
	name, offset := now.Zone()
	if offset == 0 && name == "UTC" {
		return name
	}
	return name + now.Format(" (UTC-07:00)")
}

// zoneAt abbreviates the zone as it was at t.
func (v *visit) zoneAt(t time.Time) string { return t.In(v.zone()).Format("MST") }

func (v *visit) minuteText(t time.Time) string { return unit.Time(t, v.zone()) + " " + v.zoneAt(t) }

func (v *visit) spanText(span record.Span) string {
	if v.zoneAt(span.From) == v.zoneAt(span.To) {
		return unit.Time(span.From, v.zone()) + " to " + v.minuteText(span.To)
	}
	return v.minuteText(span.From) + " to " + v.minuteText(span.To)
}

// clock names t's zone only if that is not its column's, as after the clocks have changed.
func (v *visit) clock(t time.Time, columnZone string) string {
	text := t.In(v.zone()).Format("Jan 2 15:04:05")
	if zone := v.zoneAt(t); zone != columnZone {
		return text + " " + zone
	}
	return text
}
