package report

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tacho/report/internal/summary"
	"tacho/report/unit"
	"tacho/store/record"
)

// A Filter is what the request figures were narrowed to, by the names in full.
type Filter struct {
	Client       string `json:"client,omitempty"`
	User         string `json:"user,omitempty"`
	Model        string `json:"model,omitempty"`
	Upstream     string `json:"upstream,omitempty"`
	Conversation string `json:"conversation,omitempty"`
}

func newFilter(q *record.Query) Filter {
	return Filter{Client: q.Client, User: q.User, Model: q.Model, Upstream: q.Upstream, Conversation: q.Conversation}
}

// ErrAmbiguous is [Build]'s error when a filter is a part of several names.
var ErrAmbiguous = errors.New("is a part of several names")

// resolve returns the names in full that a filter's stand for, among those in the summary.
func (f Filter) resolve(s *summary.Summary) (Filter, error) {
	var err error
	if f.Upstream, err = resolveName("upstream", f.Upstream, s.History.Upstreams(s.Machines)); err != nil {
		return f, err
	}
	if f.Client != "" {
		if f.Client, err = resolveName("client", f.Client, s.Names(summary.Client)); err != nil {
			return f, err
		}
	}
	if f.User != "" {
		users := s.UserNames()
		// A short id may well be among the digits of someone else's hash.
		users = slices.DeleteFunc(users, func(name string) bool {
			_, hashed := record.UserHash(name)
			return hashed && !strings.HasPrefix(name, f.User)
		})
		if f.User, err = resolveName("user", f.User, users); err != nil {
			return f, err
		}
	}
	if models := s.Names(summary.Served, summary.Asked); !slices.Contains(models, record.ModelName(f.Model)) {
		f.Model, err = resolveName("model", f.Model, models)
	}
	return f, err
}

// resolveName prefers the name as it was typed, then one that differs only in letter case
// or spaces around it, then one that contains it. If none does, it stays as typed.
func resolveName(what, typed string, names []string) (string, error) {
	plain := func(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
	if plain(typed) == "" || slices.Contains(names, typed) {
		return typed, nil
	}
	for _, matches := range []func(name, part string) bool{strings.EqualFold, strings.Contains} {
		found := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !matches(plain(name), plain(typed))
		})
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			return "", fmt.Errorf("%s %q %w: %s; give more of one", what, typed, ErrAmbiguous, quoted(found))
		}
	}
	return typed, nil
}

// quoted lists the first of some names, as they would be typed.
func quoted(names []string) string {
	const shown = 10
	text := strings.Join(listOf(names[:min(len(names), shown)], strconv.Quote), ", ")
	if len(names) > shown {
		text += fmt.Sprintf(" and %s more", unit.Count(int64(len(names)-shown)))
	}
	return text
}

// addUnmatched lists the names that a filter which matches nothing could have been.
func (g *gaps) addUnmatched(s *summary.Summary) {
	add := func(what, typed string, names []string) {
		g.add(typed != "" && len(names) > 0 && !slices.Contains(names, typed), "filter",
			"Anything of the %s %q: no request goes by that name in this period. There are %s.",
			what, typed, quoted(names))
	}
	if len(s.Requests) == 0 {
		add("upstream", s.Filter.Upstream, s.History.Upstreams(s.Machines))
		add("client", s.Filter.Client, s.Names(summary.Client))
		g.add(s.Filter.Conversation != "", "filter",
			"Anything of the conversation %q: no request in this period and filter is part of it. "+
				"Give a record's conversation in full.", s.Filter.Conversation)
		add("user", s.Filter.User, s.UserNames())
		add("model", record.ModelName(s.Filter.Model), s.Names(summary.Served, summary.Asked))
	}
}
