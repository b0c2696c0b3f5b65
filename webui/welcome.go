package webui

import (
	"regexp"

	"tacho/report"
	"tacho/store/record"
)

// showReport shows a page made of the report, or says how to get traffic into it.
// question is what the page answers, worded to follow "tacho cannot tell".
func (s *Server) showReport(v *visit, question string, parts func(*report.Report) []part) error {
	r, err := s.reports.of(v.ctx, v.reportScope())
	if err != nil {
		return err
	}
	if r.Totals.Requests == 0 {
		return s.showWelcome(v, r, question)
	}
	return s.show(v, page{Report: r}, parts(r)...)
}

// showWelcome is for a page that has no answer without requests.
func (s *Server) showWelcome(v *visit, r *report.Report, question string) error {
	return s.show(v, page{Report: r}, v.answer(cannotTell(question)), s.welcome(r))
}

func cannotTell(question string) string {
	return "tacho cannot tell " + question + ", as it has no requests to go by."
}

// welcome takes nil for a page that has neither a report nor a filter.
func (s *Server) welcome(r *report.Report) part {
	w := welcome{Unmatched: unmatched(r), BaseURLs: s.opts.BaseURLs, Model: "MODEL"}
	if r != nil {
		w.Filtered = r.Filter != report.Filter{}
		if len(r.Environment) > 0 && r.Environment[0].Values[record.TraitModel] != nil {
			w.Model = inShell(*r.Environment[0].Values[record.TraitModel], w.Model)
		}
	}
	return partial(s, "empty", w)
}

// A welcome stands in for a page that has no requests.
type welcome struct {
	Filtered  bool
	Unmatched []string
	BaseURLs  []string
	Model     string
}

var plainWord = regexp.MustCompile(`^[\w./:@+-]+$`)

// inShell returns text if it is safe in a command that will be pasted.
func inShell(text, placeholder string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return placeholder
}
