package webui

import (
	"html/template"
	"maps"
	"net/url"
	"strconv"

	"tacho/report"
	"tacho/report/view"
)

// A table of clients or people has few rows, until all that a report has are asked for.
const fewSenders, mostSenders = 12, 500

func (s *Server) who(v *visit) error {
	rows, err := v.number("rows", fewSenders, 2, mostSenders)
	if err != nil {
		return err
	}
	return s.showReport(v, "who uses the server", func(r *report.Report) []part {
		parts := []part{v.answer(view.WhoAnswer(r)), v.sections(view.WhoInFull(r, rows)...)}
		if names := max(len(r.Clients), len(r.Users)); names > rows {
			parts = append(parts, partial(s, "onward", onward{
				Link: link("who", v.query, "rows", strconv.Itoa(mostSenders)),
				Text: "Show more names, up to " + strconv.Itoa(mostSenders),
			}))
		}
		return append(parts, v.conversationSections(view.Prefixes(r)), v.sections(view.Cost(r)))
	})
}

// conversationSections lead from a figure about conversations to those, rather than to their requests.
func (v *visit) conversationSections(sections ...view.Section) part {
	links := v.links()
	toRequests := links.Requests
	links.Requests = func(filter url.Values) string {
		if !filter.Has("conversation") {
			return toRequests(filter)
		}
		query := v.scope()
		maps.Copy(query, filter)
		return link("conversation", query, "conversation", v.query.Get("conversation"))
	}
	return func() (template.HTML, error) { return view.Fragment(sections, links) }
}
