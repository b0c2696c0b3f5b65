package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"tacho/report"
	"tacho/report/unit"
)

// Trouble answers "is anything wrong?" in a sentence.
func Trouble(r *report.Report) string {
	var urgent, lesser []string
	var silent int64
	for _, h := range r.Hosts {
		if h.Silent {
			silent++
		}
	}
	if silent > 0 {
		urgent = append(urgent, unit.Of(silent, "host")+" fell silent")
	}
	for _, f := range r.Findings {
		switch symptom := symptomOf(f.Kind); {
		case slices.Contains(urgent, symptom) || slices.Contains(lesser, symptom):
		case f.Severity == report.High:
			urgent = append(urgent, symptom)
		case f.Severity == report.Medium:
			lesser = append(lesser, symptom)
		}
	}
	if r.Totals.LostRecords > 0 {
		lesser = append(lesser, "some requests were not recorded")
	}
	incidents := ""
	if n := len(r.Incidents); n > 0 {
		incidents = unit.Of(int64(n), "incident") + ", " + when(n > 1, "the latest ") + "on " +
			r.Incidents[n-1].From.In(r.Zone).Format("Jan 2 at 15:04")
	}
	switch {
	case len(urgent) > 0:
		return join("; ", "This needs attention: "+firstFew(urgent), incidents) + "."
	case len(lesser) > 0:
		return join("; ", "Nothing is urgent, but "+firstFew(lesser), incidents) + "."
	case incidents != "":
		return "No finding is urgent, but tacho saw " + incidents + "."
	case r.Totals.Requests < report.MinAnswers:
		return "Nothing looks wrong so far, but it is too early to tell from " +
			unit.Of(r.Totals.Requests, "request") + "."
	}
	return "Nothing looks wrong in " + unit.Of(r.Totals.Requests, "request") +
		when(len(r.Ignored) > 0, ", apart from what the settings ignore") + "."
}

func firstFew(symptoms []string) string {
	const few = 3
	if len(symptoms) > few {
		symptoms = append(symptoms[:few:few], "more")
	}
	return english.OxfordWordSeries(symptoms, "and")
}

// symptomOf words a kind of finding as it is felt. Several kinds are felt alike.
func symptomOf(kind string) string {
	const cut, reread = "answers were cut short", "prompts were read again"
	symptoms := map[string]string{
		"stalled":            "the server stalled",
		"failing_requests":   "requests failed",
		"cap_too_tight":      cut,
		"cut_while_thinking": cut,
		"context_full":       cut,
		"prompt_trimmed":     "prompts were trimmed",
		"saturated":          "requests waited for a slot",
		"runaway":            "answers ran away",
		"prefix_broken":      reread,
		"cache_missed":       reread,
		"slower":             "the server got slower",
		"cold_starts":        "requests waited for a model to load",
		"sequential_client":  "a batch sent too few at once",
		"new_combination":    "a new combination came into use",
		"no_cap":             "requests had no cap",
		"cap_ignored":        "a cap was ignored",
		"wasted_generation":  "tokens were made for clients that had left",
		"bypass_traffic":     "traffic went around tacho",
		"low_utilization":    "the hardware was little used",
	}
	return cmp.Or(symptoms[kind], strings.ReplaceAll(kind, "_", " "))
}
