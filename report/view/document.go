package view

import (
	"time"

	"tacho/report"
	"tacho/report/unit"
)

// A Document is all that one command has to say, ready for any format.
type Document struct {
	Title, Subtitle string
	Sections        []Section
}

// answerClass is that of a section which opens a document with its answer.
const answerClass = "answer"

// Answer returns such a section. It is empty without a sentence.
func Answer(sentence string) Section {
	s := Section{Class: answerClass}
	s.text(sentence)
	return s
}

// tie follows an answer that names top as the first of all, so that it does not single out one among equals.
func tie[T any, F comparable](top T, all []T, figure func(T) F) string {
	var equals int64
	for _, one := range all {
		if figure(one) == figure(top) {
			equals++
		}
	}
	return when(equals > 1, " (tied with "+unit.Of(equals-1, "other")+")")
}

// ReportDocument lays out the whole report.
func ReportDocument(r *report.Report) Document {
	return Document{Title: "tacho report", Subtitle: Subtitle(r), Sections: Sections(r)}
}

// Subtitle says what period and filter the report covers.
func Subtitle(r *report.Report) string { return subtitle(r.Period, r.Filter, r.Zone) }

func subtitle(period report.Period, filter report.Filter, zone *time.Location) string {
	zoneName, _ := period.To.In(zone).Zone()
	firstZone, _ := period.From.In(zone).Zone()
	from := unit.Time(period.From, zone) + when(firstZone != zoneName, " "+firstZone)
	return join(" · ",
		from+" to "+unit.Time(period.To, zone)+" "+zoneName,
		"observed for "+unit.Duration(period.ObservedS),
		filterText(filter, " · "))
}

func filterText(f report.Filter, separator string) string {
	return join(separator,
		when(f.Client != "", "client "+f.Client),
		when(f.User != "", "user "+f.User),
		when(f.Conversation != "", "conversation "+f.Conversation),
		when(f.Model != "", "model "+f.Model),
		when(f.Upstream != "", "upstream "+f.Upstream))
}

// nothingToStudy is the answer of a command that found no request.
func nothingToStudy(filter report.Filter) string {
	if filter != (report.Filter{}) {
		return "No request in this period matches the filter: " + filterText(filter, ", ") + ". " +
			"Leave out a part of it, or widen the period: --since 30d."
	}
	return "No requests were recorded in this period. Widen it with --since 30d, or put `tacho serve` " +
		"in front of your server first."
}
