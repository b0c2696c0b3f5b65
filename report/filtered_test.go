package report

import (
	"errors"
	"strings"
	"testing"
	"time"

	"tacho/store/record"
)

func ofModel(name string) func(int, *record.Request) {
	return func(_ int, r *record.Request) {
		r.Model = name
		r.User = name + "-user"
	}
}

// widens changes a model's window from 1000.
func (s *scene) widens(when time.Duration, upstream, model, to string) {
	s.Traits(record.Traits{record.TraitContext: "1000"}.List(at(0), upstream, model, record.Probed))
	s.Traits(record.Traits{record.TraitContext: to}.List(at(when), upstream, model, record.Probed))
}

// messagesOf joins those of one kind of finding.
func messagesOf(r *Report, kind string) (said string) {
	for _, f := range r.Findings {
		if f.Kind == kind {
			said += f.Message
		}
	}
	return said
}

func TestOnlyChangesThatConcernTheFilterAreComparedAcross(t *testing.T) {
	const hour = time.Hour
	db := newDB(t, func(s *scene) {
		s.up(0, day)
		s.streams(0, 5*hour, 50, ofModel("large"))
		s.streams(0, 5*hour, 50, ofModel("small"), sentBy("bot"))
		s.streams(0, 5*hour, 50, ofModel("large"), sentBy("night"), servedOn("spare"))
		s.streams(0, 5*hour, 50, ofModel("steady"), sentBy("cron"), servedOn("spare"))
		s.widens(hour, "default", "small", "2000")
		s.widens(2*hour, "spare", "large", "3000")
		s.widens(3*hour, "default", "large", "4000")
		s.widens(3*hour+time.Minute, "default", "unused", "5000")
		s.widens(4*hour, "default", "retired", "6000")
	})
	for _, c := range []struct {
		opts Options
		want string
	}{
		{opts: Options{}, want: "4000"},
		{opts: Options{Model: "large"}, want: "4000"},
		{opts: Options{Model: "SMA"}, want: "2000"},
		{opts: Options{Client: "bot"}, want: "2000"},
		{opts: Options{User: "small-user"}, want: "2000"},
		{opts: Options{Client: "night"}, want: "3000"},
		{opts: Options{Model: "large", Upstream: "spare"}, want: "3000"},
	} {
		c.opts.Span = span(0, day)
		r := must(BuildCompare(t.Context(), db, c.opts, Split{}))
		if r.Event != "context_length changed from 1000 to "+c.want {
			t.Errorf("%+v is compared across %q", r.Filter, r.Event)
		}
	}
	_, err := BuildCompare(t.Context(), db, Options{Span: span(0, day), Model: "steady"}, Split{})
	if !errors.Is(err, ErrNoMoment) {
		t.Errorf("a model that nothing concerns gives %v", err)
	}
	r := build(t, db, func(o *Options) { o.Model = "small" })
	check(t, r, `{"comparisons.#(metric==\"decode_tok_s\")#.model": ["small"]}`)
}

func TestASlowerReplicaIsNamedToThoseWhoUseIt(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.streams(0, 2*time.Hour, 50, ofModel("large"))
		s.streams(0, 2*time.Hour, 40, ofModel("large"), sentBy("bot"), servedOn("spare"))
		s.streams(3*time.Hour, 4*time.Hour, 40, ofModel("small"), sentBy("cron"), servedOn("spare"))
	})
	for filter, want := range map[Filter]bool{
		{}:                   true,
		{Model: "large"}:     true,
		{Client: "bot"}:      true,
		{Client: "app"}:      false,
		{Model: "small"}:     false,
		{User: "small-user"}: false,
	} {
		r := build(t, db, func(o *Options) {
			o.Client = filter.Client
			o.User = filter.User
			o.Model = filter.Model
		})
		said := messagesOf(r, "slower")
		if strings.Contains(said, "large is 20% slower than on default") != want {
			t.Errorf("%+v: got %q", filter, said)
		}
		var ranked bool
		for _, standing := range r.Peers[1].Standings {
			ranked = ranked || standing.Rank == RankSlower
		}
		if ranked != want {
			t.Errorf("%+v: the standings are %+v", filter, r.Peers[1].Standings)
		}
	}
}

func TestAnUpstreamsMissingEnvironmentIsOneGap(t *testing.T) {
	db := newDB(t, func(s *scene) {
		s.streams(0, time.Hour, 50, ofModel("small"))
		s.streams(0, time.Hour, 50, ofModel("large"))
		s.widens(time.Hour/2, "default", "small", "2000")
	})
	var messages []string
	for _, gap := range build(t, db).NotMeasured {
		if gap.Kind == "environment" {
			messages = append(messages, gap.Message)
		}
	}
	if len(messages) != 1 || !strings.Contains(messages[0], "context_length") {
		t.Errorf("the gaps are %q", messages)
	}
}
