package webui

import (
	"regexp"

	"tacho/report"
	"tacho/report/view"
	"tacho/store/record"
)

// showReport shows a page made of the report, or says how to get traffic into it.
func (s *Server) showReport(v *visit, title, tab string, parts func(*report.Report) []part) error {
	r, err := s.reports.of(v.ctx, v.reportScope())
	if err != nil {
		return err
	}
	p := page{Title: title, Tab: tab, Report: r}
	if r.Totals.Requests > 0 {
		return s.show(v, p, parts(r)...)
	}
	var shown []part
	if tab == "" && len(r.Findings)+len(r.Ignored) > 0 {
		// Traffic that bypasses tacho, for one, is found without any request.
		shown = append(shown, v.sections(view.Findings(r, "")))
	}
	shown = append(shown, s.welcome(r), v.sections(view.Hosts(r)), v.sections(view.Calibrations(r)...))
	return s.show(v, p, shown...)
}

// showWelcome is for a page that has no answer without requests.
func (s *Server) showWelcome(v *visit, r *report.Report, answer string) error {
	return s.show(v, page{Report: r}, v.answer(answer), s.welcome(r))
}

func (s *Server) welcome(r *report.Report) part {
	model := "MODEL"
	if len(r.Environment) > 0 && r.Environment[0].Values[record.TraitModel] != nil {
		model = inShell(*r.Environment[0].Values[record.TraitModel], model)
	}
	return partial(s, "empty", welcome{
		Filtered:  r.Filter != report.Filter{},
		Unmatched: unmatched(r),
		BaseURLs:  s.opts.BaseURLs,
		Model:     model,
	})
}

// A welcome stands in for a report that has no requests.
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
