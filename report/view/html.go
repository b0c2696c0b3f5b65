package view

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"html/template"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"tacho/report"
	"tacho/report/unit"
)

//go:embed report.html
var layout string

//go:embed report.css
var reportStyle string

// Stylesheet styles what [Fragment] returns.
var Stylesheet = reportStyle + chartStyle

// flagName matches a flag in a sentence, which a browser would break at any of its hyphens.
var flagName = regexp.MustCompile(`(^|[ (])(--[a-z][a-z0-9-]*)`)

// Links lead from a figure to the pages of the web UI.
type Links struct {
	Requests func(url.Values) string
	Preset   func(id string) string
	// Manual is the page that shows [Manual], and JSON the whole report.
	Manual, JSON string
}

// page returns the templates. Without links they make a file that stands alone.
func page(links *Links) *template.Template {
	return template.Must(template.New("report").Funcs(template.FuncMap{
		"live": func() bool { return links != nil },
		"link": func(preset string, requests url.Values) string {
			switch {
			case links == nil || preset == "" && requests == nil:
				return ""
			case preset != "":
				return links.Preset(preset)
			}
			return links.Requests(requests)
		},
		// A file that stands alone holds the entries of the manual that it links to.
		"manual": func() string { return cmp.Or(links, &Links{}).Manual },
		"whole":  func() string { return cmp.Or(links, &Links{}).JSON },
		"coded": func(s string) template.HTML {
			return template.HTML(codeSpan.ReplaceAllString(template.HTMLEscapeString(s), "<code>$1</code>"))
		},
		"plain":    unit.Plain,
		"moreText": moreText,
		"count":    func(n int) string { return unit.Count(int64(n)) },
		"prose": func(s string) template.HTML {
			escaped := template.HTMLEscapeString(unit.Plain(s))
			marked := command.ReplaceAllString(escaped, "<code>$1</code>")
			return template.HTML(flagName.ReplaceAllString(marked, `$1<span class="flag">$2</span>`))
		},
		"draw": draw,
		"json": func(c *Chart) (string, error) {
			encoded, err := json.Marshal(c)
			return string(encoded), err
		},
	}).Parse(layout + chartLayout))
}

// HTML writes the report as one file that loads nothing and runs no script.
func HTML(w io.Writer, r *report.Report) error { return ReportDocument(r).HTML(w) }

// HTML writes the document as one file that loads nothing and runs no script.
func (d Document) HTML(w io.Writer) error {
	if kinds := kindsIn(d.Sections...); len(kinds) > 0 {
		manual := Manual(kinds...)
		manual[0].Title = "Manual"
		d.Sections = slices.Concat(d.Sections, manual)
	}
	return page(nil).Execute(w, struct {
		Document
		Style template.CSS
	}{Document: d, Style: template.CSS(Stylesheet)})
}

// Fragment returns sections for a page of the web UI, whose script draws the charts.
func Fragment(sections []Section, links Links) (template.HTML, error) {
	var b strings.Builder
	err := page(&links).ExecuteTemplate(&b, "sections", present(sections...))
	return template.HTML(b.String()), err
}
