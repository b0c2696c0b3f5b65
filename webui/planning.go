package webui

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"tacho/internal/person"
	"tacho/internal/question"
	"tacho/report"
)

// These bound what one visitor can make tacho do beside the traffic. The commands have no such bounds.
const (
	maxRead     = 2_000_000
	maxReplayed = 5_000_000
)

func compareKeys() []string { return []string{"at", "note"} }

func forecastKeys() []string {
	return []string{"scale", "batch_limit", "replicas", "target_first_token", "target_latency"}
}

func (s *Server) routePlanning() {
	assets := []string{"planning.css"}
	s.addPage(pageRoute{
		Path: "capacity", Tab: "capacity", Title: "Capacity", Timed: true, Keys: forecastKeys(), Assets: assets,
		Form: func(v *visit) part { return partial(s, "replay", newReplayForm(v)) },
	}, s.capacity)
	s.addPage(pageRoute{
		Path: "changes", Tab: "changes", Title: "Changes", Timed: true, Keys: compareKeys(), Assets: assets,
		Form: func(v *visit) part { return partial(s, "moments", newPicker(v, nil)) },
	}, s.changes)
	s.addPage(pageRoute{Path: "hosts", Tab: "hosts", Title: "Hosts", Timed: true, Assets: assets}, s.peers)
	s.app.Get("/api/compare", s.filtered(s.apiCompare))
	s.app.Get("/api/forecast", s.filtered(s.apiForecast))
}

func (s *Server) apiCompare(v *visit) error {
	if err := v.onlyOptions(compareKeys()); err != nil {
		return err
	}
	r, err := s.compare(v)
	if err != nil {
		return blame(err)
	}
	return v.JSON(r)
}

func (s *Server) apiForecast(v *visit) error {
	if err := v.onlyOptions(forecastKeys()); err != nil {
		return err
	}
	q, err := forecastOptions(v).Question()
	if err != nil {
		return blame(err)
	}
	r, err := s.forecast(v, q)
	if err != nil {
		return err
	}
	return v.JSON(r)
}

// onlyOptions refuses what the command would.
func (v *visit) onlyOptions(keys []string) error {
	v.respell(keys)
	if v.query.Has("conversation") {
		return badRequest(`"conversation" is not a parameter here; filter by client, user, model or upstream`)
	}
	for _, key := range keys {
		if len(v.query[key]) > 1 {
			return badRequest("%s is given more than once; give one", key)
		}
	}
	return v.only(keys...)
}

// respell takes keys as their flags are spelt too, and makes one list of repeated scales as the flag does.
func (v *visit) respell(keys []string) {
	for _, typed := range slices.Sorted(maps.Keys(v.query)) {
		if key := strings.ReplaceAll(typed, "-", "_"); key != typed && slices.Contains(keys, key) {
			v.query[key] = append(v.query[key], v.query[typed]...)
			v.query.Del(typed)
		}
	}
	if v.query.Has("scale") {
		v.query.Set("scale", strings.Join(v.query["scale"], ", "))
	}
}

// blame makes a bad request of an error that lies in the question.
func blame(err error) error {
	if _, refused := errors.AsType[question.Refusal](err); refused {
		return badRequest("%v", err)
	}
	return err
}

func bounded(opts report.Options) report.Options {
	opts.Bounds = report.Bounds{Read: maxRead, Replayed: maxReplayed}
	return opts
}

func (s *Server) compare(v *visit) (*report.CompareReport, error) {
	asked := question.Compare{Period: new(periodOf(v.query)), At: v.query.Get("at"), Note: v.query.Get("note")}
	build := func(source Source, opts report.Options) (*report.CompareReport, error) {
		span, split, err := asked.Locate(v.ctx, source, v.now)
		if err != nil {
			return nil, err
		}
		// A moment may bring a period of its own, in which the user has not been looked for.
		opts.Span = span
		opts.User, err = person.Stored(v.ctx, source, span, opts.User)
		if errors.Is(err, person.ErrSeveralHashes) {
			return nil, badRequest("%v", err)
		}
		if err != nil {
			return nil, err
		}
		return asked.Answer(v.ctx, source, bounded(opts), split)
	}
	return study(s, v, s.comparisons, build)
}

func forecastOptions(v *visit) *question.Forecast {
	return &question.Forecast{
		Scales:           v.query.Get("scale"),
		BatchLimit:       v.query.Get("batch_limit"),
		Replicas:         v.query.Get("replicas"),
		TargetFirstToken: v.query.Get("target_first_token"),
		TargetLatency:    v.query.Get("target_latency"),
	}
}

func (s *Server) forecast(v *visit, q report.Question) (*report.ForecastReport, error) {
	build := func(source Source, opts report.Options) (*report.ForecastReport, error) {
		return forecastOptions(v).Answer(v.ctx, source, bounded(opts), q)
	}
	r, err := study(s, v, s.forecasts, build)
	return r, blame(err)
}
