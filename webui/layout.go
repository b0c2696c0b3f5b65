package webui

import (
	"cmp"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"time"

	"tacho/report"
	"tacho/report/period"
	"tacho/report/unit"
	"tacho/report/view"
)

// A page is what a handler gives the layout. It may leave empty what its route has said.
type page struct {
	Title, Subtitle string
	// Report is set on a page that shows one, and gives it its subtitle and chips.
	Report *report.Report
	Timed  bool
	// Chips say what it is filtered by.
	Chips chips
	// Fault says what is wrong with the filter, and Culprit in which of its fields.
	Fault, Culprit string
}

// A layout is a page, with what surrounds every page.
type layout struct {
	page
	// Tab is the path of the tab that it belongs to.
	Tab string
	// Root leads up from a path that is deeper than any page's.
	Path, Root      string
	Query, Scope    url.Values
	Navigation      []navLink
	Styles, Scripts []string
	// Hidden are the parameters that the filter's form keeps without showing them.
	Hidden []string
	Zone   string
	Health health
	Body   template.HTML
}

func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"link":  link,
		"plain": unit.Plain,
		"list":  func(items ...string) []string { return items },
	}
}

// show sends a page whose body is the parts in order.
func (s *Server) show(v *visit, p page, parts ...part) error {
	l := &layout{
		page:   p,
		Tab:    noTab,
		Path:   strings.Trim(v.Path(), "/"),
		Root:   rootOf(v.Ctx),
		Query:  v.unpaged(),
		Scope:  v.scope(),
		Zone:   zoneText(s.now()),
		Health: s.health(),
	}
	for _, render := range parts {
		html, err := render()
		if err != nil {
			return err
		}
		l.Body += html
	}
	if route, found := s.routeOf(v.Ctx); found {
		l.follow(route)
	}
	if l.Report != nil {
		l.Subtitle = cmp.Or(l.Subtitle, view.Subtitle(l.Report))
		l.Chips = append(nameChips(l.Report.Filter), l.Chips...)
	}
	if l.Timed && l.Chips == nil {
		l.Chips = nameChips(v.reportScope().key.filter)
	}
	if v.ctx != nil { // a failure's visit has none, and leaves the database alone
		s.countHosts(v.ctx)
	}
	l.Navigation = s.navigation(l)
	return s.templates.ExecuteTemplate(v.Type("html", "utf-8"), "layout", l)
}

func (l *layout) follow(route pageRoute) {
	l.Title = cmp.Or(l.Title, route.Title)
	l.Tab = route.Tab
	l.Timed = l.Timed || route.Timed
	for _, key := range route.Keys {
		if !slices.Contains(scopeKeys(), key) {
			l.Hidden = append(l.Hidden, key)
		}
	}
	for _, name := range route.Assets {
		if strings.HasSuffix(name, ".css") {
			l.Styles = append(l.Styles, name)
		} else {
			l.Scripts = append(l.Scripts, name)
		}
	}
}

// A field is an input of the filter's form.
type field struct {
	Key, Label, Hint, Value string
	Suggests, Wrong         bool
}

// Fields are the filter's, with what was typed.
func (l *layout) Fields() []field {
	fields := []field{
		{Key: "from", Label: "From", Hint: "yesterday 14:00"},
		{Key: "to", Label: "To", Hint: "now"},
		{Key: "since", Label: "Or the last", Hint: "7d"},
		{Key: "client", Label: "Client", Hint: "all", Suggests: true},
		{Key: "user", Label: "User, e-mail or id", Hint: "all", Suggests: true},
		{Key: "model", Label: "Model", Hint: "all", Suggests: true},
		{Key: "upstream", Label: "Upstream", Hint: "all", Suggests: true},
		{Key: "conversation", Label: "Conversation", Hint: "all"},
	}
	for i := range fields {
		fields[i].Value = l.Query.Get(fields[i].Key)
		fields[i].Wrong = fields[i].Key == l.Culprit
	}
	return fields
}

// Suggestions is where the form gets its names: those of the page's period, if that can be read.
func (l *layout) Suggestions() string {
	asked := periodOf(l.Query)
	if _, err := asked.Span(time.Now()); err != nil {
		asked = period.Query{}
	}
	return link("suggestions", nil, "since", asked.Since, "from", asked.From, "to", asked.To)
}

// A part is a piece of a page's body.
type part func() (template.HTML, error)

func (v *visit) sections(sections ...view.Section) part {
	return func() (template.HTML, error) { return view.Fragment(sections, v.links()) }
}

// answer opens a page with the answer to its question, in a sentence.
func (v *visit) answer(sentence string) part { return v.sections(view.Answer(sentence)) }

func partial[T any](s *Server, name string, data T) part {
	return func() (template.HTML, error) {
		var b strings.Builder
		err := s.templates.ExecuteTemplate(&b, name, data)
		return template.HTML(b.String()), err
	}
}
